"""Finds which deleted files became which new ones, by the lines that they share."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from agents.confine.draft import blobs
from agents.confine.draft.blobs import LINK, Pair, Version

# As in git.
MIN_SIMILARITY = 0.5
MAX_COMPARISONS = 100_000


def renames(packs: Path, pairs: Mapping[str, Pair], other_side: Mapping[str, Pair]) -> dict[str, str]:
    """The new path of each file that the pairs rename and the other side edits."""
    edited = {path for path, pair in other_side.items() if pair.before and pair.after}
    deleted = {path: pair.before for path, pair in pairs.items() if path in edited and not pair.after}
    created = {path: pair.after for path, pair in pairs.items() if not pair.before and path not in other_side}
    if not 0 < len(deleted) * len(created) <= MAX_COMPARISONS:
        return {}
    old = {path: _lines(packs, version) for path, version in deleted.items()}
    scores = []
    for target, version in created.items():
        new = _lines(packs, version)
        scores += [
            (_similarity(lines, new), _has_same_name((path, target)), path, target) for path, lines in old.items()
        ]
    found: dict[str, str] = {}
    for similarity, _, path, target in sorted(scores, reverse=True):
        if similarity >= MIN_SIMILARITY and path not in found and target not in found.values():
            found[path] = target
    return found


def _lines(packs: Path, version: Version | None) -> Counter[bytes]:
    data = blobs.read(packs, version) if version and version.mode != LINK else None
    return Counter(filter(bytes.strip, data.splitlines() if data and b"\0" not in data else ()))


def _similarity(one: Counter[bytes], other: Counter[bytes]) -> float:
    return (one & other).total() / max(one.total(), other.total(), 1)


def _has_same_name(paths: Collection[str]) -> bool:
    return len({path.rpartition("/")[2] for path in paths}) == 1
