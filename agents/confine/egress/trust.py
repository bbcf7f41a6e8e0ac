"""The certificate authorities that the operator trusts, and the TLS handshake that verifies a host against them.

No setting turns verification off.
"""

import os
import re
import socket
import ssl
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path

import certifi

from agents.confine.egress.deadline import Deadline
from agents.confine.egress.hosts import Host
from agents.errors import Failed

SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
# Where an operator has told their own tools of a company's authority.
EXTRA_VARIABLES = (
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
)

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")


def trusted_certificates() -> tuple[bytes, ...]:
    """In PEM. A private key that shares a file with them is left out."""
    return _certificates(os.environ.get("SSL_CERT_FILE"), tuple(filter(None, map(os.environ.get, EXTRA_VARIABLES))))


def private_certificates() -> list[bytes]:
    """Those of them that are in no public list."""
    public = set(_public())
    return [each for each in trusted_certificates() if b"".join(each.split()) not in public]


def client_context() -> ssl.SSLContext:
    return _context(trusted_certificates())


def start_tls(connection: socket.socket, context: ssl.SSLContext, host: Host, deadline: Deadline) -> ssl.SSLSocket:
    """On failure the connection is closed."""
    with ExitStack() as on_error:
        on_error.callback(connection.close)
        try:
            secured = context.wrap_socket(connection, server_hostname=host.name, do_handshake_on_connect=False)
            on_error.callback(secured.close)
            deadline.wait_for(secured, secured.do_handshake)
        except OSError as error:
            cause = error.verify_message if isinstance(error, ssl.SSLCertVerificationError) else "the handshake failed"
            raise Failed(
                "tls_failed",
                f"No secure connection to {host} was made: {cause.rstrip('.')}. Check the URL; for a private "
                "certificate authority, the operator can set SSL_CERT_FILE.",
            ) from error
        on_error.pop_all()
    return secured


@lru_cache(1)
def _certificates(replacement: str | None, extra: tuple[str, ...]) -> tuple[bytes, ...]:
    found = []
    for path in [replacement] if replacement else [certifi.where(), *SYSTEM_BUNDLES, *extra]:
        with suppress(OSError):
            found += _CERTIFICATE.findall(Path(path).read_bytes())
    return tuple({b"".join(each.split()): each for each in found}.values())


@lru_cache(1)
def _public() -> tuple[bytes, ...]:
    return tuple(b"".join(each.split()) for each in _CERTIFICATE.findall(Path(certifi.where()).read_bytes()))


@lru_cache(1)
def _context(certificates: tuple[bytes, ...]) -> ssl.SSLContext:
    with suppress(ssl.SSLError):
        if certificates:
            return ssl.create_default_context(cadata=b"\n".join(certificates).decode())
    source = os.environ.get("SSL_CERT_FILE", "the system's files")
    raise Failed("tls_failed", f"No certificates could be read from {source}. Ask the operator to fix SSL_CERT_FILE.")
