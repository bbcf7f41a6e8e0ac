"""Maintains the long-lived session with one upstream MCP server, opening it on first use and after it is lost.

Whenever the upstream may have changed, its tools are listed again before the next call. A call is sent a second time
only if the upstream said that it did not accept the first.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from django.db import connection
from django.utils import timezone

from agents import extras
from agents.confine.egress.deadline import Deadline
from agents.connectors import catalog, launch, names, tool_lists
from agents.connectors.content_lists import ContentLists
from agents.connectors.health import Connection, Health, of_trouble
from agents.connectors.launch import Launch, Remote
from agents.connectors.models import Connector
from agents.connectors.sandbox.start import ConfinedStdio
from agents.connectors.session import Session
from agents.connectors.stdio import Stdio
from agents.connectors.streamable import StreamableHttp
from agents.connectors.transport import UNSURE, NotAccepted, Unauthorized, Unavailable
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.errors import Failed, Problem, Uncertain
from agents.tools.base import Json
from vault import store
from vault.redactor import Redactor

logger = logging.getLogger(__name__)

CHECK_SECONDS = 30
# For a launcher such as npx to start, since its sandbox begins with an empty cache.
DOWNLOAD_SECONDS = 120
RECHECK_SECONDS = 300
# An upstream that announces changes without end is listed no more often than this.
SHORTEST_PAUSE_SECONDS = 0.25


class Link:
    def __init__(self, connector: Connector) -> None:
        self._health = Health()
        # What the upstream last asked for in the way of credentials.
        self.challenge = ""
        self.content = ContentLists(connector.name)
        self._name = connector.name
        self._downloads = bool(connector.needs.get("registries"))
        self._turn = threading.Lock()
        self._session: Session | None = None
        self._launch: Launch | None = None
        self._redactor: Redactor | None = None
        self._digests: dict[str, str] = {}
        self._in_doubt = True
        self._wake = threading.Event()
        self._closed = threading.Event()
        threading.Thread(target=self._keep, name=f"connector {self._name}", daemon=True).start()

    @property
    def health(self) -> Health:
        transport = self._session and self._session.transport
        if self._health.status is Connection.CONNECTED and isinstance(transport, Stdio) and transport.interrupted():
            problem = "Its command has ended. The next call starts it again."
            return of_trouble(Connection.FAILING, problem, transport.last_words())
        if self._health.status is Connection.CONNECTED and self.content.note:
            return replace(self._health, problem=f"{self._health.problem} {self.content.note}".strip())
        return self._health

    def wake(self) -> None:
        """Have the session brought up to date now, without waiting for a call."""
        self._wake.set()

    def check(self) -> None:
        """List all that the upstream offers now. Raises `Failed` if its tools cannot be listed."""
        self._in_doubt = self.content.in_doubt = True
        self.content.digests(self._ready(self._closed), self._closed)

    def call(self, tool: str, digest: str, send: Callable[[Session], Json], cancelled: threading.Event) -> Json:
        """Have `send` make the call, provided that the upstream still defines the tool as the digest says."""
        session = self._offering(tool, digest, cancelled)
        with suppress(NotAccepted, Unauthorized), self._doubting():
            return send(session)
        # Listing the tools again renews the session or its token, whichever was refused.
        session = self._offering(tool, digest, cancelled)
        with self._doubting():
            return send(session)

    def close(self) -> None:
        self._closed.set()
        self._wake.set()
        with self._turn:
            self._drop()

    @contextmanager
    def _doubting(self) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            if isinstance(problem, Unauthorized):
                self.challenge = problem.detail
            self._doubt()
            raise

    def _doubt(self) -> None:
        self._in_doubt = True
        self._wake.set()

    def _hear(self, notice: Json) -> None:
        match notice:
            case {"method": "notifications/tools/list_changed"}:
                self._doubt()
            case {"method": "notifications/prompts/list_changed" | "notifications/resources/list_changed"}:
                self.content.in_doubt = True
                self._wake.set()
            case {"method": "notifications/resources/updated", "params": {"uri": str(uri)}}:
                self.content.updated(uri)

    def _offering(self, tool: str, digest: str, cancelled: threading.Event) -> Session:
        session = self._ready(cancelled)
        offered = self._digests if tool in self._digests else self.content.digests(session, cancelled)
        if offered.get(tool) != digest:
            raise names.held(self._name, tool)
        return session

    def _ready(self, cancelled: threading.Event) -> Session:
        deadline = Deadline(DOWNLOAD_SECONDS if self._downloads and not self._session else CHECK_SECONDS, cancelled)
        while not self._turn.acquire(timeout=deadline.step()):
            pass
        try:
            if self._closed.is_set():
                raise Failed("connector_closed", "The connector was changed or removed meanwhile. Nothing was done.")
            transport = self._session and self._session.transport
            if isinstance(transport, ConfinedStdio) and transport.upkeep.is_uncovered():
                self._drop()
            session = self._session
            # Each change in the vault brings a new redactor, which tells of it without a query.
            vault_changed = store.redactor() is not self._redactor
            if session and not (session.transport.interrupted() or self._in_doubt or vault_changed):
                return session
            return self._refresh(deadline)
        finally:
            self._turn.release()

    def _refresh(self, deadline: Deadline) -> Session:
        # Cleared first, so that a change announced during the listing is not lost.
        self._in_doubt, self.content.in_doubt = False, True
        try:
            connector = catalog.get(self._name)
            session, listed = self._list_signed_in(connector, deadline)
            self._digests, unusable = tool_lists.note(connector, listed)
        except Exception as error:
            self._in_doubt = True
            if isinstance(error, Problem) and error.code != "cancelled":
                raise self._fail(error) from None
            raise
        note = f"Items in its list that are not usable tools, and are left out: {unusable}." if unusable else ""
        self._report(Health(Connection.CONNECTED, note, "", session.revision, timezone.now()))
        return session

    def _list_signed_in(self, connector: Connector, deadline: Deadline) -> tuple[Session, list[object]]:
        try:
            return self._list(connector, deadline)
        except Unauthorized as refusal:
            self.challenge = refusal.detail
            if names.access_token(connector.name) not in launch.secret_names(connector):
                raise
            extras.OAUTH.require()
            from agents.connectors import oauth

            oauth.renew(connector, refusal)
        return self._list(connector, deadline)

    def _list(self, connector: Connector, deadline: Deadline) -> tuple[Session, list[object]]:
        wanted = self._follow_secrets(connector)
        if self._session and self._session.begun:
            with suppress(NotAccepted):
                return self._session, self._session.tools(deadline)
        self._drop()
        launch.record_use(connector)
        self._session = session = Session(wanted.connect, self._hear)
        try:
            session.begin(deadline)
        except Problem:
            session.close()
            raise
        # Its other lists and its subscriptions follow on the link's own thread.
        self._wake.set()
        return session, session.tools(deadline)

    def _follow_secrets(self, connector: Connector) -> Launch:
        """A command is started again with new values. Over HTTP the session outlives a new token."""
        self._redactor = store.redactor()
        before, wanted = self._launch, launch.prepare(connector)
        transport = self._session and self._session.transport
        if isinstance(before, Remote) and isinstance(wanted, Remote) and before.url == wanted.url:
            if isinstance(transport, StreamableHttp):
                transport.credentials = wanted.headers
        elif before != wanted:
            self._drop()
        self._launch = wanted
        return wanted

    def _fail(self, problem: Problem) -> Failed:
        """Report a failed check, and return it as the error of a call that was never sent."""
        detail = problem.detail if isinstance(problem, Unavailable) else ""
        transport = self._session and self._session.transport
        if isinstance(transport, Stdio):
            detail = f"{detail}\n{transport.last_words()}".strip()
            # A command that hangs is started afresh, but one that is only busy with a call is left to finish.
            if self._session and not self._session.busy:
                self._drop()
        status = Connection.UNAUTHORIZED if isinstance(problem, Unauthorized) else Connection.FAILING
        message = problem.message.removesuffix(UNSURE).strip() if isinstance(problem, Uncertain) else problem.message
        self._report(of_trouble(status, message, detail))
        return Failed("connector_unavailable", f"The connector {self._name} is unavailable. {message}")

    def _drop(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def _report(self, health: Health) -> None:
        before, self._health = self._health, health
        if (before.status, before.problem) != (health.status, health.problem):
            pubsub.publish(Topic.CONNECTORS)

    def _keep(self) -> None:
        while not self._closed.wait(SHORTEST_PAUSE_SECONDS):
            if not self._wake.wait(RECHECK_SECONDS) and not (self._session and self._session.busy):
                self._in_doubt = True
            self._wake.clear()
            try:
                self.content.digests(self._ready(self._closed), self._closed)
            except Problem:
                pass
            except Exception:
                logger.exception("Checking connector %s broke off", self._name)
            connection.close()
