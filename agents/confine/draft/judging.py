"""Turns a planned landing into touches for policy to judge, one for each path in its files and in any of its commits.

A path is judged as if a command had changed it in the workspace. A mask or a placeholder that is new forbids it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from agents import progress
from agents.confine import floor
from agents.confine.autorun import AutorunPaths
from agents.confine.draft import base, blobs, lfs
from agents.confine.draft.history import SUBMODULE, Edit
from agents.confine.draft.revisions import Revision
from agents.confine.draft.snapshot import Sight
from agents.confine.draft.store import Store
from agents.confine.draft.walking import parents
from agents.confine.paths import printable
from agents.confine.rehearsal.touches import TOOLS
from agents.policy.touches import Effect, Touch
from vault.placeholders import PLACEHOLDER
from vault.redactor import masks
from vault.secretfiles import holds_no_secret

IN_COMMITS = (
    "Have the agent take it out of every commit (`seatwarden draft send-back -m TEXT`), or land the other files "
    "without the commits (`seatwarden draft land --path PATH`)."
)


def kind_of(before: object, after: object) -> str:
    return "created" if before is None else "deleted" if after is None else "changed"


def touches(store: Store, revision: Revision, edits: list[Edit], sight: Sight) -> list[Touch]:
    autorun, stand_ins = AutorunPaths(store.workspace), dict(_new_stand_ins(store, revision, edits))
    changed = [(path, kind_of(*pair)) for path, pair in revision.files.items()]
    found, committed = [], {edit.path for edit in edits}
    for path, kind in dict.fromkeys([*changed, *((edit.path, kind_of(edit.old, edit.new)) for edit in edits)]):
        shown, places = printable(path), (path, *parents(path))
        cleared = floor.is_credential(path) and _stays_plain(store, path, revision, edits)
        touch = floor.touch(TOOLS[kind], shown, Effect.CHANGE, by_command=True, cleared=cleared)
        never = touch.never
        if reason := next((store.origin.withheld[each] for each in places if each in store.origin.withheld), ""):
            never = f"{shown} was withheld from the draft, so no change to it can land. {reason}"
            never += f" {IN_COMMITS}" * (path in committed)
        elif sight.hidden and path in base.manifest_of(store).versions and any(map(sight.hidden, places)):
            never = f"A rule hides {shown} from this seat, so no change to it can land."
        elif path in stand_ins:
            never = f"{shown} would gain {stand_ins[path]}, which stands for a secret. Have the agent take it out."
        found.append(autorun.marked(replace(touch, scope="", never=never) if never else touch))
    return found


def _stays_plain(store: Store, path: str, revision: Revision, edits: list[Edit]) -> bool:
    """Whether a file that is named like one of credentials holds no secret in any version that lands or is replaced."""
    folder = path.rpartition("/")[0]
    if floor.is_credential(f"{folder}/") and folder not in base.manifest_of(store).folders:
        return False
    names = {side.name for edit in edits if edit.path == path for side in edit[1:] if side}
    committed = dict(_contents(store, names))
    versions = [committed.get(name) for name in names]
    sides = [side for side in revision.files.get(path, ()) if side]
    versions += [None if side.mode == blobs.LINK else blobs.read(store.blobs, side) for side in sides]
    return all(data is not None and holds_no_secret(path, data) for data in versions)


def _new_stand_ins(store: Store, revision: Revision, edits: list[Edit]) -> Iterator[tuple[str, str]]:
    for path, pair in progress.counted("checking files for masks", revision.files.items()):
        if found := _stand_ins(blobs.read(store.blobs, pair.after)):
            yield from ((path, each) for each in found - _stand_ins(blobs.read(store.blobs, pair.before)))
    new = (edit.new.name for edit in edits if edit.new and edit.new.mode != SUBMODULE)
    holding = {name: found for name, data in _contents(store, new) if (found := _stand_ins(data))}
    for edit in edits:
        if edit.new and edit.new.name in holding:
            old = dict(_contents(store, [edit.old.name])).get(edit.old.name) if edit.old else None
            # The object that a pointer replaces is among the workspace's, where it is not looked for.
            if old and lfs.Pointer.parse(old):
                old = blobs.read(store.blobs, base.load(store).version(edit.path))
            yield from ((edit.path, each) for each in holding[edit.new.name] - _stand_ins(old))


def _contents(store: Store, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    return ((name, lfs.resolved(store, data)) for name, data in store.git.contents(names))


def _stand_ins(data: bytes | None) -> Counter[str]:
    # Without its NULs, ASCII in UTF-16 reads as plain ASCII.
    data = (data or b"").replace(b"\0", b"")
    found = Counter(each.decode() for each in PLACEHOLDER.findall(data))
    return found + Counter(masks(data.decode(errors="replace"))) if b"[redacted:" in data else found
