"""The ports of the console, its database and its broker, which no seat may reach."""

from django.conf import settings

_listening: set[int] = set()


def add(port: int) -> None:
    """The console's port is known only once it listens, so each process is told before it takes any action."""
    _listening.add(port)


def console() -> int:
    """The port on which the console's own process listens."""
    return next(iter(_listening))


def current() -> tuple[int, ...]:
    return (*settings.BACKEND_PORTS, *_listening)
