"""The subprocess that compiles or runs one WebAssembly module, for `agents.wasm.runtime`.

Its standard input is a socket, over which it gets a job and sends messages. WASI is given no folder, socket or
environment, so the two `seatwarden` imports are a module's only way out.
"""

import json
import os
import resource
import signal
import struct
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import wasmtime
from wasmtime import Caller, ValType

WASI = "wasi_snapshot_preview1"
MAX_PROCESS_BYTES = 3 * 1024**3
MAX_TABLE_ELEMENTS = 1_000_000
MAX_REQUEST_BYTES = 1024**2
MAX_ERROR_BYTES = 2000
MIB = 1024**2
TICK_NANOSECONDS = 1_000_000

_TYPES = {"i": ValType.i32, "I": ValType.i64}
# WASI's records. A subscription: user data, kind, and a clock's timeout and flags. An event: user data and kind.
_SUBSCRIPTION = struct.Struct("<QB15xQ8xH6x")
_EVENT = struct.Struct("<Q2xB21x")


class Guest:
    def __init__(self, host: Connection, job: dict[str, Any]) -> None:
        self.host, self.job, self.limits = host, job, job["limits"]
        self.output, self.errors, self.reply = bytearray(), bytearray(), b""
        self.calls = 0
        # Go's runtime refuses a clock that reads zero.
        self.now = TICK_NANOSECONDS
        config = wasmtime.Config()
        config.consume_fuel = True
        config.wasm_threads = config.wasm_gc = config.parallel_compilation = False
        self.engine = wasmtime.Engine(config)
        self.store = wasmtime.Store(self.engine)
        self.store.set_fuel(self.limits["fuel"])
        self.store.set_limits(self.limits["memory_mib"] * MIB, MAX_TABLE_ELEMENTS, instances=1, tables=4, memories=1)
        self.linker = wasmtime.Linker(self.engine)
        self.linker.define_wasi()
        self.linker.allow_shadowing = True
        self.define("seatwarden", "call", "ii", self.call)
        self.define("seatwarden", "reply", "i", self.copy_reply)
        if not job["clock"]:
            self.define(WASI, "clock_time_get", "iIi", self.false_time)
            self.define(WASI, "poll_oneoff", "iiii", self.false_sleep)

    def compile(self, source: bytes) -> NoReturn:
        module = wasmtime.Module(self.engine, source)
        self.linker.instantiate_pre(module)
        exports = {export.name: export.type for export in module.exports}
        start, memory = exports.get("_start"), exports.get("memory")
        if not isinstance(start, wasmtime.FuncType) or start.params or not isinstance(memory, wasmtime.MemoryType):
            self.end("it does not export `_start` and `memory`")
        self.host.send_bytes(b'{"compiled": true}')
        self.host.send_bytes(module.serialize())
        os._exit(0)

    def run(self, compiled: bytes) -> NoReturn:
        wasi = wasmtime.WasiConfig()
        wasi.argv = [self.job["name"]]
        wasi.stdout_custom, wasi.stderr_custom = self.write_output, self.write_error
        with tempfile.TemporaryFile() as arguments:
            arguments.write(self.job["input"].encode())
            arguments.seek(0)
            wasi.stdin_file = f"/dev/fd/{arguments.fileno()}"
        self.store.set_wasi(wasi)
        instance = self.linker.instantiate(self.store, wasmtime.Module.deserialize(self.engine, compiled))
        exports: Any = instance.exports(self.store)
        try:
            exports["_start"](self.store)
        except wasmtime.ExitTrap as ending:
            self.end(f"it exited with code {ending.code}" if ending.code else "")
        except wasmtime.Trap as trap:
            if trap.trap_code == wasmtime.TrapCode.OUT_OF_FUEL:
                self.end(f"it used up its {self.limits['fuel']:,} units of fuel")
            # Running out of memory shows only as a trap of the module's own making.
            held = exports["memory"].data_len(self.store) / MIB
            self.end(f"{_cause(trap)}, with {held:.1f} of its {self.limits['memory_mib']} MiB of memory in use")
        self.end("")

    def end(self, fault: str) -> NoReturn:
        texts = {"output": self.output.decode(errors="replace"), "errors": self.errors.decode(errors="replace")}
        self.host.send_bytes(json.dumps({"fault": fault, **texts}).encode())
        os._exit(0)

    def define(self, module: str, name: str, parameters: str, function: Callable[..., int]) -> None:
        kind = wasmtime.FuncType([_TYPES[each]() for each in parameters], [ValType.i32()])
        self.linker.define_func(module, name, kind, function, access_caller=True)

    def memory(self, caller: Caller, start: int, size: int) -> memoryview:
        memory = caller["memory"]
        assert isinstance(memory, wasmtime.Memory)
        if start < 0 or size < 0 or start + size > memory.data_len(caller):
            self.end("it passed the host an address outside its memory")
        return memoryview(memory.get_buffer_ptr(caller, size, start)).cast("B")

    def write_output(self, data: bytes) -> None:
        if len(self.output) + len(data) > self.limits["output_bytes"]:
            # Part of a result could be taken for all of it.
            self.output.clear()
            self.end(f"it printed more than its {self.limits['output_bytes']:,} bytes of output")
        self.output += data

    def write_error(self, data: bytes) -> None:
        self.errors += data
        if len(self.errors) > MAX_ERROR_BYTES:
            # Some languages begin with the cause of a crash, and others end with it.
            self.errors[MAX_ERROR_BYTES // 2 : -MAX_ERROR_BYTES // 2] = b"\n[cut]\n"

    def call(self, caller: Caller, start: int, size: int) -> int:
        self.calls += 1
        if self.calls > self.limits["calls"]:
            self.end(f"it made more calls than its limit of {self.limits['calls']}")
        if size > MAX_REQUEST_BYTES:
            self.end(f"it made a call of more than {MAX_REQUEST_BYTES:,} bytes")
        request = bytes(self.memory(caller, start, size)).decode(errors="replace")
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        self.host.send_bytes(json.dumps({"call": request}).encode())
        self.reply = self.host.recv_bytes()
        signal.setitimer(signal.ITIMER_REAL, left)
        return len(self.reply)

    def copy_reply(self, caller: Caller, start: int) -> int:
        self.memory(caller, start, len(self.reply))[:] = self.reply
        return len(self.reply)

    def false_time(self, caller: Caller, _clock: int, _precision: int, start: int) -> int:
        """Language runtimes read the clock as they start, so it answers, but only counts its own readings."""
        self.now += TICK_NANOSECONDS
        self.memory(caller, start, 8)[:] = (self.now % 2**64).to_bytes(8, "little")
        return 0

    def false_sleep(self, caller: Caller, subscriptions: int, events: int, count: int, written: int) -> int:
        """Every wait ends at once, since a real one could be used to find the time."""
        asked = self.memory(caller, subscriptions, count * _SUBSCRIPTION.size)
        answers = self.memory(caller, events, count * _EVENT.size)
        for index, (user_data, kind, timeout, absolute) in enumerate(_SUBSCRIPTION.iter_unpack(asked)):
            if kind == 0:
                self.now = max(self.now, timeout if absolute else self.now + timeout)
            _EVENT.pack_into(answers, index * _EVENT.size, user_data, kind)
        self.memory(caller, written, 4)[:] = count.to_bytes(4, "little")
        return 0


def _cause(error: Exception) -> str:
    """Wasmtime's message without its backtrace or quoted source."""
    lines = str(error).rpartition("Caused by:")[2].strip().splitlines()
    return " ".join(line.strip() for line in lines[:2])[:300]


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_PROCESS_BYTES, MAX_PROCESS_BYTES))
    host = Connection(0)
    guest, module = Guest(host, json.loads(host.recv_bytes())), host.recv_bytes()
    # With no handler, the alarm ends the process even in native code, and even if the console has gone.
    signal.setitimer(signal.ITIMER_REAL, guest.job["seconds"])
    try:
        guest.run(module) if "input" in guest.job else guest.compile(module)
    except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
        guest.end(_cause(error))


if __name__ == "__main__":
    main()
