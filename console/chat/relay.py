"""The two threads that talk to the chat service: one sends and one receives. Both only connect outwards.

After a failure each waits as long as the service asks, and otherwise twice as long each time.
"""

import logging
import threading
import time
from collections import deque
from contextlib import suppress

from django.db import connection

from agents.core import installation, pubsub
from agents.core.pubsub import Notice, Topic
from console.chat import pairing, posts
from console.chat.base import Client, Message, Rejected, Unavailable
from console.web import problems

logger = logging.getLogger(__name__)

# A notice can be missed, and a change of the proxy sends none.
RECHECK_SECONDS = 30
MAX_PAUSE_SECONDS = 60
MAX_UNSENT_REPLIES = 10

_TOPICS = (Topic.APPROVALS, Topic.DRAFTS, Topic.VAULT, Topic.SIGNINS)


class Health:
    """Whether one direction works, and when to try it again."""

    def __init__(self) -> None:
        self.problem, self.pause, self.retry_at = "", 0.0, 0.0

    def worked(self, problem: str = "") -> None:
        self.pause = 0
        self._report(problem)

    def failed(self, error: Exception) -> None:
        self.pause = min(2 * self.pause or 1, MAX_PAUSE_SECONDS)
        asked = error.retry_after if isinstance(error, Unavailable) else 0
        self.retry_at = time.monotonic() + (asked or self.pause)
        self._report(problems.describe(error)["detail"])

    @property
    def seconds_left(self) -> float:
        return max(self.retry_at - time.monotonic(), 0)

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            if problem:
                logger.warning("Chat: %s", problem)
            pubsub.publish(Topic.SIGNINS)


class Relay:
    def __init__(self) -> None:
        self._due, self._stopped = threading.Event(), threading.Event()
        self._replies: deque[tuple[str, str, str]] = deque(maxlen=MAX_UNSENT_REPLIES)
        self._settings: object = None
        self._client: Client | None = None
        self._sending, self._receiving, self._replaced = Health(), Health(), threading.Event()

    @property
    def problem(self) -> str:
        return self._receiving.problem or self._sending.problem

    def start(self) -> None:
        pubsub.listeners.append(self._on_notice)
        threading.Thread(target=self._send_while_running, name="chat-send", daemon=True).start()

    def stop(self) -> None:
        pubsub.listeners.remove(self._on_notice)
        for event in (self._stopped, self._replaced, self._due):
            event.set()

    def _on_notice(self, notice: Notice) -> None:
        if notice.topic in _TOPICS or (notice.action and notice.action.id in posts.followed):
            self._due.set()

    def _send_while_running(self) -> None:
        while not self._stopped.is_set():
            self._due.clear()
            try:
                self._send()
            except Exception as error:
                if not self._sending.seconds_left:
                    self._sending.failed(error)
                connection.close()
            self._due.wait(self._sending.seconds_left if self._sending.pause else RECHECK_SECONDS)
        connection.close()

    def _send(self) -> None:
        bot, settings = pairing.active(), None
        try:
            settings = bot and (bot.id, pairing.tokens_of(bot), installation.current().proxy)
        finally:
            # Also when the vault is sealed or a token was deleted, which ends the connection.
            if settings != self._settings:
                self._disconnect()
        if not (bot and settings):
            self._sending.worked()
            return
        if not self._client:
            self._client, self._settings = pairing.client_for(bot.service, bot.url, settings[1]), settings
            arguments = (bot.id, self._client, self._receiving, self._replaced)
            threading.Thread(target=self._receive_until_replaced, args=arguments, name="chat", daemon=True).start()
        if self._sending.seconds_left:
            return
        while self._replies:
            bot_id, conversation, text = self._replies[0]
            if bot_id == bot.id:
                with suppress(Rejected):
                    self._client.send(conversation, Message(text))
            self._replies.popleft()
        refusal = ""
        for refused in posts.publish(bot, self._client) if bot.person else ():
            refusal = refused or refusal
            if not ((now := pairing.active()) and now.id == bot.id):
                return
        self._sending.worked(refusal)

    def _disconnect(self) -> None:
        self._replaced.set()
        self._client = self._settings = None
        self._sending, self._receiving, self._replaced = Health(), Health(), threading.Event()

    def _receive_until_replaced(self, bot_id: str, client: Client, health: Health, replaced: threading.Event) -> None:
        while not replaced.wait(health.seconds_left):
            began = time.monotonic()
            try:
                for incoming in client.receive():
                    bot = pairing.active()
                    if replaced.is_set() or not (bot and bot.id == bot_id):
                        break
                    health.worked()
                    if incoming:
                        if reply := posts.receive(bot, incoming):
                            self._replies.append((bot_id, incoming.conversation, reply))
                        self._due.set()
                health.retry_at = began + 1
            except Exception as error:
                if not replaced.is_set():
                    health.failed(error)
                connection.close()
        client.http.close()
        connection.close()
