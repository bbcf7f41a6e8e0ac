"""OAuth sign-in and token renewal for connectors. The MCP SDK runs the flow, and tokens are kept only in the vault.

The access token is also stored as a separate secret, which the connector's header refers to. It is therefore redacted
like any other secret, and a call needs this module only when the upstream rejects the token.
"""

import asyncio
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

import httpx2
from mcp.client.oauth import (
    Challenge,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    StoredTokens,
    StoreKey,
    UserAuth,
)

from agents.connectors import catalog, credentials, names
from agents.connectors.models import Connector
from agents.connectors.transport import Unauthorized, Unavailable
from agents.errors import Conflict, Invalid
from agents.secrets import manage
from agents.states import Actor
from audit.transaction import transactional
from vault import changes, store
from vault.bindings import Bindings
from vault.errors import VaultError
from vault.masterkey import MasterKey

CALLBACK = "/oauth/{issuer_hash}/callback"
# The SDK serves many users and browser sessions. Here there is one, and a flow's `state` is known only to them.
OPERATOR = "operator"

T = TypeVar("T")


def begin(connector: Connector, console_url: str, challenge: str) -> str:
    """The address at which the operator agrees. The browser then comes back to `console_url`."""
    if not connector.url:
        raise Invalid("no_sign_in", f"{connector.name} is a command. Give it its keys as variables instead.")
    # A vault that cannot take the tokens should say so before the operator has signed in.
    changes.writing_key()
    start = _auth(connector).start_authorization(
        _challenge(connector, challenge), session_id=OPERATOR, redirect_uri=console_url + CALLBACK
    )
    return _or_conflict(start).url


def finish(callback_url: str) -> Connector:
    result = _or_conflict(_app().finish_authorization(callback_url, user_id=OPERATOR, session_id=OPERATOR))
    return _connector(result.account)


def renew(connector: Connector, refusal: Unauthorized) -> None:
    """Replace the access token that was refused, or raise."""
    try:
        refused = store.reveal_locally(names.access_token(connector.name))
        challenge = _challenge(connector, refusal.detail)
        asyncio.run(_auth(connector).get_access_token(rejected_token=refused, challenge=challenge))
    except (OAuthUnavailableError, VaultError) as error:
        raise Unavailable("cannot_renew", "The connector's sign-in cannot be renewed just now.", str(error)) from None
    except OAuthError as error:
        message = "The connector's sign-in has ended. Sign in to it again."
        raise Unauthorized("unauthorized", message, str(error)) from None


class _VaultStore:
    """Tokens go to the vault. A sign-in that is under way lives in memory, and is begun again after a restart."""

    def __init__(self) -> None:
        self._passing = InMemoryOAuthStore()
        self._swapping = threading.Lock()

    async def get(self, key: StoreKey, /) -> str | None:
        if key.kind == "tokens" and key.context:
            return await asyncio.to_thread(self._read, key.context.account, key.context.server_url)
        return await self._passing.get(key)

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if key.kind == "tokens" and key.context:
            return await asyncio.to_thread(self._swap, key.context.account, key.context.server_url, expected, value)
        return await self._passing.compare_and_set(key, expected, value, ttl)

    def _read(self, account: str | None, url: str) -> str | None:
        name = names.oauth_record(_connector(account).name)
        kept = store.reveal_locally(name) if manage.find(name) else None
        # Tokens that were issued for an earlier URL must not follow the connector to a new one.
        return kept if kept and StoredTokens.model_validate_json(kept).context.server_url == url else None

    def _swap(self, account: str | None, url: str, expected: str | None, value: str | None) -> bool:
        with self._swapping:
            if self._read(account, url) != expected:
                return False
            _keep(changes.writing_key(), _connector(account), expected, value)
            return True


@transactional
def _keep(key: MasterKey, connector: Connector, before: str | None, record: str | None) -> None:
    if record is None:
        return manage.delete(names.oauth_record(connector.name), Actor.CONSOLE, unmask=True)
    manage.put(key, names.oauth_record(connector.name), record, Bindings(seats=(credentials.NO_SEAT,)), Actor.CONSOLE)
    if (token := _access_token(record)) and token != _access_token(before):
        manage.put(key, names.access_token(connector.name), token, credentials.bindings(connector), Actor.CONSOLE)
    return None


def _access_token(record: str | None) -> str:
    tokens = StoredTokens.model_validate_json(record).tokens if record else None
    return tokens.access_token if tokens else ""


@cache
def _app() -> OAuthApp:
    def client() -> httpx2.AsyncClient:
        return httpx2.AsyncClient(trust_env=False, verify=httpx2.create_ssl_context())

    return OAuthApp("Seatwarden", store=_VaultStore(), http_client_factory=client)


def _auth(connector: Connector) -> UserAuth:
    return _app().auth(connector.url, user_id=OPERATOR, account=connector.id)


def _connector(connector_id: str | None) -> Connector:
    for connector in catalog.current().connectors.values():
        if connector.id == connector_id:
            return connector
    raise Conflict("connector_removed", "The connector was removed meanwhile. Add it again.")


def _challenge(connector: Connector, header: str) -> Challenge | None:
    reply = httpx2.Response(401, headers={b"WWW-Authenticate": header.encode()})
    return Challenge.from_response(reply, connector.url) if header else None


def _or_conflict(step: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(step)
    except PreRegistrationRequiredError:
        message = "That server signs in only clients that were registered beforehand. Give the connector a token."
        raise Conflict("cannot_register", message) from None
    except OAuthError as error:
        raise Conflict("sign_in_failed", f"{str(error).rstrip('.')}. Start the sign-in again.") from None
