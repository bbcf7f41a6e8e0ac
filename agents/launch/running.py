"""The launched programs that run in the console's process, each followed by one thread until it ends.

A program ends with its run and with the console. Its draft and its home are kept either way.
"""

import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.db import connection

from agents.core import pubsub, runs, workspace_secrets
from agents.core.pubsub import Topic
from agents.drafts import landings, lifecycle, live
from agents.drafts.models import DraftStatus
from agents.drafts.scrollback import BRACKETED_PASTE
from agents.drafts.terminal import Terminal
from agents.errors import Conflict, Problem
from agents.launch import launches
from agents.launch.models import Launch
from agents.launch.screen import Screen
from agents.models import Run
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

logger = logging.getLogger(__name__)

VIEWER_SECONDS = 15
TYPING_SECONDS = 5
# An Enter that arrives together with text is taken for a part of it.
SECONDS_BEFORE_ENTER = 0.25
MAX_ECHO_SECONDS = 3
GRACE_SECONDS = 3
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_running: dict[str, "Running"] = {}
# The exit codes of launches whose end may not be on record, as after a full disk. Their drafts count as busy till then.
_unrecorded: dict[str, int | None] = {}


class Running:
    def __init__(self, launch: Launch, terminal: Terminal, held: ExitStack, awaits_viewer: bool) -> None:
        """`held` is closed when the program has ended."""
        self.launch, self.terminal, self.screen = launch, terminal, Screen(terminal)
        self.typing = threading.Lock()
        self.was_stopped = False
        self._held, self._awaits_viewer = held, awaits_viewer
        self._ended = threading.Event()
        _running[launch.id] = self
        self._thread = threading.Thread(target=self._follow, name="launch", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Ask it to end, so that it can save its conversation, and then make it."""
        self.was_stopped = True
        self.terminal.command.terminate()
        if not self._ended.wait(GRACE_SECONDS):
            self.terminal.command.kill()
            self._ended.wait(GRACE_SECONDS)

    def join(self, seconds: float) -> None:
        self._thread.join(max(0, seconds))

    def _follow(self) -> None:
        exit_code = None
        try:
            try:
                with self._held:
                    if self._awaits_viewer:
                        self._await_viewer()
                    exit_code = self.terminal.relay()
                    self._end_leftovers()
                launches.end(self.launch, exit_code)
            finally:
                was_watched = self.terminal.is_watched
                self.terminal.close()
                self._ended.set()
            if self.launch.has_terminal or not was_watched:
                text = screen_of(self.launch)
                transactional(Launch.objects.filter(id=self.launch.id).update)(screen=text)
            if not was_watched:
                _submit(self.launch)
                if not self.was_stopped and not lifecycle.get(self.launch.draft_id).submitted:
                    launches.set_unseen(self.launch, True)
        except Exception:
            logger.exception("Launch %s could not be followed to its end", self.launch.id)
            _unrecorded[self.launch.id] = exit_code
        finally:
            del _running[self.launch.id]
            pubsub.publish(Topic.AGENTS)
            connection.close()

    def _await_viewer(self) -> None:
        """If none comes, the operator has interrupted the command that started it."""
        if not self.terminal.await_viewer(VIEWER_SECONDS):
            self.terminal.command.kill()

    def _end_leftovers(self) -> None:
        """What it left in the background ends with it, and what the operator or another run started does not."""
        draft = live.of(self.launch.draft)
        if draft.processes():
            if draft.shells or any(each.running for each in list(draft.background.values())):
                self.terminal.command.kill()
            else:
                draft.stop()


def find(launch_id: str) -> Running | None:
    """None once it has ended."""
    found = _running.get(launch_id)
    return found if found and found.terminal.exit_code is None else None


def listed() -> list[Running]:
    return [each for each in list(_running.values()) if each.terminal.exit_code is None]


@contextmanager
def terminal_of(launch_id: str) -> Iterator[Terminal]:
    yield _require(launches.get(launch_id)).terminal


def screen_of(launch: Launch) -> str:
    if (found := _running.get(launch.id)) is None:
        return str(launches.get(launch.id).screen)
    return workspace_secrets.for_seat(launch.run.seat).text(found.screen.text())


def send(launch: Launch, text: str = "", keys: str = "") -> None:
    """Type `text` as one message, with Enter after it, and then `keys` as they are."""
    found = _require(launch)
    terminal, text = found.terminal, _CONTROL.sub("", text)
    # What is typed may be a code for signing in, so only a message is recorded.
    payload = {"summary": f"type to {launch.program}", "text": text, "keys": len(keys)}
    record(EventName.RUN_MESSAGED, actor=Actor.OPERATOR, seat=launch.run.seat.name, run=launch.run_id, payload=payload)
    with found.typing:
        if text:
            printed = terminal.scrollback.total
            _type(terminal, f"\x1b[200~{text}\x1b[201~" if terminal.scrollback.is_on(BRACKETED_PASTE) else text)
            if terminal.size:
                _await_echo(terminal, printed)
            _type(terminal, "\r" if terminal.size else "\n")
        _type(terminal, keys)


def end(launch: Launch) -> None:
    if found := find(launch.id):
        runs.end(launch.run)
        found.stop()


def sweep() -> None:
    """End the programs whose run the operator has ended, and record the ends that could not be recorded before."""
    for launch_id, exit_code in list(_unrecorded.items()):
        if launch := launches.listed().filter(id=launch_id, ended=None).first():
            launches.end(launch, exit_code)
        del _unrecorded[launch_id]
    if by_run := {each.launch.run_id: each for each in list(_running.values()) if each.launch.ended is None}:
        for run_id in Run.objects.filter(id__in=by_run, ended__isnull=False).values_list("id", flat=True):
            threading.Thread(target=by_run[run_id].stop, name="launch", daemon=True).start()


def start() -> None:
    """At the console's start: the programs of its last process died with that."""
    lost = list(launches.listed().filter(ended=None))
    for launch in lost:
        launches.end(launch, None)
    if lost:
        # Reading their drafts would hold up the start.
        threading.Thread(target=_submit_all, args=[lost], name="launch", daemon=True).start()


def stop() -> None:
    """At the console's end. The programs get a moment to save their conversations."""
    ending = list(_running.values())
    for each in ending:
        runs.end(each.launch.run, Actor.CONSOLE)
        each.terminal.command.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for each in ending:
        each.join(deadline - time.monotonic())


def _require(launch: Launch) -> Running:
    if found := find(launch.id):
        return found
    raise Conflict(
        "ended", f"{launch.program} has ended. Resume it with `seatwarden launch --draft {launch.draft_id}`."
    )


def _await_echo(terminal: Terminal, printed: int) -> None:
    """Wait until it has shown the text and fallen quiet. A busy program may read the text late."""
    deadline, seen = time.monotonic() + MAX_ECHO_SECONDS, printed
    while time.monotonic() < deadline:
        time.sleep(SECONDS_BEFORE_ENTER)
        if printed != seen == terminal.scrollback.total:
            return
        seen = terminal.scrollback.total


def _type(terminal: Terminal, text: str) -> None:
    keys, deadline = text.encode(errors="replace"), time.monotonic() + TYPING_SECONDS
    while keys := terminal.type(keys):
        if time.monotonic() > deadline:
            raise Conflict("not_reading", "The program is not reading its input, and got only a part. See its screen.")
        time.sleep(SECONDS_BEFORE_ENTER / 10)


def _submit_all(lost: list[Launch]) -> None:
    try:
        for launch in lost:
            _submit(launch)
    except Exception:
        logger.exception("The drafts of programs that died with the console could not be submitted")
    finally:
        connection.close()


def _submit(launch: Launch) -> None:
    """Work that ends with nobody there waits for review."""
    with suppress(Problem):
        draft = lifecycle.get(launch.draft_id)
        is_ours = draft.run_id == launch.run_id and draft.status == DraftStatus.OPEN and not draft.submitted
        if is_ours and landings.has_unlanded_work(draft):
            lifecycle.submit(draft, draft.title or f"The work of {launch.program}", draft.summary, Actor.CONSOLE)
