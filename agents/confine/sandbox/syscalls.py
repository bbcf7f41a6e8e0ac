"""The sandbox's seccomp filter.

It blocks what namespaces do not isolate: the kernel's keyrings, and sockets to a virtual machine's host. It also
blocks new user namespaces, which a bubblewrap before 0.8 cannot.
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
    unsharing: tuple[int, int]  # clone, unshare


MACHINES = {
    "x86_64": Calls(0xC000003E, 41, (248, 249, 250), (56, 272)),
    "aarch64": Calls(0xC00000B7, 198, (217, 218, 219), (220, 97)),
}
# It makes sockets without the `socket` call.
IO_URING_SETUP = 425
# A filter cannot read its flags. Programs fall back to `clone`.
CLONE3 = 435
NEW_USER_NAMESPACE = 0x10000000
# The x32 calls, from here up, are the same ones under other numbers.
X32_CALLS = 0x40000000

# Classic BPF, reading the kernel's `struct seccomp_data`.
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16
ALLOW, REFUSE, FORBID = 0x7FFF0000, 0x00050000 | errno.ENOSYS, 0x00050000 | errno.EPERM


@cache
def seccomp_filter(machine: str) -> bytes:
    """Each step is an operation, how many steps to skip if it holds and if not, and its operand."""
    calls = MACHINES[machine]
    refuse = (RETURN, 0, 0, REFUSE)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, calls.architecture), refuse]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32_CALLS), refuse]
    for number in (*calls.keyrings, IO_URING_SETUP, CLONE3):
        steps += [(IF_EQUAL, 0, 1, number), refuse]
    for number in calls.unsharing:
        steps += [(IF_EQUAL, 0, 4, number), (LOAD, 0, 0, FIRST_ARGUMENT), (IF_ANY_BIT, 0, 1, NEW_USER_NAMESPACE)]
        steps += [(RETURN, 0, 0, FORBID), (RETURN, 0, 0, ALLOW)]
    steps += [(IF_EQUAL, 0, 3, calls.socket), (LOAD, 0, 0, FIRST_ARGUMENT), (IF_EQUAL, 0, 1, socket.AF_VSOCK), refuse]
    return b"".join(struct.pack("=HBBI", *step) for step in [*steps, (RETURN, 0, 0, ALLOW)])
