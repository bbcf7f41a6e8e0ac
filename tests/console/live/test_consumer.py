import asyncio

from console.live.consumer import SIGNED_OUT, LiveConsumer


class SignedOut(LiveConsumer):
    def _is_operator(self):
        return False


def test_a_socket_whose_sign_in_has_ended_gets_none_of_the_messages_queued_for_it():
    async def take(message):
        sent.append(message)

    sent, socket = [], SignedOut()
    socket.base_send = take
    for _ in range(2):
        asyncio.run(socket.changed({"content": {"topics": ["approvals"]}}))
    assert sent == [{"type": "websocket.close", "code": SIGNED_OUT}] * 2


def test_a_socket_is_closed_within_a_minute_of_its_sign_in_expiring(monkeypatch):
    async def take(message):
        sent.append(message["type"])

    sent, socket = [], LiveConsumer()
    socket.base_send = take
    for seconds, valid in ((0, True), (60, False)):
        monkeypatch.setattr("console.live.consumer.time", lambda seconds=seconds: seconds)
        socket._is_operator = lambda valid=valid: valid
        asyncio.run(socket.changed({"content": {}}))
    assert sent == ["websocket.send", "websocket.close"]
