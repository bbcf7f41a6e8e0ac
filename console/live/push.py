"""Sends optional push notifications about pending approvals, submitted drafts and idle agents, through Apprise.

A notification names seats and tools, and never includes an argument. Once a tunnel is named, it links to the pages, by
addresses that open only in a browser that is signed in. The Apprise URLs hold credentials, so they are stored as a
secret in the vault. It is bound to no host, so no agent can send it anywhere.
"""

import logging
import re
import threading
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db import connection

from agents import extras
from agents.core import pubsub
from agents.core.pubsub import Notice, Topic
from agents.drafts import reviews
from agents.errors import Conflict, Invalid
from agents.fleet import attention
from agents.gate import approvals
from agents.secrets import manage
from console.web import tunnel
from vault import store

if TYPE_CHECKING:
    from apprise import Apprise

logger = logging.getLogger(__name__)

SECRET = "seatwarden.push"
MAX_URLS = 10
# A card that is answered at once is never pushed, and a burst of them makes one message.
GATHER_SECONDS = 2
REST_SECONDS = 60
MAX_LINES = 10

# An outside agent names its own tools, and a chat service reads @ and < as mentions.
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_.-]")


@dataclass(frozen=True)
class Delivery:
    service: str
    delivered: bool


@dataclass(frozen=True)
class Waiting:
    seat: str
    tool: str
    # The path of its page, with no sign-in's key.
    page: str

    @property
    def line(self) -> str:
        return f"{self.seat}: {_NOT_PLAIN.sub('_', self.tool[:64])}"


def configured() -> bool:
    return manage.find(SECRET) is not None


def configure(urls: list[str]) -> None:
    if not 1 <= len(urls) <= MAX_URLS:
        raise Invalid("bad_push_url", f"urls: give from 1 to {MAX_URLS}.")
    for number, url in enumerate(urls, 1):
        if len(url.split()) != 1 or len(_sender(url)) != 1:
            raise Invalid("bad_push_url", f"urls: number {number} is not an Apprise URL. Write one like ntfys://TOPIC.")
    manage.store(SECRET, "\n".join(urls), hosts=(), seats=())


def turn_off() -> None:
    if configured():
        manage.delete(SECRET, unmask=True)


def send_test() -> list[Delivery]:
    if not configured():
        raise Conflict("no_push", "Push is off. Give it a URL with `seatwarden push set`.")
    link = f"\n{address}/approvals" if (address := tunnel.address()) else ""
    return _send("Seatwarden", f"This is a test. You will be told here when an action waits for you.{link}")


def message(waiting: list[Waiting], address: str) -> tuple[str, str]:
    """The title and body. Given the tunnel's address, each line is followed by a link to the last that it counts."""
    counts, pages = Counter(each.line for each in waiting), {each.line: each.page for each in waiting}
    lines = []
    for line, count in counts.most_common(MAX_LINES):
        lines.append(f"{line} ({count})" if count > 1 else line)
        if address:
            lines.append(address + pages[line])
    if len(counts) > MAX_LINES:
        lines.append("and more")
    return f"Seatwarden: {len(waiting)} waiting for you", "\n".join(lines)


def start() -> None:
    pubsub.listeners.append(_on_notice)
    threading.Thread(target=_push_while_running, name="push", daemon=True).start()


def stop() -> None:
    pubsub.listeners.remove(_on_notice)
    _stopping.set()
    _due.set()


_due, _stopping = threading.Event(), threading.Event()


def _on_notice(notice: Notice) -> None:
    # A change to the vault may have turned push on, or unsealed its URLs, with cards already waiting.
    is_card = notice.topic is Topic.APPROVALS and notice.action and notice.action.pending
    if is_card or notice.topic in (Topic.VAULT, Topic.DRAFTS, Topic.AGENTS):
        _due.set()


def _push_while_running() -> None:
    told: set[str] = set()
    while _due.wait() and not _stopping.wait(GATHER_SECONDS):
        _due.clear()
        try:
            if not configured() or store.sealed():
                continue
            waiting = _waiting()
            if waiting.keys() <= told:
                continue
            told = set(waiting)
            for delivery in _send(*message(list(waiting.values()), tunnel.address())):
                if not delivery.delivered:
                    logger.warning("A push to %s failed. Try it with `seatwarden push test`.", delivery.service)
        except Exception:
            logger.exception("A push failed")
        if _stopping.wait(REST_SECONDS):
            break
    connection.close()


def _waiting() -> dict[str, Waiting]:
    """Each thing that waits, by what tells it from others. A draft that is submitted again is a new one."""
    waiting = {}
    for id, seat, tool in approvals.pending().order_by("id").values_list("id", "seat__name", "tool"):
        waiting[id] = Waiting(seat, tool, f"/approvals?card={id}")
    for each in attention.asking():
        page = f"/agents/{each.launch.draft_id}"
        waiting[f"{each.launch.id} {each.waits_since}"] = Waiting(each.launch.run.seat.name, "waiting", page)
    for id, seat, draft in attention.unseen().values_list("id", "run__seat__name", "draft"):
        waiting[id] = Waiting(seat, "ended", f"/agents/{draft}")
    for id, submitted, seat in reviews.waiting().order_by("submitted").values_list("id", "submitted", "seat__name"):
        waiting[f"{id} {submitted}"] = Waiting(seat, "draft.submit", f"/reviews/{id}")
    return waiting


def _send(title: str, body: str) -> list[Delivery]:
    deliveries = []
    for url in store.reveal_locally(SECRET).split():
        sender = _sender(url)
        service = str(sender[0].service_name) if len(sender) else "an unknown service"
        deliveries.append(Delivery(service, bool(sender.notify(body, title, body_format="text"))))
    return deliveries


def _sender(url: str) -> "Apprise":
    extras.PUSH.require()
    from apprise import Apprise, AppriseAsset

    # Its complaints quote parts of a URL, which the redactor knows only whole.
    logging.getLogger("apprise").propagate = False
    # Left alone, it has the receiving service load its logo from the web.
    asset = AppriseAsset(app_id="Seatwarden", app_url="", image_url_mask="", image_url_logo="", async_mode=False)
    return Apprise(url, asset=asset)
