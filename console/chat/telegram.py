"""The client of Telegram's Bot API. It receives by long polling."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from console.chat.base import TIMEOUT_SECONDS, Client, Incoming, Message, Rejected, Unavailable, length

POLL_SECONDS = 50

_ADVICE = {
    401: "Check the bot's token, and connect again.",
    403: "Unblock the bot.",
    404: "Check the bot's token, and connect again.",
    409: "Another program or a webhook takes this bot's updates. Give the console a bot of its own.",
}


class Telegram(Client):
    title = "Telegram"
    room = 4000
    # The next poll confirms every update before this one.
    _offset: int | None = None

    def check(self) -> str:
        return str(self._call("getMe", {})["username"])

    def send(self, conversation: str, message: Message) -> str:
        return str(self._call("sendMessage", _content(conversation, message))["message_id"])

    def edit(self, conversation: str, message_id: str, message: Message) -> None:
        self._call("editMessageText", _content(conversation, message) | {"message_id": int(message_id)})

    def receive(self) -> Iterator[Incoming | None]:
        # The first poll returns at once, which shows that the connection works.
        seconds = 0
        while True:
            asked = {"timeout": seconds, "allowed_updates": ["message", "callback_query"]}
            confirmed = {} if self._offset is None else {"offset": self._offset}
            updates = self._call("getUpdates", asked | confirmed, timeout=seconds + TIMEOUT_SECONDS)
            # After a quiet week the numbers start anew, and an old offset could drop new updates.
            self._offset, seconds = None, POLL_SECONDS
            yield None
            for update in updates:
                self._offset = update["update_id"] + 1
                yield _incoming(update)
                if press := update.get("callback_query"):
                    # It only stops the button's spinner, and is refused for a press that is not recent.
                    with suppress(Unavailable):
                        self._call("answerCallbackQuery", {"callback_query_id": press["id"]})

    def _call(self, method: str, body: dict[str, Any], **options: Any) -> Any:
        reply, data = self.post(f"bot{self.tokens[0]}/{method}", body, **options)
        if data.get("ok"):
            return data["result"]
        if reply.status_code == 429:
            raise self.limited(data.get("parameters", {}).get("retry_after"))
        cause = str(data.get("description") or f"HTTP {reply.status_code}")[:200]
        failure = Rejected if reply.status_code == 400 else Unavailable
        raise failure(f"Telegram answered: {cause}. {_ADVICE.get(reply.status_code, 'Try again later.')}")


def _content(conversation: str, message: Message) -> dict[str, Any]:
    keys = [{"text": label, "callback_data": value} for label, value in message.buttons]
    return {
        "chat_id": int(conversation),
        "text": f"{message.text}\n{message.link}".rstrip(),
        # Even with no parse mode Telegram finds mentions, commands and links, except within preformatted text.
        "entities": [{"type": "pre", "offset": 0, "length": length(message.text.rstrip())}],
        "link_preview_options": {"is_disabled": True},
        "reply_markup": {"inline_keyboard": [keys] if keys else []},
    }


def _incoming(update: dict[str, Any]) -> Incoming | None:
    match update:
        case {"callback_query": {"from": {"id": person}, "message": {"chat": {"id": chat}}, "data": str(value)}}:
            return Incoming(str(person), str(chat), pressed=value)
        case {"message": {"from": sender, "chat": {"type": "private", "id": chat}, "text": str(text)} as message}:
            name = sender.get("username") or sender.get("first_name", "")
            reply_to = message.get("reply_to_message", {}).get("message_id", "")
            return Incoming(str(sender["id"]), str(chat), name, text=text, reply_to=str(reply_to))
    return None
