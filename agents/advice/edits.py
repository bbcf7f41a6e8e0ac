"""Resolves a host's file write, edit or patch into touches and one card with a diff.

Where the resulting content cannot be worked out, the card shows the request itself.
"""

from dataclasses import dataclass, replace

from agents.advice import patches, paths
from agents.advice.file_facts import FileFacts, Lookup, Seen
from agents.confine import entries, floor
from agents.errors import Failed, Refused
from agents.policy.touches import Effect, Touch
from agents.tools.base import Context, Json, Resolution
from agents.tools.files import diffs, splices, targets
from agents.tools.files.replacement import require_values_kept
from agents.tools.files.writing import FILE_MODE
from agents.tools.preview import FileChange, Passage, Preview
from agents.tools.splice import Splice
from vault.secretfiles import holds_no_secret

MAX_FILES = 200
ELSEWHERE = "Not possible: the files are on another machine."
NO_DIFF = "The result cannot be worked out beforehand, so the request is shown as the agent made it."


@dataclass(frozen=True)
class _Write:
    path: str
    seen: Seen
    # None where it cannot be told.
    new: bytes | None = b""
    deletes: bool = False

    @property
    def verb(self) -> str:
        return "delete" if self.deletes else "edit" if self.seen.kind else "create"


def resolve(args: Json, sight: FileFacts, context: Context) -> Resolution:
    writes = _patch(args["patch"], sight) if "patch" in args else [_single(args, sight)]
    touches = tuple(_touch(write, sight, context) for write in writes)
    summary = f"{writes[0].verb} {touches[0].target}" if len(writes) == 1 else f"change {len(writes)} files"
    record = {"changes": [_record(write, touch) for write, touch in zip(writes, touches, strict=True)]}
    if any(touch.never for touch in touches):
        return Resolution(touches, Preview(summary), record=record)
    outside = any(touch.target.startswith("/") for touch in touches)
    no_undo = ELSEWHERE if not sight.local else "Not possible outside the workspace." if outside else ""
    preview = Preview(
        summary,
        facts=(Passage("Undo", no_undo),) if no_undo else (),
        files=tuple(_shown(write, touch, context) for write, touch in zip(writes, touches, strict=True)),
    )
    if any(write.new is None or write.seen.content is None for write in writes):
        request = tuple(Passage(name, str(value)) for name, value in args.items() if name != "path")
        preview = replace(preview, warnings=(NO_DIFF,), passages=request)
    state = " ".join([sight.root, *(write.seen.state for write in writes)])
    return Resolution(touches, preview, state, record, splice=None if "text" in args else _splice(writes, sight))


def _splice(writes: list[_Write], sight: FileFacts) -> Splice | None:
    """Only for an edit of one file. A whole new text would take back the edits that came before it."""
    write, old = writes[0], writes[0].seen.content
    if len(writes) > 1 or write.verb != "edit" or old is None or write.new is None:
        return None
    return splices.between(ascii((sight.root, write.seen.real)).encode(), old, write.new)


def _single(args: Json, sight: FileFacts) -> _Write:
    seen = sight.look(Lookup.CONTENT, args["path"])
    if args.get("old") and not seen.kind and not args["path"].startswith(("/", "~")):
        # Gemini would search the workspace for another file whose path ends like this one.
        raise Failed("not_found", f"There is no {args['path']} in {sight.cwd}. Give the file's absolute path.")
    if "text" in args:
        return _Write(args["path"], seen, args["text"].encode())
    return _Write(args["path"], seen, _replaced(seen.content, args) if "old" in args else None)


def _replaced(content: bytes | None, args: Json) -> bytes | None:
    old: bytes = args["old"].encode()
    new: bytes = args["new"].encode()
    if content is None or not old:
        return new if content == b"" else None
    if old not in content:
        old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
    count = content.count(old)
    # A short text, replaced everywhere by a long one, could fill the memory.
    fits = count == 1 or (count and args.get("all") and count * len(new) <= targets.MAX_CONTENT_LENGTH)
    return content.replace(old, new) if fits else None


def _patch(patch: str, sight: FileFacts) -> list[_Write]:
    sections = patches.parse(patch)
    if not 0 < len(sections) <= MAX_FILES:
        raise Refused("bad_patch", f"A patch must name between 1 and {MAX_FILES} files. Check it, or split it up.")
    writes: list[_Write] = []
    for section in sections:
        seen = sight.look(Lookup.CONTENT, section.path)
        if section.verb == "Delete File" or section.moved_to:
            writes.append(_Write(section.path, seen, deletes=True))
        if section.verb != "Delete File" or section.moved_to:
            content = seen.content
            text = None if content is None else patches.applied(section, content.decode(errors="surrogateescape"))
            path = section.moved_to or section.path
            new = None if text is None else text.encode(errors="surrogateescape")
            writes.append(_Write(path, sight.look(Lookup.CONTENT, path), new))
    if len({write.seen.real for write in writes}) < len(writes):
        return [replace(write, new=None) for write in writes]
    return writes


def _touch(write: _Write, sight: FileFacts, context: Context) -> Touch:
    cleared = (paths.is_ordinary if write.seen.kind else paths.may_create)(write.seen.real, sight, context)
    touch = paths.touch(f"files.{write.verb}", write.path, write.seen, Effect.CHANGE, sight, cleared=cleared)
    if cleared and not write.deletes:
        if write.new is None or not holds_no_secret(touch.target, write.new):
            return replace(touch, scope="", never=floor.WOULD_HOLD_SECRET.format(touch.target))
        # Noted before the host writes, since its report has no content. A hash uncovers only what the seat has spelled.
        paths.suspects(sight, context).note_written(touch.target, entries.file(write.new, FILE_MODE).content)
    return targets.unless_hidden(touch, context)


def _shown(write: _Write, touch: Touch, context: Context) -> FileChange:
    old, new = write.seen.content, write.new
    if old is None or new is None:
        return FileChange(touch.target, "deleted" if write.deletes else "changed", note="no diff")
    require_values_kept(touch.target, old, new, context.redactor)
    before = entries.file(old, FILE_MODE) if write.seen.kind else None
    after = None if write.deletes else entries.file(new, FILE_MODE)
    return diffs.describe(touch.target, before, after, old, new, context.redactor)


def _record(write: _Write, touch: Touch) -> Json:
    kind = {"create": "created", "edit": "changed"}.get(write.verb, "deleted")
    after = None if write.new is None or write.deletes else entries.file(write.new, FILE_MODE)
    return entries.audit_row(touch.target, kind, after)
