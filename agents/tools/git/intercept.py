"""The proxy's handler for a push over HTTP, which turns it into a call of `git.push`.

Whatever a server might take for a push is read as one or refused, so no other card or grant can carry it.
"""

import hashlib
import re
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path

from agents.confine.draft.plumbing import GitRefused, lines
from agents.confine.draft.store import Store
from agents.confine.egress.messages import Answer, Body, Request
from agents.confine.egress.urls import parse_url
from agents.confine.push import contents, protocol, receiving
from agents.confine.push.contents import Contents
from agents.confine.push.protocol import RECEIVE, UPLOAD, Header, Malformed, Remote
from agents.confine.push.quarantine import SMALLER, Quarantine
from agents.confine.push.receiving import Decoded
from agents.confine.sandbox import worktrees
from agents.errors import Problem, Refused, Uncertain
from agents.policy.decisions import METHOD_OVERRIDES
from agents.tools.base import Json, Outcome
from agents.tools.git import card
from agents.tools.git.push import PREVIEW, TOOL, PushArguments, RefUpdate
from agents.tools.network.claims import Answered, Claim, Origin, Watcher
from vault.redactor import Redactor

MAX_REPLY_BYTES = 8 << 20
MAX_AT_ONCE = 2

_OF_THE_BODY = re.compile(r"(?i)content-.*|accept.*|git-protocol")
_room = threading.BoundedSemaphore(MAX_AT_ONCE)
# A seat has one push checked at a time, so that it cannot take all the room.
_turns: dict[str, threading.Lock] = {}


def claim(request: Request, origin: Origin) -> Claim | None:
    url = request.url
    if not request.body.size or not protocol.may_be_push(url.path, request.header("content-type")):
        return None
    is_post = request.method == "POST" and not any(map(request.header, METHOD_OVERRIDES))
    if not is_post or url.query or not url.path.endswith(f"/{RECEIVE}"):
        raise Malformed(f"it is not a plain POST to {RECEIVE}")
    return _claim_push(request, origin)


class Report(Watcher):
    """Takes a push's outcome from what the remote says of each ref."""

    def __init__(self, header: Header, taken: list[tuple[str, str]] | None = None) -> None:
        """`taken` gets each ref that the remote took, with its new id."""
        self._header, self._reply, self._taken = header, bytearray(), taken

    def data(self, chunk: bytes) -> None:
        self._reply += chunk[: MAX_REPLY_BYTES - len(self._reply)]

    def end(self, complete: bool) -> Outcome:
        said = protocol.read_report(self._header, bytes(self._reply)) if self.status == 200 else None
        result: Json = {"status": self.status}
        if said is not None:
            result["refs"] = {ref: reason[:500] or "ok" for ref, reason in said.items()}
            if self._taken is not None:
                self._taken += [(each.ref, each.new) for each in self._header.commands if not said[each.ref]]
            rejected = "; ".join(f"{ref} ({reason[:500]})" for ref, reason in said.items() if reason)
            error = rejected and f"The remote rejected {rejected}."
        elif 300 <= self.status < 500:
            error = f"The remote answered {self.status}, and did not take the push."
        elif self.status == 200 and complete and not self._header.wants_report:
            error = ""
        else:
            advice = "Look with `git ls-remote` before you push again."
            raise Uncertain("reply_lost", f"The push was sent, and the remote did not say what came of it. {advice}")
        return Outcome(result, record=result, error=error)


def _claim_push(request: Request, origin: Origin) -> Claim:
    body = _decoded(request)
    header = protocol.read_header(body)
    if not header.commands:
        # Before a large push, git sends an empty one to learn whether it is signed in.
        if body.read(1):
            raise Malformed("more follows its empty list of refs")
        return Claim()
    refusal = partial(_refusal, header)
    try:
        origin.connect()
        turn = _turns.setdefault(origin.seat, threading.Lock())
        with turn, _room, receiving.scratch(origin.data_folder) as folder:
            args = _arguments(request, header, body, folder, origin)
    except Problem as problem:
        raise Answered(problem, refusal(problem)) from problem
    report = Report(header, origin.memory.get("pushed"))
    return Claim(TOOL.name, args.model_dump(), report, plain_reply=True, refusal=refusal)


def _arguments(request: Request, header: Header, body: Decoded, folder: Path, origin: Origin) -> PushArguments:
    draft = Store(origin.memory["draft"]) if "draft" in origin.memory else None
    receiving.save_pack(body, header, pack := folder / "pack")
    git = Quarantine.open(folder, header.object_format, _places(origin, draft), header.shallow)
    try:
        found = _read(git, header, pack, partial(_ask, request, origin, UPLOAD))
        redactor = origin.redactor
        refusal = _secret(git, header, found, redactor)
        shown = {} if refusal else PREVIEW.dump_python(card.build(git, found, draft, redactor), mode="json")
    except GitRefused as error:
        if re.search("(?i)memory|alloc|files change", error.complaint):
            raise Refused("push_too_large", f"The push is too large to check ({error.complaint}). {SMALLER}") from error
        raise Malformed(f"its pack is damaged or builds on objects that were not found ({error.complaint})") from error
    remote = _remote(request, origin)
    refs = [
        RefUpdate(
            **vars(update.command),
            forced=update.forced,
            default_branch=(remote or Remote("", has_refs=False)).is_default(update.command.ref),
        )
        for update in found.updates
    ]
    return PushArguments(
        url=_repository(request),
        refs=refs,
        options=list(header.options),
        forced=any(ref.forced for ref in refs),
        deletes=not all(ref.new for ref in refs),
        default_branch=any(ref.default_branch for ref in refs),
        head=remote.head if remote else "",
        objects=hashlib.sha256(lines(sorted(found.sent))).hexdigest(),
        refusal=refusal,
        card=shown,
    )


def _read(git: Quarantine, header: Header, pack: Path, fetch: receiving.Fetch) -> Contents:
    try:
        return contents.read(git, header.commands, receiving.unpack(git, pack))
    except GitRefused:
        if not receiving.fetch_bases(git, header, pack, fetch):
            raise
    return contents.read(git, header.commands, receiving.unpack(git, pack))


def _secret(git: Quarantine, header: Header, found: Contents, redactor: Redactor) -> str:
    """The reason to deny a push that holds a secret."""
    words = [*(command.ref for command in header.commands), *header.options, *header.capabilities]
    if label := redactor.value_among(words):
        return f"The name of a ref or a push option holds the secret {label}. Push without it."
    if not (leak := receiving.find_secret(git, found.sent, redactor)):
        return ""
    name, held = leak
    kind, path = found.sent[name].type, ascii(redactor.text(found.paths.get(name) or "."))
    place = {"blob": f"a version of {path}", "tree": f"a file's name in {path}"}.get(kind, f"the {kind} {name[:12]}")
    return f"The push holds {held}, in {place}. Rewrite the commits so that none holds it, then push."


def _places(origin: Origin, draft: Store | None) -> list[Path]:
    if draft:
        return [draft.upper, *draft.lowers, draft.tmp, draft.home]
    places = (origin.workspace, worktrees.git_folder(origin.workspace), origin.memory.get("stage"))
    return [Path(str(place)) for place in places if place]


class _Enough(Exception):
    """The rest of a reply is not needed."""


def _remote(request: Request, origin: Origin) -> Remote | None:
    """The list of refs that a push gets does not name the default branch. That for a fetch does, in its first line."""
    start = bytearray()

    def receive(chunk: bytes) -> None:
        start.extend(chunk)
        if len(start) > 2 * protocol.MAX_PACKET_BYTES:
            raise _Enough

    with suppress(_Enough, Problem):
        _ask(request, origin, f"info/refs?service={UPLOAD}", b"", receive)
    return protocol.read_remote(bytes(start))


def _ask(request: Request, origin: Origin, path: str, body: bytes, receive: Callable[[bytes], None]) -> int:
    """Read from the same repository, signed in as the push is."""
    headers = tuple(pair for pair in request.headers if not _OF_THE_BODY.fullmatch(pair[0]))
    url = parse_url(f"{_repository(request)}/{path}")
    if not body:
        return origin.read(Request("GET", url, headers, Body()), receive)
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(body)
        headers += (("Content-Type", f"application/x-{UPLOAD}-request"),)
        return origin.read(
            Request("POST", url, headers, Body(file, len(body), hashlib.sha256(body).hexdigest())), receive
        )


def _repository(request: Request) -> str:
    return str(request.url).removesuffix(f"/{RECEIVE}")


def _decoded(request: Request) -> Decoded:
    file = request.body.file or BytesIO()
    file.seek(0)
    return Decoded(file, request.header("content-encoding").lower())


def _refusal(header: Header, problem: Problem) -> Answer:
    """Git prints nothing of an error's body, so the reason goes into a report."""
    if not header.wants_report:
        return Answer(403, f"{problem.message}\n".encode())
    report = protocol.rejection(header, f"Seatwarden: {problem.message}")
    return Answer(200, report, f"application/x-{RECEIVE}-result")
