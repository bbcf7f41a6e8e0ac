"""A runner's signing key and TLS certificate, and the record of the console that it is paired with.

They are all stored in the runner's own folder, outside the root that it serves.
"""

import hashlib
import ssl
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agents.runner import signing
from agents.runner.messages import Message
from vault.disk import write_durably

# RFC 5280's date for a certificate that does not expire. A console pins it, and asks no authority.
NO_EXPIRY = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


class PairingState(Message):
    # The console's public key. It is kept after a revocation, so that the acknowledgement can be given again.
    console: str = ""
    epoch: int = 0
    active: bool = False


class Identity:
    def __init__(self, folder: Path) -> None:
        key_file, self._tls_file, self._bond_file = (folder / name for name in ("receipts.key", "tls.pem", "bond.json"))
        if not key_file.exists():
            signing.save_key(key_file, Ed25519PrivateKey.generate())
        if not self._tls_file.exists():
            write_durably(self._tls_file, _self_signed())
        self.key = signing.load_key(key_file)
        self.public = signing.public(self.key)
        certificate = x509.load_pem_x509_certificate(self._tls_file.read_bytes())
        self.certificate = hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()
        self.bond = (
            PairingState.model_validate_json(self._bond_file.read_bytes())
            if self._bond_file.exists()
            else PairingState()
        )

    def advance(self, console: str, active: bool) -> None:
        """Enter the next epoch, in which no earlier capability is good."""
        bond = PairingState(console=console, epoch=self.bond.epoch + 1, active=active)
        write_durably(self._bond_file, bond.model_dump_json().encode())
        self.bond = bond

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        # No session is ever resumed, and a ticket that arrives during the client's first write can stall OpenSSL.
        context.num_tickets = 0
        context.load_cert_chain(self._tls_file)
        return context


def _self_signed() -> list[bytes]:
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=Seatwarden runner")
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
    certificate = builder.not_valid_before(datetime.now(UTC)).not_valid_after(NO_EXPIRY).sign(key, None)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return [private, certificate.public_bytes(pem)]
