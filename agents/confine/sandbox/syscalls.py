"""The sandbox's seccomp filter.

It blocks what namespaces do not isolate: the kernel's keyrings, and sockets to a virtual machine's host.
"""

import errno
import socket
import struct
from functools import cache
from typing import NamedTuple


class Calls(NamedTuple):
    architecture: int
    socket: int
    keyrings: tuple[int, ...]  # add_key, request_key, keyctl


MACHINES = {
    "x86_64": Calls(0xC000003E, 41, (248, 249, 250)),
    "aarch64": Calls(0xC00000B7, 198, (217, 218, 219)),
}
# It makes sockets without the `socket` call.
IO_URING_SETUP = 425
# The x32 calls, from here up, are the same ones under other numbers.
X32_CALLS = 0x40000000

# Classic BPF, reading the kernel's `struct seccomp_data`.
LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16
ALLOW, REFUSE = 0x7FFF0000, 0x00050000 | errno.ENOSYS


@cache
def seccomp_filter(machine: str) -> bytes:
    """Each step is an operation, how many steps to skip if it holds and if not, and its operand."""
    calls = MACHINES[machine]
    refuse = (RETURN, 0, 0, REFUSE)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, calls.architecture), refuse]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32_CALLS), refuse]
    for number in (*calls.keyrings, IO_URING_SETUP):
        steps += [(IF_EQUAL, 0, 1, number), refuse]
    steps += [(IF_EQUAL, 0, 3, calls.socket), (LOAD, 0, 0, FIRST_ARGUMENT), (IF_EQUAL, 0, 1, socket.AF_VSOCK), refuse]
    return b"".join(struct.pack("=HBBI", *step) for step in [*steps, (RETURN, 0, 0, ALLOW)])
