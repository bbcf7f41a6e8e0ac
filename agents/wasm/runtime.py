"""Compiles and runs WebAssembly modules, each time in a fresh subprocess that holds no secret and can be killed."""

import hashlib
import signal
import socket
import subprocess
import sys
import threading
import zlib
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import orjson

from agents import extras
from agents.confine.egress.deadline import STEP_SECONDS
from agents.errors import Failed, Invalid
from agents.tools.base import Json
from agents.wasm.manifest import Manifest
from vault.secretfiles import text_of

MAX_MODULE_BYTES = 16 * 1024**2
MAX_COMPILE_SECONDS = 50
MAX_MESSAGE_BYTES = 256 * 1024**2
MAX_COMPILED_KEPT = 8
GZIP_MAGIC = b"\x1f\x8b"
WASM_MAGIC = b"\0asm"
STOPPED = "The operator stopped the module. Any calls that it had made are actions of their own, and stand."

# -P keeps this folder's modules from shadowing installed ones.
_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("guest.py")))

# By hash. Machine code stays in memory, since on disk it could be changed without changing the module.
_compiled: dict[str, bytes] = {}
_keeping = threading.Lock()


def unpacked(data: bytes, sha256: str) -> bytes:
    """The module's bytes, which may be compressed with gzip. Raises `Invalid` unless they have the hash."""
    if data.startswith(GZIP_MAGIC):
        try:
            data = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data, MAX_MODULE_BYTES + 1)
        except zlib.error:
            raise Invalid("bad_module", "module: its gzip data is damaged. Compress it again.") from None
    if len(data) > MAX_MODULE_BYTES:
        raise Invalid("bad_module", f"module: it is over {MAX_MODULE_BYTES // 1024**2} MiB. Build a smaller one.")
    if (found := hashlib.sha256(data).hexdigest()) != sha256:
        advice = "If you trust this file, put its hash in the manifest."
        raise Invalid("wrong_hash", f"module: its SHA-256 is {found}, not the one that the manifest pins. {advice}")
    return data


def compiled(manifest: Manifest, source: bytes, stopped: threading.Event) -> bytes:
    """Machine code for what `unpacked` returned. None of the module is run."""
    if code := _compiled.get(manifest.sha256):
        return code
    if not source.startswith(WASM_MAGIC):
        source = text_of(source).removeprefix("\ufeff").encode() or source
    ending = _converse(_job(manifest) | {"seconds": MAX_COMPILE_SECONDS}, source, stopped, lambda _: {})
    if "code" not in ending:
        advice = "Build it as a WASI preview 1 command, such as for the target wasm32-wasip1."
        raise Invalid("bad_module", f"module: it cannot be used: {ending['fault']}. {advice}")
    with _keeping:
        _compiled[manifest.sha256] = ending["code"]
        if len(_compiled) > MAX_COMPILED_KEPT:
            del _compiled[next(iter(_compiled))]
    return bytes(ending["code"])


def run(manifest: Manifest, code: bytes, args: Json, stopped: threading.Event, answer: Callable[[str], Json]) -> Json:
    """Its `output`, `errors`, and the `fault` that ended it, if any. `answer` is given each call that it makes."""
    job = _job(manifest) | {"seconds": manifest.limits.seconds, "input": orjson.dumps(args).decode()}
    return _converse(job, code, stopped, answer)


def _job(manifest: Manifest) -> Json:
    return manifest.model_dump(include={"name", "clock", "limits"})


def _converse(job: Json, module: bytes, stopped: threading.Event, answer: Callable[[str], Json]) -> Json:
    extras.WASM.require()
    ours, theirs = socket.socketpair()
    with Connection(ours.detach()) as guest:
        with theirs:
            link, quiet = theirs.fileno(), subprocess.DEVNULL
            child = subprocess.Popen(_COMMAND, stdin=link, stdout=quiet, stderr=quiet, env={}, start_new_session=True)
        try:
            guest.send_bytes(orjson.dumps(job))
            guest.send_bytes(module)
            while "call" in (message := orjson.loads(_receive(guest, stopped))):
                guest.send_bytes(orjson.dumps(answer(message["call"])))
            return {"code": _receive(guest, stopped)} if "compiled" in message else dict(message)
        except (EOFError, ConnectionError):
            late = child.wait() == -signal.SIGALRM
            fault = f"it took more than its {job['seconds']} s" if late else f"its process died ({child.returncode})"
            return {"fault": fault, "output": "", "errors": ""}
        finally:
            child.kill()
            child.wait()


def _receive(guest: Connection, stopped: threading.Event) -> bytes:
    while not stopped.is_set():
        if guest.poll(STEP_SECONDS):
            return guest.recv_bytes(MAX_MESSAGE_BYTES)
    raise Failed("cancelled", STOPPED)
