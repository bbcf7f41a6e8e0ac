"""The client of Slack's Web API. It receives over Socket Mode."""

import json
import re
from collections.abc import Iterator
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from console.chat.base import TIMEOUT_SECONDS, Client, Incoming, Message, Rejected, Unavailable

# How often a quiet connection lets its reader look up.
QUIET_SECONDS = 5

_ABOUT_ONE_MESSAGE = (
    "invalid_blocks",
    "msg_too_long",
    "msg_blocks_too_long",
    "message_not_found",
    "cant_update_message",
    "edit_window_closed",
)
# Slack rewrites a typed address as <address> or <address|what was typed>.
_LINK = re.compile(r"<(?:[^<>|]*\|)?([^<>]*)>")


class Slack(Client):
    title = "Slack"
    room = 3000

    def check(self) -> str:
        name = str(self._call("auth.test", {})["user"])
        self._socket_url()
        return name

    def send(self, conversation: str, message: Message) -> str:
        no_previews = {"unfurl_links": False, "unfurl_media": False}
        return str(self._call("chat.postMessage", _content(conversation, message) | no_previews)["ts"])

    def edit(self, conversation: str, message_id: str, message: Message) -> None:
        self._call("chat.update", _content(conversation, message) | {"ts": message_id})

    def receive(self) -> Iterator[Incoming | None]:
        url = self._socket_url()
        try:
            with connect(url, proxy=None if self.is_local else self.proxy or True, open_timeout=TIMEOUT_SECONDS) as ws:
                while True:
                    try:
                        envelope = json.loads(ws.recv(QUIET_SECONDS))
                    except TimeoutError:
                        yield None
                        continue
                    if envelope.get("reason") == "link_disabled":
                        raise Unavailable("The Slack app's Socket Mode is off. Turn it on in the app's settings.")
                    if envelope.get("type") == "disconnect":
                        return
                    # A connection that is being replaced ends here, so Slack gives the envelope to the next one.
                    yield None
                    if "envelope_id" in envelope:
                        ws.send(json.dumps({"envelope_id": envelope["envelope_id"]}))
                        yield _incoming(envelope.get("payload"))
        except (OSError, WebSocketException) as error:
            raise Unavailable(f"The connection to Slack broke ({type(error).__name__}). Check the network.") from None

    def _socket_url(self) -> str:
        url = str(self._call("apps.connections.open", {}, token=self.tokens[1])["url"])
        if not (url.startswith("wss://") or self.is_local):
            raise Unavailable("Slack offered a connection without TLS. Check the API's address.")
        return url

    def _call(self, method: str, body: dict[str, Any], token: str = "") -> dict[str, Any]:
        headers = {
            "Authorization": f"Bearer {token or self.tokens[0]}",
            "Content-Type": "application/json; charset=utf-8",
        }
        reply, data = self.post(method, body, headers=headers)
        if data.get("ok"):
            return data
        if reply.status_code == 429:
            raise self.limited(reply.headers.get("Retry-After"))
        cause = str(data.get("error") or f"HTTP {reply.status_code}")[:200]
        advice = "Try again later." if reply.is_server_error else "Check the app's tokens and scopes."
        raise (Rejected if cause in _ABOUT_ONE_MESSAGE else Unavailable)(f"Slack answered {method}: {cause}. {advice}")


def _content(conversation: str, message: Message) -> dict[str, Any]:
    # In rich text, mentions and links are elements of their own, so nothing is read into a text element.
    parts = [{"type": "rich_text_preformatted", "elements": [{"type": "text", "text": message.text}]}]
    if message.link:
        parts.append({"type": "rich_text_section", "elements": [{"type": "link", "url": message.link}]})
    blocks: list[dict[str, Any]] = [{"type": "rich_text", "elements": parts}]
    if buttons := [
        {"type": "button", "text": {"type": "plain_text", "text": label}, "action_id": value, "value": value}
        for label, value in message.buttons
    ]:
        blocks.append({"type": "actions", "elements": buttons})
    # `text` is the notification's, and is read as markup, so it holds nothing of an agent's.
    return {"channel": conversation, "text": "Something waits for you." if buttons else "Seatwarden", "blocks": blocks}


def _incoming(payload: object) -> Incoming | None:
    match payload:
        case {"type": "block_actions", "user": {"id": user}, "channel": {"id": channel}, "actions": [{"value": value}]}:
            return Incoming(user, channel, pressed=value)
        case {"event": {"type": "message", "channel_type": "im", "user": user, "text": str(text)} as event} if (
            "bot_id" not in event and event.get("subtype") in (None, "thread_broadcast")
        ):
            typed = _LINK.sub(r"\1", text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
            return Incoming(user, event["channel"], user, text=typed, reply_to=event.get("thread_ts", ""))
    return None
