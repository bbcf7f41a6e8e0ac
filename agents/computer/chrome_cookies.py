"""Reads and decrypts the cookies of named sites from a snapshot of Chromium's cookie database.

No other site's value is read. The format is that of Chromium's `sqlite_persistent_cookie_store.cc` and `os_crypt`.
"""

import hashlib
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from agents.errors import Conflict
from agents.tools.base import Json
from vault import browser_keys

# From this version of the database on, the SHA-256 of a cookie's host precedes its value, inside the encryption.
HOST_HASH_VERSION = 24
# Chromium counts microseconds from 1601.
SECONDS_BEFORE_1970 = 11_644_473_600
# Any other number means that the site did not say.
SAME_SITE = {0: "None", 1: "Lax", 2: "Strict"}
BRANDS = ("Chrome", "Chromium")

# A partitioned cookie belongs to a frame inside some other site. The newest of two twins comes last.
_COOKIES = """SELECT host_key, name, value, CAST(encrypted_value AS BLOB) AS encrypted, path, has_expires, expires_utc,
    is_secure, is_httponly, samesite FROM cookies
    WHERE host_key = ? AND top_frame_site_key = '' ORDER BY creation_utc"""


def hosts(database: sqlite3.Connection) -> list[str]:
    """A cookie that is also sent to subdomains has a dot before its host."""
    return [row["host_key"] for row in database.execute("SELECT DISTINCT host_key FROM cookies")]


def read(database: sqlite3.Connection, wanted: Sequence[str]) -> list[Json]:
    """The unexpired cookies of these hosts, as Playwright takes them."""
    newer = "SELECT 1 FROM meta WHERE key = 'version' AND CAST(value AS INTEGER) >= ?"
    hashed = bool(database.execute(newer, [HOST_HASH_VERSION]).fetchone())
    stored_passwords = cache(browser_keys.passwords)
    cookies = {}
    for row in (row for host in wanted for row in database.execute(_COOKIES, [host])):
        expires = row["expires_utc"] / 1e6 - SECONDS_BEFORE_1970 if row["has_expires"] else -1
        if row["has_expires"] and expires <= time.time():
            continue
        cookie = {
            "name": row["name"],
            "value": _decrypted(row, hashed, stored_passwords) if row["encrypted"] else row["value"],
            "domain": row["host_key"],
            "path": row["path"],
            "expires": expires,
            "secure": bool(row["is_secure"]),
            "httpOnly": bool(row["is_httponly"]),
        }
        same_site = {"sameSite": SAME_SITE[row["samesite"]]} if row["samesite"] in SAME_SITE else {}
        cookies[row["host_key"], row["name"], row["path"]] = cookie | same_site
    return list(cookies.values())


def _decrypted(row: sqlite3.Row, hashed: bool, stored_passwords: Callable[[str], list[bytes]]) -> str:
    version, encrypted = row["encrypted"][:3], row["encrypted"][3:]
    prefix = hashlib.sha256(row["host_key"].encode()).digest() if hashed else b""
    for key in _keys(version, stored_passwords):
        decryptor, unpadder = Cipher(algorithms.AES(key), modes.CBC(b" " * 16)).decryptor(), PKCS7(128).unpadder()
        # A wrong key shows in the padding, the hash or the text.
        with suppress(ValueError):
            plain = unpadder.update(decryptor.update(encrypted) + decryptor.finalize()) + unpadder.finalize()
            if plain.startswith(prefix):
                return plain.removeprefix(prefix).decode()
    raise Conflict(
        "cannot_decrypt",
        f"A cookie of {row['host_key'].lstrip('.')} cannot be decrypted, so nothing was copied. Chrome's key must be "
        "in this machine's Secret Service or Keychain. Otherwise take over the seat's browser and sign in there.",
    )


def _keys(version: bytes, stored_passwords: Callable[[str], list[bytes]]) -> Iterator[bytes]:
    """Those that the value may be encrypted with. The keyring is asked only when it is needed."""
    on_macos = sys.platform == "darwin"
    if version == (b"v10" if on_macos else b"v11"):
        for brand in BRANDS:
            yield from (_key(password, 1003 if on_macos else 1) for password in stored_passwords(brand))
    elif version == b"v10":
        # Chromium's fixed password, where it has no keyring.
        yield _key(b"peanuts", 1)
    if not on_macos and version in (b"v10", b"v11"):
        # Chromium itself falls back on this, for what it once encrypted when a keyring gave it no password.
        yield _key(b"", 1)


def _key(password: bytes, iterations: int) -> bytes:
    return hashlib.pbkdf2_hmac("sha1", password, b"saltysalt", iterations, 16)
