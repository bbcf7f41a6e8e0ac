"""Stand-ins on loopback for Telegram's Bot API and for Slack's Web API and Socket Mode, with the limits of each."""

import itertools
import json
import re
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.consoles import until
from tests.support.sites import Reply, site

OPERATOR, STRANGER = 7001, 7002


@dataclass
class Posted:
    id: object
    text: str
    buttons: dict
    body: dict


def as_json(data, status=200, **headers):
    return Reply(json.dumps(data).encode(), status, {"Content-Type": "application/json", **headers})


class StandIn:
    def __init__(self):
        self.messages, self.numbers = {}, itertools.count(100)
        # The methods whose next call meets the rate limit, and those that have met it.
        self.to_limit, self.limited = [], []

    def find(self, *words):
        """The message that holds these words, once there is one."""
        return until(lambda: next((m for m in list(self.messages.values()) if all(w in m.text for w in words)), None))

    def settings(self):
        return {"service": self.service, "url": self.site.url, **self.tokens}

    def pair(self, console):
        self.say(console.call("PUT", "/chat", self.settings())["code"])
        self.find("Paired.")

    def drain(self):
        """Returns once the console has dealt with all that was sent to it so far."""
        before = len(self.hints())
        self.say("hello")
        until(lambda: len(self.hints()) > before)

    def hints(self):
        return [each for each in list(self.messages.values()) if each.text.startswith("To give a note")]

    def is_limited(self, method):
        if method in self.to_limit:
            self.to_limit.remove(method)
            self.limited.append(method)
            return True
        return False


class Telegram(StandIn):
    service, sends, receives = "telegram", "sendMessage", "getUpdates"
    tokens = {"token": "4242:" + "q7Lw-x" * 6}

    def __init__(self, cleanup):
        super().__init__()
        self.updates, self.changed, self.polls = [], threading.Condition(), 0
        self.site = cleanup.enter_context(site({"*": self.answer}))
        cleanup.callback(self.break_connection)

    def answer(self, seen):
        _, token, method = seen.target.split("/")
        body = json.loads(seen.body)
        if token != f"bot{self.tokens['token']}":
            return self.refusal(401, "Unauthorized")
        if self.is_limited(method):
            return self.refusal(429, "Too Many Requests: retry after 1", parameters={"retry_after": 1})
        if method == "getUpdates":
            return self.poll(body)
        if method in ("sendMessage", "editMessageText"):
            return self.store(body)
        return as_json({"ok": True, "result": {"getMe": {"username": "desk_bot"}, "answerCallbackQuery": True}[method]})

    def refusal(self, code, description, **more):
        return as_json({"ok": False, "error_code": code, "description": description, **more}, code)

    def poll(self, body):
        with self.changed:
            self.polls = mine = self.polls + 1
            self.changed.notify_all()
            self.updates = [each for each in self.updates if each["update_id"] >= body.get("offset", 0)]
            self.changed.wait_for(lambda: self.updates or self.polls != mine, body["timeout"])
            if self.polls != mine:
                return self.refusal(409, "Conflict: terminated by other getUpdates request")
            return as_json({"ok": True, "result": self.updates})

    def store(self, body):
        keys = {key["text"]: key["callback_data"] for row in body["reply_markup"]["inline_keyboard"] for key in row}
        if len(body["text"].encode("utf-16-le")) > 2 * 4096 or any(len(data.encode()) > 64 for data in keys.values()):
            return self.refusal(400, "Bad Request: message is too long")
        if "message_id" in body and body["message_id"] not in self.messages:
            return self.refusal(400, "Bad Request: message to edit not found")
        assert body["chat_id"] == OPERATOR
        id = body.get("message_id") or next(self.numbers)
        self.messages[id] = Posted(id, body["text"], keys, body)
        return as_json({"ok": True, "result": {"message_id": id}})

    def deliver(self, **update):
        with self.changed:
            self.updates.append({"update_id": next(self.numbers), **update})
            self.changed.notify_all()

    def say(self, text, person=OPERATOR, reply_to=None, private=True):
        chat = {"id": person, "type": "private"} if private else {"id": -5, "type": "group"}
        message = {"message_id": next(self.numbers), "from": {"id": person, "first_name": "Me"}, "chat": chat}
        replied = {"reply_to_message": {"message_id": reply_to.id}} if reply_to else {}
        self.deliver(message=message | replied | {"text": text})

    def press(self, value, person=OPERATOR):
        message = {"message_id": 1, "chat": {"id": OPERATOR, "type": "private"}}
        self.deliver(callback_query={"id": "9", "from": {"id": person}, "message": message, "data": value})

    def break_connection(self):
        with self.changed:
            self.site.hang_up()
            self.polls += 1
            self.changed.notify_all()

    def is_inert(self, message):
        whole = [{"type": "pre", "offset": 0, "length": len(message.text.encode("utf-16-le")) // 2}]
        body = message.body
        return "parse_mode" not in body and body["entities"] == whole and body["link_preview_options"]["is_disabled"]


class Slack(StandIn):
    service, sends, receives = "slack", "chat.postMessage", "apps.connections.open"
    tokens = {"token": "xoxb-" + "q7Lw-x" * 4, "app_token": "xapp-" + "k2Rz-m" * 4}

    def __init__(self, cleanup):
        super().__init__()
        self.tickets, self.sockets, self.unacknowledged, self.lock = set(), [], {}, threading.Lock()
        self.site = cleanup.enter_context(site({"*": self.answer}))
        self.server = cleanup.enter_context(serve(self.hold, "127.0.0.1", 0))
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def answer(self, seen):
        method, body = seen.target[1:], json.loads(seen.body)
        if (
            seen.headers["Authorization"]
            != f"Bearer {self.tokens['app_token' if method == self.receives else 'token']}"
        ):
            return as_json({"ok": False, "error": "invalid_auth"})
        if self.is_limited(method):
            return as_json({"ok": False, "error": "ratelimited"}, 429, **{"Retry-After": "1"})
        if method == self.receives:
            self.tickets.add(ticket := f"/link/?ticket={next(self.numbers)}")
            return as_json({"ok": True, "url": f"ws://127.0.0.1:{self.server.socket.getsockname()[1]}{ticket}"})
        return as_json({"ok": True, "user": "desk_bot"} if method == "auth.test" else self.store(body))

    def store(self, body):
        shown, *actions = body["blocks"]
        text = shown["elements"][0]["elements"][0]["text"]
        if len(text) > 3000:
            return {"ok": False, "error": "invalid_blocks"}
        if "ts" in body and body["ts"] not in self.messages:
            return {"ok": False, "error": "message_not_found"}
        assert body["channel"] == f"D{OPERATOR}"
        buttons = {button["text"]["text"]: button["value"] for block in actions for button in block["elements"]}
        id = body.get("ts") or f"1700000000.{next(self.numbers):06}"
        self.messages[id] = Posted(id, text, buttons, body)
        return {"ok": True, "ts": id}

    def hold(self, socket):
        self.tickets.remove(socket.request.path)
        with suppress(ConnectionClosed):
            with self.lock:
                socket.send(json.dumps({"type": "hello", "num_connections": 1}))
                self.sockets.append(socket)
                for envelope in list(self.unacknowledged.values()):
                    socket.send(envelope)
            for frame in socket:
                self.unacknowledged.pop(json.loads(frame)["envelope_id"], None)

    def deliver(self, type, payload):
        with self.lock, suppress(ConnectionClosed):
            id = str(next(self.numbers))
            self.unacknowledged[id] = envelope = json.dumps({"envelope_id": id, "type": type, "payload": payload})
            for socket in self.sockets[-1:]:
                socket.send(envelope)

    def say(self, text, person=OPERATOR, reply_to=None, private=True):
        text = re.sub(r"https://\S+", r"<\g<0>>", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
        place = (
            {"channel": f"D{person}", "channel_type": "im"} if private else {"channel": "C5", "channel_type": "channel"}
        )
        event = {"type": "message", "user": f"U{person}", "text": text, **place}
        thread = {"thread_ts": reply_to.id} if reply_to else {}
        self.deliver("events_api", {"type": "event_callback", "event": event | thread})

    def press(self, value, person=OPERATOR):
        who = {"user": {"id": f"U{person}"}, "channel": {"id": f"D{OPERATOR}"}}
        self.deliver("interactive", {"type": "block_actions", "actions": [{"type": "button", "value": value}], **who})

    def break_connection(self):
        self.sockets[-1].close(1011)

    def is_inert(self, message):
        [part], body = message.body["blocks"][0]["elements"], message.body
        is_literal = part == {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": message.text}]}
        return is_literal and body["text"] == "Something waits for you." and body["unfurl_links"] is False


@contextmanager
def stand_in(kind):
    with ExitStack() as cleanup:
        yield kind(cleanup)
