"""Prepares a connector's URL and headers, or its command and environment, with its secrets filled in.

Over HTTP, a secret is sent only to a host that it is bound to, and only over TLS unless the host is loopback.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agents.confine.egress.urls import Url, parse_url
from agents.connectors.http_sse import Http
from agents.connectors.models import Connector
from agents.connectors.sandbox.start import Confined
from agents.connectors.stdio import Stdio
from agents.connectors.transport import MessageHandler, Transport, Unavailable
from agents.states import Actor
from agents.tools.web import placeholders
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import changes, store
from vault.errors import VaultError
from vault.placeholders import placeholder

# All that an unconfined command gets of the console's own environment.
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "TMPDIR")


@dataclass(frozen=True)
class Remote:
    url: Url = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    def connect(self, hear: MessageHandler) -> Transport:
        return Http(self.url, self.headers, hear)


@dataclass(frozen=True)
class Local:
    command: list[str] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    cwd: Path

    def connect(self, hear: MessageHandler) -> Transport:
        return Stdio(self.command, self.env, self.cwd, hear)


Launch = Remote | Local | Confined


def secret_names(connector: Connector) -> list[str]:
    return placeholders.secret_names(*connector.texts)


def prepare(connector: Connector) -> Launch:
    return _remote(connector) if connector.url else _local(connector)


def record_use(connector: Connector) -> None:
    """The proxy records a key for which the sandbox has only a placeholder, when it is sent."""
    for name in () if has_placeholders(connector) else secret_names(connector):
        record_key(name, f"give the secret {name} to connector {connector.name}")


@transactional
def record_key(name: str, summary: str) -> None:
    changes.mark_used(name)
    record(EventName.SECRET_USED, actor=Actor.CONSOLE, payload={"summary": summary, "name": name})


def has_placeholders(connector: Connector) -> bool:
    return bool(connector.command) and connector.confined and not connector.real_keys


def require_tls(url: Url) -> None:
    if url.scheme != "https" and not url.host.is_loopback:
        raise Unavailable(
            "needs_tls", f"A secret is not sent to {url.host} without TLS. Give the connector an https URL."
        )


def _remote(connector: Connector) -> Remote:
    url = parse_url(connector.url)
    values = _values(connector, lambda name: store.reveal(name, seat=None, host=url.host.name, port=url.port))
    if values:
        require_tls(url)
    headers = {name: placeholders.fill_header(name, value, values) for name, value in connector.headers.items()}
    # `http.client` writes a header's text as Latin-1.
    spelled = {name: value.encode().decode("latin-1") for name, value in headers.items()}
    return Remote(parse_url(placeholders.fill_query(connector.url, values)), spelled)


def _local(connector: Connector) -> Local | Confined:
    values = _values(connector, store.reveal_locally)
    if has_placeholders(connector):
        values = {name: placeholder(name) for name in values}
    env = {name: placeholders.fill_text(value, values) for name, value in connector.env.items()}
    command = [placeholders.fill_text(word, values) for word in connector.command]
    if connector.confined:
        return Confined(command, env, connector)
    env = {name: os.environ[name] for name in INHERITED if name in os.environ} | env
    # Never the console's own working folder: it may be a workspace, whose files a launcher such as npx would run.
    if not connector.cwd:
        connector.folder.mkdir(parents=True, exist_ok=True)
    return Local(command, env, Path(connector.cwd or connector.folder))


def _values(connector: Connector, reveal: Callable[[str], str]) -> dict[str, str]:
    try:
        return {name: reveal(name) for name in secret_names(connector)}
    except VaultError as error:
        message = "A secret that the connector needs cannot be used. Check it in the vault."
        raise Unavailable("secret_unavailable", message, error.message) from None
