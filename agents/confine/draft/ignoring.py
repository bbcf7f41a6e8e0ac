"""Says which of a draft's paths git ignores. Git answers from copies of the ignore files, and never sees the draft."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from agents.confine.draft.git_copy import operators_settings
from agents.confine.draft.plumbing import zero_ended
from agents.confine.draft.store import Store
from agents.confine.draft.walking import folders_of
from agents.confine.journal import Stored
from agents.confine.sandbox import gitconfig

MAX_IGNORE_BYTES = 1 << 20


def ignored_among(store: Store, candidates: Collection[str]) -> set[str]:
    if not candidates:
        return set()
    names = [".git/info/exclude", ".gitignore", *(f"{folder}/.gitignore" for folder in folders_of(candidates))]
    with store.git.scratch() as git:
        for name in names:
            with suppress(OSError):
                data = b"".join(Stored(store.upper, name).blocks(MAX_IGNORE_BYTES))
                (git.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (git.folder / name).write_bytes(data)
        arguments = ("-c", f"core.excludesFile={_operators_list()}", "check-ignore", "--no-index", "-z", "--stdin")
        # A name that begins with a colon would be read as a pattern.
        printed = git.attempt(*arguments, given=zero_ended(f"./{path}" for path in candidates)).stdout
    return {path.removeprefix("./") for path in os.fsdecode(printed).split("\0") if path}


def _operators_list() -> Path:
    named = operators_settings().get("core.excludesfile")
    return Path(os.path.expanduser(named)).absolute() if named else gitconfig.xdg_folder() / "ignore"
