"""Builds the files and variables with which a sandbox's programs use the egress proxy.

They hold certificates, placeholders and the addresses of mirrors, and never a key or a secret's value.
"""

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, pkcs12

from agents.confine.egress import trust
from agents.confine.egress.authority import authority
from agents.confine.sandbox.bridge import JAVA_OPTIONS, with_proxy
from agents.confine.sandbox.git_remotes import forge_variables
from agents.confine.sandbox.mirrors import Mirrors
from vault.placeholders import placeholder

BUNDLE = "/etc/seatwarden/authorities.pem"
JAVA_STORE = "/etc/seatwarden/authorities.p12"
# Go, gh, uv, Ruby and Python's own library read the first.
TRUST_VARIABLES = (
    "SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "HEX_CACERTS_PATH",
    # A `cafile` in an npmrc would otherwise replace all that Node trusts.
    "NPM_CONFIG_CAFILE",
    *trust.EXTRA_VARIABLES,
)


def network_files(mirrors: Mirrors) -> dict[str, str]:
    """By path, for `View.files`."""
    return _trust_files(trust.trusted_certificates()) | mirrors.files


def network_variables(
    environment: Mapping[str, str],
    secrets: Mapping[str, tuple[str, ...]],
    mirrors: Mirrors,
    workspace: Path,
    exempt: str = "",
) -> dict[str, str]:
    """The environment of a command that has a network. `secrets` has the hosts of each that the seat may use."""
    placeholders = {name: placeholder(name) for name in secrets}
    variables = with_proxy({**placeholders, **mirrors.variables, **environment}, exempt=exempt)
    variables[JAVA_OPTIONS] += f" -Djavax.net.ssl.trustStore={JAVA_STORE} -Djavax.net.ssl.trustStoreType=PKCS12"
    return variables | forge_variables(secrets, workspace, variables) | dict.fromkeys(TRUST_VARIABLES, BUNDLE)


@lru_cache(1)
def _trust_files(trusted: tuple[bytes, ...]) -> dict[str, str]:
    """The operator's authorities are there too, because a tunnel shows the host's own certificate."""
    certificates = [authority().certificate.public_bytes(Encoding.PEM).strip(), *trusted]
    entries = []
    # Some long-trusted roots break rules that are newer than they are.
    with warnings.catch_warnings(action="ignore"):
        for number, pem in enumerate(certificates):
            with suppress(ValueError):
                entries.append(pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(pem), b"%d" % number))
    store = pkcs12.serialize_java_truststore(entries, NoEncryption())
    return {BUNDLE: b"\n".join([*certificates, b""]).decode(), JAVA_STORE: os.fsdecode(store)}
