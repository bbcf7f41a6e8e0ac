"""Parses and normalises URLs. The text that policy judges and the request that is sent both come from one `Url`."""

import re
import string
from dataclasses import dataclass
from urllib.parse import unquote

import ada_url

from agents.confine.egress.hosts import DEFAULT_PORTS, Host, parse_host
from agents.errors import Invalid, Refused
from agents.policy.touches import Effect, Kind, Touch

MAX_URL_LENGTH = 16_384
# With one of these, a server that shares its address would pass the request to a site that was never judged.
REROUTING_HEADERS = ("x-forwarded-host", "x-original-url", "x-rewrite-url")

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_PERCENT = re.compile("%([0-9A-Fa-f]{2})?")
_SLASHES = re.compile("//+")


@dataclass(frozen=True)
class Url:
    scheme: str
    host: Host  # has no port if that is the scheme's default
    path: str
    query: str  # with its "?"

    def __str__(self) -> str:
        return f"{self.origin}{self.path}{self.query}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"

    @property
    def port(self) -> int:
        return self.host.port or DEFAULT_PORTS[self.scheme]

    @property
    def endpoint(self) -> Host:
        return Host(self.host.name, self.port)

    @property
    def is_secure(self) -> bool:
        """Whether what is sent there stays out of sight on its way."""
        return self.scheme == "https" or self.host.is_loopback

    def touch(self, tool: str, effect: Effect) -> Touch:
        # Many servers take "//a%2Fb?x" for "/a/b", so a rule against the one must also stop the other.
        loose = self.origin + _SLASHES.sub("/", unquote(self.path))
        aliases = (loose + self.query, loose, str(self.host))
        return Touch(
            tool, Kind.URL, str(self), effect, scope=self.host.scope, aliases=aliases, outward=effect is Effect.SEND
        )


def parse_url(text: str, base: Url | None = None) -> Url:
    """Raise `Refused` for anything but an http or https URL without credentials."""
    if len(text) > MAX_URL_LENGTH:
        raise Refused("bad_url", f"The URL is longer than {MAX_URL_LENGTH:,} characters. Use a shorter one.")
    try:
        parts = ada_url.URL(ada_url.join_url(str(base), text) if base else text)
    except ValueError:
        raise Refused("bad_url", "That is not a valid URL. Write it in full, as in https://example.com/page.") from None
    scheme = parts.protocol.removesuffix(":")
    if scheme not in DEFAULT_PORTS:
        raise Refused("bad_scheme", "Only http and https can be used. Start the URL with https:// or http://.")
    if parts.username or parts.password:
        raise Refused(
            "credentials_in_url",
            "A URL may not hold a user name or password. Send them with web.request, in the header "
            "`Authorization: Basic USER:{{secret:NAME}}`.",
        )
    try:
        host = parse_host(parts.host)
    except Invalid as problem:
        raise Refused(problem.code, problem.message) from None
    return Url(scheme, host, _PERCENT.sub(_normal_escape, parts.pathname), _PERCENT.sub(_normal_escape, parts.search))


def _normal_escape(match: re.Match[str]) -> str:
    if not match[1]:
        # Left bare, it could join the characters decoded after it into a new escape: "%%32e" into "%2e".
        return "%25"
    character = chr(int(match[1], 16))
    return character if character in _UNRESERVED else match[0].upper()
