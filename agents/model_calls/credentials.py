"""Tells whose credential a request to a provider carries, and remembers the sign-ins that were made inside.

With a stranger's key, a provider would store whatever it is sent in the stranger's account. Of a sign-in, only the
hashes of its tokens are kept.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

import orjson

from agents.confine.egress.messages import Request
from agents.crews.models import SignIn
from agents.errors import Refused
from agents.model_calls.services import SERVICES
from agents.models import Seat
from audit.transaction import transactional
from vault.placeholders import placeholder

MAX_SIGN_IN_BYTES = 65_536
# For one seat and provider. A refresh adds two or three, and the oldest go.
MAX_TOKENS = 2000

_HEADERS = frozenset(["authorization", "x-api-key", "api-key", "x-goog-api-key", "x-goog-iam-authorization-token"])
_PARAMETERS = frozenset(["key", "api_key", "api-key", "access_token", "oauth_token", "bearer_token"])
_SUBSCRIPTIONS = frozenset(name for service in SERVICES for name in service.subscriptions)
# The members of a reply that hold a token, and whether what is used with it is paid by the month.
_TOKENS = {"access_token": True, "refresh_token": True, "id_token": True, "raw_key": False}


@dataclass(frozen=True)
class Credential:
    # The name of a secret in the vault. Empty for a sign-in.
    secret: str = ""
    subscription: bool = False


def tidied(request: Request) -> Request:
    """Without cookies, which could name another account, and with Gemini's `key` in the header where it is swapped."""
    headers = [each for each in request.headers if each[0].lower() != "cookie"]
    parts = request.url.query[1:].split("&")
    if not (keys := [unquote_plus(part[4:]) for part in parts if part.startswith("key=")]):
        return replace(request, headers=tuple(headers))
    headers += [("x-goog-api-key", key) for key in keys]
    query = "&".join(part for part in parts if not part.startswith("key="))
    url = replace(request.url, query=query and f"?{query}")
    return replace(request, url=url, target=url.path + url.query, headers=tuple(headers))


def presented(request: Request) -> set[str]:
    in_headers = (value.strip() for name, value in request.headers if name.lower().replace("_", "-") in _HEADERS)
    bare = {value[7:].strip() if f"{value.lower()} ".startswith("bearer ") else value for value in in_headers}
    query = parse_qsl(request.url.query[1:].replace(";", "&"))
    return (bare | {value for name, value in query if name.lower().lstrip("$") in _PARAMETERS}) - {""}


def from_vault(given: Iterable[str], bound: Sequence[str]) -> dict[str, Credential]:
    """Those that are placeholders of the secrets named in `bound`."""
    return {placeholder(name): Credential(name, name in _SUBSCRIPTIONS) for name in bound if placeholder(name) in given}


def from_sign_ins(given: Iterable[str], seat: Seat, provider: str) -> dict[str, Credential]:
    tokens = {_digest(token): token for token in given}
    known = SignIn.objects.filter(seat=seat, provider=provider, digest__in=tokens)
    return {tokens[row.digest]: Credential(subscription=row.subscription) for row in known}


def foreign(host: str) -> Refused:
    return Refused(
        "foreign_credential",
        f"The request to {host} carries neither a key that this seat may use there nor a sign-in that was made "
        "inside, or carries another credential as well. Use the placeholder in the key's variable, or ask the "
        "operator to store a key with `seatwarden secret set`.",
    )


def refresh_token(request: Request) -> str | None:
    """The token that a request to a sign-in route renews. None if it is anything but a plain renewal."""
    data = request.body.read(MAX_SIGN_IN_BYTES)
    if request.url.query or request.body.size > len(data) or data.count(b"grant_type") != 1 or b"\\" in data:
        return None
    fields = _object(data) or dict(parse_qsl(data.decode("latin-1")))
    usual = fields.keys() <= {"grant_type", "refresh_token", "client_id", "client_secret", "scope", "expires_in"}
    if usual and fields.get("grant_type") == "refresh_token" and data.count(b"refresh_token") == 2:
        return str(fields.get("refresh_token"))
    return None


@transactional
def remember(reply: bytes, seat: Seat, provider: str) -> None:
    """Take the tokens in a provider's reply as the seat's own."""
    rows, given = SignIn.objects.filter(seat=seat, provider=provider), _object(reply)
    for name, subscription in _TOKENS.items():
        if isinstance(token := given.get(name), str):
            rows.get_or_create(
                seat=seat, provider=provider, digest=_digest(token), defaults={"subscription": subscription}
            )
    rows.filter(id__in=list(rows.order_by("-id").values_list("id", flat=True)[MAX_TOKENS:])).delete()


def _object(data: bytes) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(parsed := orjson.loads(data), dict):
            return parsed
    return {}


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
