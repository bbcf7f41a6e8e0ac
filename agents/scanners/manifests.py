"""Verifies a scanner's signed manifest, which is a JSON file with an OpenSSH signature beside it."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from pydantic import BaseModel, ConfigDict, ValidationError

from agents.core.pinned_hash import Sha256
from agents.errors import Invalid

NAMESPACE = "seatwarden-scanner"
MAX_BYTES = 64 << 10
VERIFY_SECONDS = 10


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    sha256: Sha256
    args: tuple[str, ...] = ()


def public_key(line: str) -> str:
    """A line of a `.pub` file, without its comment."""
    key = " ".join(line.lstrip("\ufeff").split()[:2])
    try:
        load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm):
        message = "signers: give SSH public keys, each as in its .pub file, such as `ssh-ed25519 AAAA…`."
        raise Invalid("bad_signer", message) from None
    return key


def verified(path: str, signers: Sequence[str]) -> tuple[Manifest, str]:
    """The manifest, and the one of these keys that signed it."""
    if not signers:
        raise _bad("no signer is trusted yet. Name one with `seatwarden scanner signers KEY.pub`")
    content, signature = _read(Path(path)), _read(Path(f"{path}.sig"))
    signer = next((key for key in signers if _signs(key, content, signature)), None)
    if not signer:
        raise _bad(f"no trusted signer has signed it as it is. Sign it with `ssh-keygen -Y sign -n {NAMESPACE}`")
    try:
        # Given bytes, `json` also reads a byte order mark and UTF-16.
        return Manifest.model_validate(json.loads(content)), signer
    except ValidationError as error:
        raise Invalid("bad_manifest", Invalid.describe(error.errors(), "manifest")) from None
    except (ValueError, RecursionError) as error:
        raise _bad(f"it is not JSON ({error}). Correct it and sign it again") from None


def _read(file: Path) -> bytes:
    try:
        if file.is_absolute() and file.is_file() and file.stat().st_size <= MAX_BYTES:
            return file.read_bytes()
    except OSError as error:
        raise _bad(f"{file} cannot be read ({error.strerror}). Check its permissions") from None
    raise _bad(f"{file} is not a file of at most {MAX_BYTES >> 10} KiB. Give a full path, with the .sig beside it")


def _signs(key: str, content: bytes, signature: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "allowed").write_text(f"signer {key}\n")
        Path(folder, "signature").write_bytes(signature)
        command = ["ssh-keygen", "-Y", "verify", "-f", "allowed", "-I", "signer", "-n", NAMESPACE, "-s", "signature"]
        try:
            done = subprocess.run(command, input=content, cwd=folder, capture_output=True, timeout=VERIFY_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            raise _bad("ssh-keygen, which verifies it, did not run. Install the system's OpenSSH client") from None
    return done.returncode == 0


def _bad(cause: str) -> Invalid:
    return Invalid("bad_manifest", f"manifest: {cause}.")
