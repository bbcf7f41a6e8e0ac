"""Reads and validates the PostgreSQL and Redis URLs in the environment.

A URL may hold a password, so it is never shown.
"""

import os
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from agents import extras
from agents.errors import Invalid, Problem

CONNECT_SECONDS = 5
# Whatever the server's defaults: a commit is on disk, and each statement sees the commits before it. Nobody waits for
# their turn for ever, and a process that hangs in a transaction loses its own.
SESSION = (
    r"-c synchronous_commit=on -c default_transaction_isolation=read\ committed -c timezone=UTC -c jit=off "
    "-c lock_timeout=20s -c idle_in_transaction_session_timeout=60s"
)


@dataclass(frozen=True)
class Server:
    name: str
    variable: str
    schemes: tuple[str, ...]
    default_port: int
    example: str

    def url(self) -> str:
        """Empty if none is named."""
        url = os.environ.get(self.variable, "").strip()
        if url and not self._is_sound(url):
            raise Invalid(
                "bad_url",
                f"{self.variable} is not a {self.name} URL. Write it like {self.example}, "
                "with any @ : / ? # or % in the password percent-encoded.",
            )
        return url

    def port(self) -> int:
        parts = urlsplit(self.url())
        return int(dict(parse_qsl(parts.query)).get("port") or parts.port or self.default_port)

    def address(self) -> str:
        """Where it is, fit to be shown."""
        parts = urlsplit(self.url())
        host = dict(parse_qsl(parts.query)).get("host") or parts.hostname or "localhost"
        return f"{host}:{self.port()}{parts.path}"

    def unreachable(self, error: Exception) -> Problem:
        cause = str(error).partition("\n")[0].rpartition("failed: ")[2].rstrip(". ")
        if password := urlsplit(self.url()).password:
            cause = cause.replace(unquote(password), "***")
        advice = f"Check that it runs, and {self.variable}."
        return Problem(
            "unreachable", f"Cannot use {self.name} at {self.address()}: {' '.join(cause.split())}. {advice}"
        )

    def _is_sound(self, url: str) -> bool:
        try:
            parts = urlsplit(url)
            int(dict(parse_qsl(parts.query)).get("port") or parts.port or 0)
        except ValueError:
            return False
        # An @ after the host shows that a password was cut short, and that its start would be taken for the address.
        whole = "@" not in parts.path + parts.query and "#" not in url and url.isprintable()
        return whole and url.startswith(tuple(f"{scheme}://" for scheme in self.schemes))


DATABASE = Server(
    "PostgreSQL", "SEATWARDEN_DATABASE_URL", ("postgresql", "postgres"), 5432, "postgresql://USER:PASSWORD@HOST/NAME"
)
REDIS = Server("Redis", "SEATWARDEN_REDIS_URL", ("redis", "rediss"), 6379, "redis://:PASSWORD@HOST:6379/0")


def ports() -> list[int]:
    return [server.port() for server in (DATABASE, REDIS) if server.url()]


def postgresql_settings(url: str) -> dict[str, object]:
    """Django's settings for it. The URL's query holds libpq's options, such as sslmode."""
    extras.POSTGRES.require()
    parts = urlsplit(url)
    name = unquote(parts.path.removeprefix("/"))
    if not 0 < len(name) < 64:
        raise Invalid("bad_url", f"{DATABASE.variable} names no database. Write it like {DATABASE.example}.")
    options = {"connect_timeout": str(CONNECT_SECONDS), "application_name": "seatwarden"} | dict(parse_qsl(parts.query))
    return {
        "ENGINE": "audit.engines.backend",
        "NAME": name,
        "USER": unquote(parts.username or ""),
        "PASSWORD": unquote(parts.password or ""),
        "HOST": unquote(parts.hostname or ""),
        "PORT": parts.port or "",
        "DISABLE_SERVER_SIDE_CURSORS": True,
        "OPTIONS": options | {"options": f"{options.get('options', '')} {SESSION}"},
    }
