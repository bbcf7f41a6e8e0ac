import asyncio

from console.live import SIGNED_OUT, LiveConsumer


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
