"""The Redis client and channel layer that a console and its workers share.

Redis is trusted with ids and nothing else. Notifications are encrypted with a key in the data folder, and each
console's keys and channels have their own prefix.
"""

import functools
import hmac
import os
import secrets

import redis
from channels_redis.pubsub import RedisPubSubChannelLayer
from django.conf import settings
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from agents.queue import leases
from console.local import backends
from vault import cipher
from vault.disk import write_durably

KEY = "redis.key"
TIMEOUT_SECONDS = 3
RETRY_SECONDS = 0.25
_TIMEOUTS = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}


def prepare() -> None:
    """The console's first step, before any thread or worker asks for the key."""
    check()
    if not (path := leases.folder() / KEY).exists():
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_durably(path, secrets.token_hex(cipher.KEY_BYTES).encode())


@functools.cache
def key() -> bytes:
    return bytes.fromhex((leases.folder() / KEY).read_text())


@functools.cache
def prefix() -> str:
    """The path counts too, since a copy of the data folder has the same key."""
    return f"seatwarden:{hmac.digest(key(), os.fsencode(settings.HOME), 'sha256').hex()[:16]}:"


def new_pool() -> redis.ConnectionPool:
    return redis.ConnectionPool.from_url(settings.REDIS_URL, **_TIMEOUTS)


@functools.cache
def client() -> redis.Redis:
    return redis.Redis(connection_pool=new_pool())


def check() -> None:
    try:
        client().ping()
    except (redis.RedisError, TypeError, ValueError) as error:
        # The last two come from an option in the URL that Redis's client does not know.
        raise backends.REDIS.unreachable(error) from None


class ChannelLayer(RedisPubSubChannelLayer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(
            # A connection that lay idle over a restart of Redis is found dead only by its next use.
            hosts=[{"address": settings.REDIS_URL, "retry": Retry(NoBackoff(), 1), **_TIMEOUTS}],
            prefix=prefix(),
            symmetric_encryption_keys=[key().hex()],
            serializer_format="json",
        )
