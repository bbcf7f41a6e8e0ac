"""Finds which deleted files became which new ones, by the lines that they share."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from agents.confine.draft import blobs
from agents.confine.draft.blobs import LINK, Pair, Version

# As in git.
MIN_SIMILARITY = 0.5
MAX_COMPARISONS = 100_000
# A review is made far more often than an update.
MAX_COMPARISONS_IN_REVIEW = 2500

# Gives a file's bytes, as `blobs.read` does.
Read = Callable[[Version | None], bytes | None]


def renames(packs: Path, pairs: Mapping[str, Pair], other_side: Mapping[str, Pair]) -> dict[str, str]:
    """The new path of each file that the pairs rename and the other side edits."""
    edited = {path for path, pair in other_side.items() if pair.before and pair.after}
    deleted = {path: pair.before for path, pair in pairs.items() if path in edited and not pair.after}
    created = {path: pair.after for path, pair in pairs.items() if not pair.before and path not in other_side}
    is_few = len(deleted) * len(created) <= MAX_COMPARISONS
    return _similar(partial(blobs.read, packs), deleted, created) if is_few else {}


def moves(read: Read, pairs: Mapping[str, Pair]) -> dict[str, str]:
    """The new path of each file that the pairs move. Among very many, only those that are unchanged are found."""
    deleted = {path: pair.before for path, pair in pairs.items() if pair.before and pair.before.size and not pair.after}
    created = {path: pair.after for path, pair in pairs.items() if deleted and pair.after and not pair.before}
    created = {path: version for path, version in created.items() if version.mode != LINK}
    found = {}
    # Among equal files, those that keep their names are paired first.
    for name_of in (_name, lambda _: ""):
        copies: dict[tuple[str, str], list[str]] = {}
        for target, version in reversed(created.items()):
            copies.setdefault((version.content, name_of(target)), []).append(target)
        for path, version in list(deleted.items()):
            if targets := copies.get((version.content, name_of(path))):
                found[path] = targets.pop()
                del deleted[path], created[found[path]]
    is_few = len(deleted) * len(created) <= MAX_COMPARISONS_IN_REVIEW
    return found | (_similar(read, deleted, created) if is_few else {})


def _similar(
    read: Read, deleted: Mapping[str, Version | None], created: Mapping[str, Version | None]
) -> dict[str, str]:
    if not (deleted and created):
        return {}
    old = {path: _lines(read, version) for path, version in deleted.items()}
    scores = []
    for target, version in created.items():
        new = _lines(read, version)
        scores += [(_similarity(lines, new), _name(path) == _name(target), path, target) for path, lines in old.items()]
    found: dict[str, str] = {}
    for similarity, _, path, target in sorted(scores, reverse=True):
        if similarity >= MIN_SIMILARITY and path not in found and target not in found.values():
            found[path] = target
    return found


def _lines(read: Read, version: Version | None) -> Counter[bytes]:
    data = read(version) if version and version.mode != LINK else None
    return Counter(filter(bytes.strip, data.splitlines() if data and b"\0" not in data else ()))


def _similarity(one: Counter[bytes], other: Counter[bytes]) -> float:
    return (one & other).total() / max(one.total(), other.total(), 1)


def _name(path: str) -> str:
    return path.rpartition("/")[2]
