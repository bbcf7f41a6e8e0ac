"""Pairs requests with their answers, for the transports on which all answers arrive on one stream."""

from collections.abc import Callable
from concurrent.futures import Future

from agents.confine.egress.deadline import Deadline
from agents.connectors import transport
from agents.connectors.transport import MessageHandler
from agents.errors import Failed, Uncertain
from agents.tools.base import Json


class Answers:
    def __init__(self, hear: MessageHandler) -> None:
        self._hear = hear
        self._waiting: dict[int, Future[Json]] = {}

    def exchange(self, request: Json, send: Callable[[], None], deadline: Deadline) -> Json:
        answer = self._waiting[request["id"]] = Future()
        try:
            send()
            try:
                return deadline.result(answer)
            except Failed as problem:
                raise transport.lost(problem.message) from None
        finally:
            self._waiting.pop(request["id"], None)

    def take(self, message: Json) -> None:
        """Any message from the stream."""
        if "method" in message:
            self._hear(message)
        elif isinstance(message.get("id"), int) and (answer := self._waiting.pop(message["id"], None)):
            answer.set_result(message)

    def fail(self, request_id: int, problem: Uncertain) -> None:
        if answer := self._waiting.pop(request_id, None):
            answer.set_exception(problem)

    def fail_all(self, problem: Uncertain) -> None:
        for request_id in list(self._waiting):
            self.fail(request_id, problem)
