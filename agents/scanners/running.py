"""Runs a scanner on one command, in a sandbox with no network and no workspace.

What runs is a private copy whose hash has been checked, so the program cannot be swapped between the check and the run.
"""

import hashlib
import os
import shlex
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from agents.confine.sandbox import process
from agents.confine.sandbox.availability import obstacle
from agents.confine.sandbox.view import HOME, SYSTEM_PATH, Mount, View
from agents.confine.sandbox.watchdog import GIB, ExceededLimit, Limits
from agents.confine.stopping import NEVER_STOPPED
from agents.errors import Failed
from agents.scanners.scanner import Scanner

MAX_SECONDS = 10
MAX_PROGRAM_BYTES = 256 << 20
MAX_COMPLAINT_BYTES = 2000
LIMITS = Limits(memory=GIB, processes=64, output=1 << 20)
FOUND_SOMETHING = 1
RETRY_SECONDS = 60

_PROGRAM = Path("/run/scanner/program")
_INPUT = "/run/scanner/input"
# The sandbox has one stream, so standard error follows a NUL. A crash that exits with 1 must not pass for findings.
_SCRIPT = f"""{{}} <{_INPUT} 2>/tmp/errors; code=$?
printf '\\0'; tr -d '\\0' </tmp/errors | head -c {MAX_COMPLAINT_BYTES}; exit $code"""
_TIMED_OUT = "scanner_timed_out"

# For each scanner, the last command on which it ran out of time, and when. It stays here until it answers again.
_hung: dict[Scanner, tuple[str, float]] = {}
_retrying = threading.Lock()


def findings(scanner: Scanner, command: str, signers: Sequence[str], hidden: tuple[Path, ...] = ()) -> str:
    """Empty if it found nothing. `Failed` has a message that completes "The scanner ..."."""
    require_trusted(scanner, signers)
    private = (settings.HOME, Path.home(), *hidden)
    if not (hung := _hung.get(scanner)):
        return _watched(scanner, command, private)
    # Each wait holds one of the gate's few threads, so only one is risked, and not on the same command again.
    if command == hung[0] and time.monotonic() < hung[1] + RETRY_SECONDS:
        raise Failed(_TIMED_OUT, ExceededLimit.TIME.value)
    if not _retrying.acquire(blocking=False):
        raise Failed(_TIMED_OUT, "ran out of time on an earlier command, and has not answered since")
    try:
        return _watched(scanner, command, private)
    finally:
        _retrying.release()


def _watched(scanner: Scanner, command: str, private: tuple[Path, ...]) -> str:
    try:
        found = _run(scanner, command, private)
    except Failed as failure:
        if failure.code == _TIMED_OUT:
            _hung[scanner] = (command, time.monotonic())
        raise
    _hung.pop(scanner, None)
    return found


def require_trusted(scanner: Scanner, signers: Sequence[str]) -> None:
    if signers and scanner.signer not in signers:
        raise Failed("scanner_unsigned", "has no manifest from a trusted signer")
    _require_pinned(scanner, sha256_of(scanner.program))


def sha256_of(program: str) -> str:
    try:
        found = os.stat(program)
        if not stat.S_ISREG(found.st_mode) or found.st_size > MAX_PROGRAM_BYTES:
            raise Failed("bad_program", f"is not a file of at most {MAX_PROGRAM_BYTES >> 20} MiB")
        return _remembered_hash(program, found.st_ino, found.st_size, found.st_ctime_ns)
    except OSError as error:
        raise Failed("bad_program", f"cannot be read ({error.strerror})") from error


@lru_cache(maxsize=64)
def _remembered_hash(program: str, *_stamp: int) -> str:
    return _hash(Path(program))


def _hash(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _require_pinned(scanner: Scanner, sha256: str) -> None:
    if sha256 != scanner.sha256:
        raise Failed("scanner_changed", "has changed since it was pinned")


# The gate evaluates a command several times: on request, for its card, and in the worker. Failures are not kept.
@lru_cache(maxsize=128)
def _run(scanner: Scanner, command: str, private: tuple[Path, ...]) -> str:
    if found := obstacle(settings.HOME):
        raise Failed("no_sandbox", f"has no sandbox to run in ({found.reason.removesuffix('.')})")
    printed = bytearray()
    script = _SCRIPT.format(shlex.join((str(_PROGRAM), *scanner.args)))
    try:
        with tempfile.TemporaryDirectory(prefix="scan-", dir=settings.HOME) as stage:
            copy = shutil.copyfile(scanner.program, Path(stage, "program").resolve())
            copy.chmod(0o500)
            _require_pinned(scanner, _hash(copy))
            variables = {"PATH": SYSTEM_PATH, "HOME": HOME, "LANG": "C.UTF-8"}
            files, mounts = {_INPUT: f"{command}\n"}, (Mount(_PROGRAM, copy),)
            view = View(copy.parent, (), variables, files, private=private, mounts=mounts)
            ending = process.run(
                view, script, seconds=MAX_SECONDS, limits=LIMITS, cancelled=NEVER_STOPPED, output=printed.extend
            )
    except process.NotStarted as failure:
        raise Failed("no_sandbox", f"has no sandbox to run in ({failure.complaint})") from failure
    except OSError as error:
        raise Failed("scanner_failed", f"could not be started ({error.strerror})") from error
    if ending.excess:
        raise Failed(_TIMED_OUT if ending.excess is ExceededLimit.TIME else "scanner_failed", ending.excess.value)
    output, _, errors = (part.strip() for part in printed.decode(errors="replace").rpartition("\0"))
    if ending.exit_code == 0 or (ending.exit_code == FOUND_SOMETHING and output):
        return output if ending.exit_code else ""
    said = " ".join(errors.split())
    raise Failed("scanner_failed", f"failed with exit code {ending.exit_code}" + (f" ({said})" if said else ""))
