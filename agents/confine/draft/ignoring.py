"""Says which of a draft's paths git ignores, and adds to them.

Git answers from copies of the ignore files, and never sees the draft.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from agents.confine.draft import settings
from agents.confine.draft.plumbing import zero_ended
from agents.confine.draft.store import Store, git_prefix
from agents.confine.draft.walking import folders_of, tree_of
from agents.confine.journal import Stored

MAX_IGNORE_BYTES = 1 << 20


def ignored_among(store: Store, candidates: Collection[str]) -> set[str]:
    """Each path is judged by the rules of the innermost repository that it lies in."""
    by_tree = defaultdict(list)
    for path in candidates:
        tree = tree_of(path, store.origin.inner)
        by_tree[tree].append(path.removeprefix(tree))
    return {tree + path for tree, paths in by_tree.items() for path in _ignored(store, tree, paths)}


def exclude(store: Store, paths: Collection[str], trees: Collection[str]) -> None:
    """Have the repositories with these prefixes ignore the paths. No agent may have had the draft yet."""
    for path in paths:
        if (tree := tree_of(path, trees)) in trees:
            # A pattern cannot hold a line end.
            pattern = re.sub(r"[\r\n]", "?", re.sub(r"[\\*?[ ]", r"\\\g<0>", path.removeprefix(tree)))
            with (store.upper / tree / ".git/info/exclude").open("ab") as file:
                file.write(os.fsencode(f"\n/{pattern}\n"))


def _ignored(store: Store, tree: str, candidates: Collection[str]) -> set[str]:
    folder = store.workspace / tree
    operators = settings.named_file(settings.of(folder), folder, "core.excludesfile", "ignore")
    names = [".gitignore", *(f"{folder}/.gitignore" for folder in folders_of(candidates))]
    sources = {name: tree + name for name in names} | {
        ".git/info/exclude": f"{git_prefix(store.upper, tree)}info/exclude"
    }
    with store.git.scratch() as git:
        for name, source in sources.items():
            with suppress(OSError):
                data = b"".join(Stored(store.upper, source).blocks(MAX_IGNORE_BYTES))
                (git.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (git.folder / name).write_bytes(data)
        arguments = ("-c", f"core.excludesFile={operators}", "check-ignore", "--no-index", "-z", "--stdin")
        # A name that begins with a colon would be read as a pattern.
        printed = git.attempt(*arguments, given=zero_ended(f"./{path}" for path in candidates)).stdout
    return {path.removeprefix("./") for path in os.fsdecode(printed).split("\0") if path}
