"""Handles one connection from the console, on the runner's side.

A step is stopped when the console asks for that, or when the connection is lost.
"""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection

from agents.errors import Failed
from agents.runner.messages import FROM_CONSOLE, Answer, Message, Order, Pairing, Printed, Question, Stop
from agents.runner.orders import Orders
from agents.runner.pairing import ConsoleClaim, Exchange, PairingCode
from agents.runner.steps import CONSOLE_LOST, Caller

# A connection that has nothing to say for this long after it opens, or during pairing, is closed.
GREETING_SECONDS = 10


class ConsoleConnection:
    def __init__(self, socket: ServerConnection, orders: Orders, invitation: PairingCode | None, certificate: str):
        self._socket, self._orders, self._invitation, self._certificate = socket, orders, invitation, certificate
        self._stopped = threading.Event()
        # None once no answer can come.
        self._answers: queue.SimpleQueue[Answer | None] = queue.SimpleQueue()

    def hold(self) -> None:
        # Steps have a thread of their own, so that this one can hear a stop.
        with ThreadPoolExecutor(1, "step") as stepper, suppress(ConnectionClosed, TimeoutError, ValueError):
            try:
                self._listen(stepper)
            finally:
                self._stopped.set()
                self._answers.put(None)

    def _listen(self, stepper: ThreadPoolExecutor) -> None:
        patience: float | None = GREETING_SECONDS
        while True:
            match FROM_CONSOLE.validate_json(self._socket.recv(patience)):
                case Order() as order:
                    self._stopped = threading.Event()
                    stepper.submit(self._obey, order, Caller(self._stopped, self._print, self._ask))
                case Stop():
                    self._stopped.set()
                case Answer() as answer:
                    self._answers.put(answer)
                case Pairing() as opening:
                    return self._send(self._pair(opening))
            patience = None

    def _obey(self, order: Order, caller: Caller) -> None:
        try:
            with self._orders.hands.holding(caller.stopped):
                self._send(self._orders.obey(order, caller))
        except Exception:
            # With no receipt to give, hanging up tells the console the truth: the outcome is unknown.
            self._socket.logger.exception("An order could not be recorded")
            self._socket.close()

    def _print(self, text: str) -> None:
        self._send(Printed(text=text))

    def _ask(self, question: Question) -> Answer:
        self._send(question)
        if answer := self._answers.get():
            return answer
        self._answers.put(None)
        raise Failed(CONSOLE_LOST, "The runner lost its console, and without it cannot tell what to mask.")

    def _pair(self, opening: Pairing) -> Pairing:
        invitation = self._invitation
        if invitation is None or not invitation.take_try():
            return Pairing(refusal="closed")
        exchange = Exchange("runner", invitation.code, self._certificate)
        exchange.agree(opening)
        self._send(exchange.opening)
        console = exchange.believed(ConsoleClaim, Pairing.model_validate_json(self._socket.recv(GREETING_SECONDS)))
        if console is None:
            return Pairing(refusal="wrong")
        return exchange.vouch(self._orders.bind(console.key)) if invitation.use() else Pairing(refusal="closed")

    def _send(self, message: Message) -> None:
        with suppress(ConnectionClosed):
            self._socket.send(message.model_dump_json())
