"""One request in flight to a connector: its time limit, its progress, and what the server asks in return.

An elicitation is put to the operator, and the time limit starts afresh once they have answered. Sampling and roots are
refused, so a server can neither spend a model nor learn a workspace's path.
"""

import threading
import time
from collections.abc import Callable

from agents.confine.egress.deadline import Deadline
from agents.connectors import gate_calls, questions
from agents.connectors.models import Connector
from agents.connectors.transport import malformed
from agents.errors import Problem
from agents.mcp_protocol import Code, Method
from agents.tools.base import Context, Json

MAX_QUESTIONS = 20
CAPABILITIES: Json = {"elicitation": {"form": {}, "url": {}}}
NO_SAMPLING = "The server asked for a model's reply (sampling), which Seatwarden does not give to connectors."


class Call(Deadline):
    def __init__(self, connector: Connector, subject: str, context: Context) -> None:
        super().__init__(connector.timeout_seconds, context.cancelled)
        self.thread = threading.get_ident()
        self.wanted_sampling = False
        self._connector, self._subject, self._context = connector, subject, context
        self._asked = 0
        # The open questions, by the server's id for each. Setting the event withdraws its card.
        self._open: dict[object, threading.Event] = {}

    def begin(self) -> "Call":
        """Start the time limit afresh."""
        self._end = time.monotonic() + self._seconds
        return self

    def step(self) -> float:
        if self._open:
            self.begin()
        return super().step()

    def report(self, progress: Json) -> None:
        numbers = (progress.get(key) for key in ("progress", "total"))
        amount = "/".join(f"{number:.15g}" for number in numbers if isinstance(number, int | float))
        line = f"{amount} {progress.get('message') or ''}".strip()
        self._context.progress(self._context.redactor.text(f"{line}\n"))

    def take(self, key: object, request: Json) -> Callable[[], Json]:
        """Take up a request of the server's. What is returned waits for its answer: a `result` or an `error`."""
        self._asked += 1
        if request.get("method") != Method.ELICIT:
            self.wanted_sampling |= request.get("method") == Method.SAMPLE
            return lambda: refusal(request.get("method"))
        number = self._asked
        over = self._open[key] = threading.Event()

        def answer() -> Json:
            try:
                return {"result": self._ask(request.get("params"), number, over)}
            except Problem as problem:
                return {"error": {"code": Code.INVALID_PARAMS, "message": problem.message}}
            finally:
                self.begin()
                self._open.pop(key, None)

        return answer

    def inputs_for(self, result: Json) -> Json:
        """What the next round adds to a call that came back for input, or an `error` if that cannot be given."""
        requests = result.get("inputRequests") or {}
        if not isinstance(requests, dict) or not all(isinstance(request, dict) for request in requests.values()):
            raise malformed()
        responses = {}
        for key, request in requests.items():
            answer = self.take(key, request)() if self.has_room else refusal(request.get("method"))
            if "error" in answer:
                return answer
            responses[key] = answer["result"]
        state = {} if result.get("requestState") is None else {"requestState": result["requestState"]}
        return {"inputResponses": responses} | state

    @property
    def has_room(self) -> bool:
        return self._asked < MAX_QUESTIONS

    def withdraw(self, key: object) -> None:
        if over := self._open.get(key):
            over.set()

    def end(self) -> None:
        for key in list(self._open):
            self.withdraw(key)

    def _ask(self, params: object, number: int, over: threading.Event) -> Json:
        context = self._context
        origin = {"connector": self._connector.name, "during": self._subject, "call": context.action, "number": number}
        question = questions.of(context.redactor.data(params), origin)
        context.progress(f"Waiting for the operator to answer a question from {self._connector.name}.\n")
        return gate_calls.ask_operator(context.run, question.model_dump(), over, context.cancelled)


def refusal(method: object) -> Json:
    """The answer to a request of the server's that is not served."""
    said = {
        Method.SAMPLE: NO_SAMPLING,
        Method.ELICIT: f"The operator is asked only during a call, and at most {MAX_QUESTIONS} times in one.",
    }
    message = next((text for name, text in said.items() if name == method), "Method not found")
    return {"error": {"code": Code.METHOD_NOT_FOUND, "message": message}}
