"""Runs one command in a bubblewrap sandbox, streams its output and enforces its limits.

When `run` returns, or the console dies, no process of that command is left.
"""

import json
import os
import re
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from agents.confine.sandbox.small_files import read_small
from agents.confine.sandbox.syscalls import seccomp_filter
from agents.confine.sandbox.view import SETTINGS_FILES, SYSTEM_PATH, View, inner_arguments, outer_arguments
from agents.confine.sandbox.watchdog import ExceededLimit, Limits, Watchdog
from agents.errors import Failed

TICK_MILLISECONDS = 50
START_SECONDS = 60
READ_BYTES = 1 << 16
KILLED = 137
MAX_NAME = 64
STARTED = b"\0"

# Takes `Limits.for_ulimit` as its second and third arguments.
SET_LIMITS = """
ulimit -c 0 -f "$3" -u "$2" 2>/dev/null
umask 022
"""
# The sandbox's first process; the kernel ends all others with it. Its first byte parts bubblewrap's complaints from
# the command's output, and fails to be written if the console died before bubblewrap had asked to die with it.
# Its input is opened anew, so that no descriptor leads back to a mount outside.
INIT = (
    SET_LIMITS
    + r"""
exec </dev/null
[ -z "$4" ] || { bridge=$4; exec {bridge}>&-; }
printf '\0' || exit
/bin/bash -c -- "$1" bash
code=$?
for each in /proc/[0-9]*; do
  [ "$each" != /proc/1 ] && mapfile -d '' -n 99 words <"$each/cmdline" || continue
  # A process has no command line in the middle of an exec. Nor has one that has ended, which also has no program.
  [ -n "$words" ] || { [ -e "$each/exe" ] && read -r words <"$each/comm"; } &&
    printf '%s\n' "${words[0]##*/} ${words[*]:1}" >>/tmp/.left-running
done 2>/dev/null
exit $code
"""
)
# In /tmp: where the first process lists those that are still running when the command has ended.
LEFT_RUNNING = ".left-running"
# Tools start these by themselves, only to be quicker next time.
HELPER_DAEMON = re.compile(r"GradleDaemon|GradleWorkerMain|KotlinCompileDaemon|crashpad|--type=|--service=|gpg-agent")


class NotStarted(Failed):
    def __init__(self, complaint: str) -> None:
        super().__init__("no_sandbox", f"The sandbox did not start ({complaint}). Run `seatwarden doctor`.")
        self.complaint = complaint


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int
    excess: ExceededLimit | None = None
    cancelled: bool = False
    # The programs that it left in the background, which ended with it.
    left_running: tuple[str, ...] = ()


def run(
    view: View,
    command: str,
    *,
    seconds: float,
    limits: Limits,
    cancelled: threading.Event,
    output: Callable[[bytes], None],
    bridge: int | None = None,
) -> ProcessResult:
    """`output` is also called with no bytes while the command is silent. May raise `NotStarted`."""
    layers = [each.upper for each in view.overlays] + [
        name for each in view.stores for name in (each.upper, *each.layers)
    ]
    writable = [view.stage / name for name in layers if name]
    watchdog = Watchdog(limits, view.stage, [*writable, *filter(None, (view.home, view.temporary))])
    script = [INIT, "sandbox", command, *limits.for_ulimit(), "" if bridge is None else str(bridge)]
    with Bubblewrap(view, script, bridge=bridge, lent=bridge) as sandbox:
        # Only through its first process can the whole sandbox be ended and waited for, so nothing stops it sooner.
        first = sandbox.start()
        deadline, printed = time.monotonic() + seconds, 0
        for chunk in chain([first], iter(sandbox.read, None)):
            output(chunk)
            printed += len(chunk)
            if cancelled.is_set():
                return ProcessResult(KILLED, cancelled=True)
            if time.monotonic() > deadline:
                return ProcessResult(KILLED, ExceededLimit.TIME)
            if printed > limits.output:
                return ProcessResult(KILLED, ExceededLimit.OUTPUT)
            if excess := watchdog.look(sandbox.init):
                return ProcessResult(KILLED, excess)
        exit_code = sandbox.wait()
    if exit_code == 128 + signal.SIGXFSZ or watchdog.last_look():
        return ProcessResult(exit_code, ExceededLimit.WRITTEN)
    return ProcessResult(exit_code, cancelled=cancelled.is_set(), left_running=_left_running(view))


def _left_running(view: View) -> tuple[str, ...]:
    uppers = (view.stage / store.upper for store in view.stores if store.folder == Path("/tmp"))
    if (written := next(uppers, view.temporary)) is None:
        return ()
    lines = []
    with suppress(OSError):
        written.chmod(0o700)
        if not (record := written / LEFT_RUNNING).is_symlink():
            lines = read_small(record).splitlines()
        record.unlink()
    return tuple(dict.fromkeys(line.partition(" ")[0][:MAX_NAME] for line in lines if not HELPER_DAEMON.search(line)))


class Bubblewrap:
    """The two nested bubblewraps. They die with the thread that started them, so one thread must see this through."""

    def __init__(
        self,
        view: View,
        script: Sequence[str],
        *,
        bridge: int | None = None,
        through: Sequence[str] = (),
        lent: int | None = None,
    ) -> None:
        """`script` is the first process's, with its arguments. `through` runs between the two bubblewraps.

        `lent` is a descriptor that the outer one needs, and that the script must close.
        """
        self.init = 0
        with ExitStack() as passed, ExitStack() as held:
            self._report = held.enter_context(_nameless_file(b""))
            report = ["--info-fd", str(self._report.fileno())]
            arguments, files = command_line(view, script, passed, bridge=bridge, through=through, options=report)
            self._output, writer = os.pipe()
            held.callback(os.close, self._output)
            passed.callback(os.close, writer)
            self._process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=writer,
                stderr=writer,
                env={"PATH": SYSTEM_PATH},
                pass_fds=[self._report.fileno(), *files, *(() if lent is None else (lent,))],
                start_new_session=True,
            )
            self._held = held.pop_all()
        self._poller = select.poll()
        self._poller.register(self._output, select.POLLIN)

    def __enter__(self) -> "Bubblewrap":
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            self.kill()
            self._process.wait()

    def kill(self) -> None:
        if self._process.poll() is None:
            # Bubblewrap outlives the first process, which outlives all others, so a wait for it is for all of them.
            with suppress(ProcessLookupError):
                os.kill(self.init or self._process.pid, signal.SIGKILL)

    def start(self) -> bytes:
        """Wait for the first process, and return what the command has printed already."""
        heard, deadline = b"", time.monotonic() + START_SECONDS
        while STARTED not in heard:
            if time.monotonic() > deadline:
                raise NotStarted("it took too long")
            if (chunk := self.read()) is None:
                raise NotStarted(" ".join(heard.decode(errors="replace").split()) or f"exit code {self.wait()}")
            heard += chunk
        self._report.seek(0)
        self.init = json.load(self._report)["child-pid"]
        return heard.partition(STARTED)[2]

    def read(self) -> bytes | None:
        """What the command printed within one tick, or None once it has ended."""
        if not self._poller.poll(TICK_MILLISECONDS):
            return b""
        return os.read(self._output, READ_BYTES) or None

    def wait(self) -> int:
        return self._process.wait()


def command_line(
    view: View,
    script: Sequence[str],
    passed: ExitStack,
    *,
    bridge: int | None,
    through: Sequence[str] = (),
    options: Sequence[str] = (),
) -> tuple[list[str], list[int]]:
    """The command that starts a sandbox, and the descriptors that it reads, which `passed` closes.

    `options` are more for the inner bubblewrap. They go by a file, since any user can read a process's arguments.
    """

    def descriptor(content: bytes) -> int:
        return passed.enter_context(_nameless_file(content)).fileno()

    files = {path: passed.enter_context(file).fileno() for path, file in _files(view)}
    seccomp = descriptor(seccomp_filter(os.uname().machine))
    unlisted = descriptor(b"".join(os.fsencode(each) + b"\0" for each in ("--seccomp", str(seccomp), *options)))
    arguments = [*outer_arguments(view, bridge), *through, *inner_arguments(view, files), "--args", str(unlisted)]
    return [*arguments, "/bin/bash", "-c", *script], [seccomp, unlisted, *files.values()]


def _files(view: View) -> Iterator[tuple[str, IO[bytes]]]:
    for path in SETTINGS_FILES:
        if os.access(path, os.R_OK):
            yield path, _nameless_file(Path(path).read_bytes())
    for path, text in view.files.items():
        yield path, _nameless_file(os.fsencode(text))


def _nameless_file(content: bytes) -> IO[bytes]:
    # Not `os.memfd_create`, which a Python that was built for old C libraries lacks. Conda's is one.
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file
