"""Reads and writes git's smart HTTP messages for a push: the request, the remote's list of refs, and the report.

A request that a server could read differently from us is refused. Reading takes bounded time and memory.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Protocol
from urllib.parse import unquote

from agents.errors import Refused

MAX_REFS = 1000
MAX_OPTIONS = 100
MAX_HEADER_BYTES = 1 << 20
MAX_PACKET_BYTES = 65520
# A band takes packets of this size whichever of its two capabilities was asked for.
MAX_BAND_BYTES = 995
BRANCHES = "refs/heads/"
RECEIVE, UPLOAD = "git-receive-pack", "git-upload-pack"
FLUSH = b"0000"

_LENGTH = re.compile(rb"[0-9a-fA-F]{4}")
_ID = "[0-9a-f]{40}|[0-9a-f]{64}"
_COMMAND = re.compile(rf"({_ID}) ({_ID}) (refs/.{{1,1000}})")
_SHALLOW = re.compile(rf"shallow ({_ID})")
# As in git-check-ref-format.
_BAD_IN_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$")
_USUAL_DEFAULTS = tuple(BRANCHES + name for name in ("main", "master", "trunk"))


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Malformed(Refused):
    def __init__(self, cause: str) -> None:
        super().__init__("bad_push", f"The push is not valid: {cause}. Nothing was sent. Push again with git.")


@dataclass(frozen=True)
class Command:
    """One ref's update. `old` is empty for a new ref, and `new` for a deletion."""

    ref: str
    old: str
    new: str


@dataclass(frozen=True)
class Header:
    """All that comes before the pack. It has no commands if git only probes whether it is signed in."""

    commands: tuple[Command, ...] = ()
    capabilities: frozenset[str] = frozenset()
    options: tuple[str, ...] = ()
    # The commits at which the client's history is cut off.
    shallow: tuple[str, ...] = ()

    @property
    def object_format(self) -> str:
        return "sha256" if "object-format=sha256" in self.capabilities else "sha1"

    @property
    def has_bands(self) -> bool:
        return not self.capabilities.isdisjoint(("side-band", "side-band-64k"))

    @property
    def wants_report(self) -> bool:
        return not self.capabilities.isdisjoint(("report-status", "report-status-v2"))


@dataclass(frozen=True)
class Remote:
    """What a remote says of itself."""

    # The ref that its HEAD names, which is empty if that does not exist yet.
    head: str
    has_refs: bool

    def is_default(self, ref: str) -> bool:
        if self.head:
            # On some servers' file systems, another letter case is the same branch.
            return ref.casefold() == self.head.casefold()
        # A forge makes the first branch that it gets the default one.
        return ref in _USUAL_DEFAULTS if self.has_refs else ref.startswith(BRANCHES)


def may_be_push(path: str, content_type: str) -> bool:
    """Whether some server could take a request with a body for a push."""
    last = unquote(unquote(path)).rstrip("/").rpartition("/")[2]
    return RECEIVE in last.lower() or RECEIVE in content_type.lower()


def read_header(body: Readable) -> Header:
    """Leaves `body` at the start of the pack."""
    lines = list(_lines(body))
    shallow = tuple(found[1] for found in map(_SHALLOW.fullmatch, lines) if found)
    lines = [line for line in lines if not _SHALLOW.fullmatch(line)]
    if not lines:
        return Header()
    lines[0], _, offered = lines[0].partition("\0")
    if lines[0] == "push-cert":
        raise Refused("bad_push", "A signed push cannot be shown on a card. Push with --no-signed.")
    if len(lines) > MAX_REFS:
        raise Refused("push_too_large", f"The push has more than {MAX_REFS:,} refs. Push fewer at a time.")
    capabilities = frozenset(offered.split())
    # Git finds a capability by its name alone, and also takes it with a value.
    if any(name.startswith("push-options=") for name in capabilities) or not offered.isprintable():
        raise Malformed("its capabilities cannot be read")
    digits = 64 if Header(capabilities=capabilities).object_format == "sha256" else 40
    commands = tuple(_command(line, digits) for line in lines)
    if len({command.ref for command in commands}) < len(commands):
        raise Malformed("it names a ref twice")
    options = tuple(_lines(body)) if "push-options" in capabilities else ()
    if len(options) > MAX_OPTIONS:
        raise Malformed(f"it has more than {MAX_OPTIONS} push options")
    return Header(commands, capabilities, options, shallow)


def read_remote(advertisement: bytes) -> Remote | None:
    """From the start of the reply to `info/refs?service=git-upload-pack`. None if that is something else."""
    body = BytesIO(advertisement)
    with suppress(Malformed):
        if list(_lines(body)) == ["# service=git-upload-pack"]:
            first, _, offered = next(_lines(body), "").partition("\0")
            if not first.startswith("version "):
                named = re.search(r"(?:^| )symref=HEAD:(\S+)", offered)
                # An old server has a HEAD, and does not say what it names.
                if named or not first.endswith(" HEAD"):
                    return Remote(named[1] if named else "", bool(first.partition(" ")[0].strip("0")))
    return None


def fetch_request(header: Header, commits: Iterable[str]) -> bytes:
    """Asks `git-upload-pack` for these commits with their files, and without their history."""
    first, *others = (f"want {name}" for name in commits)
    capabilities = " no-progress ofs-delta" + " object-format=sha256" * (header.object_format == "sha256")
    wants = _packets(f"{line}\n".encode() for line in (first + capabilities, *others, "deepen 1"))
    return wants + b"0009done\n"


def skip_to_pack(reply: Readable) -> None:
    """Read what comes before the pack in the reply to `fetch_request`."""
    list(_lines(reply))
    next(_lines(reply), "")


def rejection(header: Header, reason: str) -> bytes:
    """The report with which a server turns down every ref. Git prints the reason beside each."""
    said = " ".join(reason.split())[:2000]
    lines = ["unpack ok", *(f"ng {command.ref} {said}" for command in header.commands)]
    report = _packets(f"{line}\n".encode(errors="replace") for line in lines)
    if not header.has_bands:
        return report
    return _packets(b"\1" + report[at : at + MAX_BAND_BYTES] for at in range(0, len(report), MAX_BAND_BYTES))


def read_report(header: Header, reply: bytes) -> dict[str, str] | None:
    """Each ref's reason for being rejected, which is empty if it was taken. None unless the reply says so of all."""
    if header.has_bands:
        reply = b"".join(packet[1:] for packet in _whole_packets(reply) if packet[:1] == b"\1")
    lines = (packet.decode(errors="replace").rstrip("\n") for packet in _whole_packets(reply))
    said = {}
    for verdict, _, rest in (line.partition(" ") for line in lines):
        ref, _, reason = rest.partition(" ")
        if verdict in ("ok", "ng"):
            said[ref] = "" if verdict == "ok" else reason or "rejected"
    refs = [command.ref for command in header.commands]
    return {ref: said[ref] for ref in refs} if all(ref in said for ref in refs) else None


def _command(line: str, digits: int) -> Command:
    found = _COMMAND.fullmatch(line)
    if not found or not len(found[1]) == len(found[2]) == digits:
        raise Malformed("a line is not an update of a ref")
    if _BAD_IN_REF.search(found[3]):
        raise Malformed("git does not allow the name of a ref")
    old, new = (name if name.strip("0") else "" for name in (found[1], found[2]))
    return Command(found[3], old, new)


def _lines(body: Readable) -> Iterator[str]:
    for packet in _read_packets(body, MAX_HEADER_BYTES):
        try:
            yield packet.removesuffix(b"\n").decode()
        except UnicodeDecodeError:
            raise Malformed("a ref or an option is not UTF-8") from None


def _read_packets(body: Readable, room: int) -> Iterator[bytes]:
    """Those before the next flush packet."""
    while (length := body.read(4)) != FLUSH:
        if not _LENGTH.fullmatch(length) or not 4 < (size := int(length, 16)) <= MAX_PACKET_BYTES:
            raise Malformed("it is not made of git's packets")
        if (room := room - size) < 0:
            raise Malformed("its list of refs or options is too long")
        if len(packet := body.read(size - 4)) < size - 4:
            raise Malformed("it breaks off")
        yield packet


def _whole_packets(reply: bytes) -> Iterator[bytes]:
    with suppress(Malformed):
        yield from _read_packets(BytesIO(reply), len(reply))


def _packets(payloads: Iterable[bytes]) -> bytes:
    return b"".join(b"%04x%b" % (len(payload) + 4, payload) for payload in payloads) + FLUSH
