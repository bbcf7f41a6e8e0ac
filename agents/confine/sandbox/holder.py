"""The program that holds a lasting sandbox's namespaces and starts commands in them. It imports only Python's library.

It runs in the outer bubblewrap, where no sandboxed process can see or signal it. A command enters the sandbox's process
namespace only after it has lost every capability and taken on the seccomp filter. The holder ends when the console
closes its socket.

Each request is one byte with descriptors, of which the first is the socket for the reply. Replies are lines of JSON.
"""

import ctypes
import json
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

SPAWN, SOCKET4, SOCKET6, FOLDER = b"s", b"4", b"6", b"f"
CONTROL = 3
MAX_SETUP_BYTES = 1 << 16
# The reply's socket, and a command's output, errors and input.
MAX_DESCRIPTORS = 4
# The user namespace comes last, since entering it gives up the right to enter the others.
NAMESPACES = ("cgroup", "ipc", "uts", "pid", "mnt", "user")
NOT_STARTED = 126

# From the kernel's prctl.h, seccomp.h and capability.h.
SET_DUMPABLE, SET_SECCOMP, CAPBSET_DROP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 4, 22, 24, 36, 38
SECCOMP_FILTER = 2
BPF_STEP_BYTES = 8
CAPABILITY_VERSION = 0x20080522
CAPABILITY_SETS_BYTES = 24


class Holder:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._prctl(SET_DUMPABLE, 0)
        setup = json.loads(control.recv(MAX_SETUP_BYTES))
        self._filter = bytes.fromhex(setup["seccomp"])
        self._mount_point = setup["mount_point"]
        # Opened before any command runs, so that no later process can be taken for the sandbox's first one.
        spaces = {name: f"/proc/{setup['init']}/ns/{name}" for name in NAMESPACES}
        self._namespaces = [
            os.open(path, os.O_RDONLY)
            for name, path in spaces.items()
            if os.path.exists(own := f"/proc/self/ns/{name}") and not os.path.samefile(path, own)
        ]
        self._folder = os.open(self._mount_point, os.O_PATH | os.O_DIRECTORY)
        with open("/proc/sys/kernel/cap_last_cap") as last:
            self._capabilities = range(int(last.read()) + 1)

    def serve(self) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        self._control.send(b"{}")
        while True:
            kind, descriptors, _, _ = socket.recv_fds(self._control, 1, MAX_DESCRIPTORS)
            if not kind:
                return
            with socket.socket(fileno=descriptors[0]) as reply, suppress(OSError):
                self._answer(kind, reply, descriptors[1:])
            for descriptor in descriptors[1:]:
                os.close(descriptor)

    def _answer(self, kind: bytes, reply: socket.socket, output: Sequence[int]) -> None:
        if kind == SPAWN:
            _fork(lambda: self._supervise(reply, output), reply)
        elif kind == FOLDER:
            _tell(reply, {}, self._folder)
        else:
            with socket.socket(socket.AF_INET if kind == SOCKET4 else socket.AF_INET6) as made:
                _tell(reply, {}, made.fileno())

    def _supervise(self, reply: socket.socket, output: Sequence[int]) -> None:
        """Runs in a child that stays outside the sandbox's process namespace, and reports the command's exit code."""
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._control.close()
        os.close(self._folder)
        with reply.makefile("rb") as requests:
            request = json.loads(requests.readline())
        self._confine()
        os.chdir(request["folder"])
        master, streams = None, list(output)
        if not streams:
            master, *streams = os.openpty()
        child = _fork(lambda: self._become(request, reply, streams, master), reply)
        for descriptor in streams if master is None else (*streams, master):
            os.close(descriptor)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        _tell(reply, {"exit_code": code if code >= 0 else 128 - code})

    def _confine(self) -> None:
        for namespace in self._namespaces:
            _check(self._libc.setns(namespace, 0))
            os.close(namespace)
        for capability in self._capabilities:
            self._prctl(CAPBSET_DROP, capability)
        header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0))
        _check(self._libc.capset(header, ctypes.create_string_buffer(CAPABILITY_SETS_BYTES)))
        # Until it has started its program, the child is a copy of this process that nobody may look into.
        self._prctl(SET_DUMPABLE, 0)
        self._prctl(SET_NO_NEW_PRIVS, 1)
        steps = ctypes.create_string_buffer(self._filter)
        program = struct.pack("HP", len(self._filter) // BPF_STEP_BYTES, ctypes.addressof(steps))
        described = ctypes.create_string_buffer(program)
        self._prctl(SET_SECCOMP, SECCOMP_FILTER, ctypes.addressof(described))

    def _become(
        self, request: dict[str, Any], reply: socket.socket, streams: Sequence[int], master: int | None
    ) -> None:
        if master is None:
            os.setsid()
            output, errors, given = streams if streams[1:] else (*streams, *streams, os.open("/dev/null", os.O_RDONLY))
            for number, stream in enumerate((given, output, errors)):
                os.dup2(stream, number)
            for stream in streams:
                os.close(stream)
        else:
            os.login_tty(streams[0])
        # Orphans then stay below the command, so that stopping it finds all of them.
        self._prctl(SET_CHILD_SUBREAPER, 1)
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        _tell(reply, {"pid": os.getpid()}, master)
        reply.set_inheritable(False)
        os.execve(request["arguments"][0], request["arguments"], request["environment"])

    def _prctl(self, option: int, *values: int) -> None:
        _check(self._libc.prctl(option, *(ctypes.c_ulong(value) for value in (*values, 0, 0, 0)[:4])))


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _fork(work: Callable[[], None], reply: socket.socket) -> int:
    if child := os.fork():
        return child
    try:
        work()
    except OSError as error:
        _tell(reply, {"error": error.strerror})
    finally:
        os._exit(NOT_STARTED)


def _tell(reply: socket.socket, message: dict[str, Any], descriptor: int | None = None) -> None:
    socket.send_fds(reply, [json.dumps(message).encode() + b"\n"], [] if descriptor is None else [descriptor])


if __name__ == "__main__":
    # The descriptors that were meant for bubblewrap must not reach a command.
    os.dup2(int(sys.argv[1]), CONTROL)
    for name in os.listdir("/proc/self/fd"):
        if int(name) > CONTROL:
            with suppress(OSError):
                os.close(int(name))
    Holder(socket.socket(fileno=CONTROL)).serve()
