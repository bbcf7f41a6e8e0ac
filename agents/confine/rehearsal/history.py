"""Says what a command did to the repository in git's own terms: staged paths, refs moved and new commits."""

from pathlib import Path

from agents.confine.rehearsal.git import Git, GitFailed, Index, own_folder, tracked

LINES_SHOWN = 200
REFS_COMPARED = 1000


def describe_history(workspace: Path, before: Git, after: Git) -> str:
    try:
        return _describe(own_folder(workspace), before, after)
    except GitFailed as failure:
        return f"What the command staged, committed or moved is unknown. {failure.message}"


def _describe(folder: Path, before: Git, after: Git) -> str:
    old, new = before.refs(folder) if (folder / "HEAD").exists() else {}, after.refs(folder)
    moved = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    tips = [new[name] for name in moved if _is_object(new.get(name, ""))][:REFS_COMPARED]
    known = sorted(set(filter(_is_object, old.values())))[:REFS_COMPARED]
    sections = {
        "Staged": _staged(tracked(before, folder), after.index(folder)),
        "Refs": [f"{name}: {_short(old.get(name))} to {_short(new.get(name))}" for name in moved],
        "New commits": list(filter(None, after.commits(folder, tips, known).split("\n"))) if tips else [],
    }
    return "\n\n".join("\n  ".join([title, *_first(lines)]) for title, lines in sections.items() if lines)


def _staged(old: Index, new: Index) -> list[str]:
    return [
        f"{'added' if path not in old else 'removed' if path not in new else 'changed'} {path}"
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path)
    ]


def _is_object(target: str) -> bool:
    return target.isalnum() and len(target) in (40, 64)


def _short(target: str | None) -> str:
    return "nothing" if target is None else target[:7] if _is_object(target) else target


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - LINES_SHOWN
    return [*lines[:LINES_SHOWN], f"and {rest:,} more"] if rest > 0 else lines
