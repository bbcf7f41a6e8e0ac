"""A command's variables and generated settings. Nothing comes from the console's own environment."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from agents.confine.sandbox.view import HOME, SYSTEM_PATH, user_and_group

FIXED = {
    "HOME": HOME,
    "USER": "seat",
    "LOGNAME": "seat",
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "EDITOR": "false",
    # A toolchain's git would look under its own prefix instead.
    "GIT_CONFIG_SYSTEM": "/etc/gitconfig",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
}
# Caches written into the workspace are discarded, so the tools that can are told to keep theirs in the seat's home.
KEPT_CACHES = {
    "PYTHONPYCACHEPREFIX": f"{HOME}/.cache/python",
    # Pytest puts its cache here. Its `cache_dir` option would be an error where the cache is switched off.
    "TOX_ENV_DIR": f"{HOME}/.cache/pytest",
    "MYPY_CACHE_DIR": f"{HOME}/.cache/mypy",
    "RUFF_CACHE_DIR": f"{HOME}/.cache/ruff",
}
# An overlay gives files other inode numbers and change times, and a repository's other worktrees are out of sight.
GIT_SETTINGS = {
    "core.checkStat": "minimal",
    "core.trustCtime": "false",
    "gc.auto": "0",
    "gc.worktreePruneExpire": "never",
    "maintenance.auto": "false",
}
# An overlay can rename a folder only if the command made it. `mv` copies instead, so two moves let `git mv` work.
GIT_MV = """() {
  if [ "$1" = mv ]; then
    local source
    for source in "${@:2:$#-2}"; do
      source=${source%/}
      if [ -d "$source" ] && [ ! -L "$source" ] && [ ! -e "$source.moving" ]; then
        mv -T -- "$source" "$source.moving" && mv -T -- "$source.moving" "$source" || return
      fi
    done
  fi
  command git "$@"
}"""
OPERATOR_GIT_SETTINGS = r"^(user\.name|user\.email|init\.defaultbranch|core\.autocrlf)$"
GIT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def environment(line: str, toolchains: Sequence[str], *, offline: bool) -> dict[str, str]:
    variables = dict(FIXED)
    if "git mv" in line:
        variables["BASH_FUNC_git%%"] = GIT_MV
    for folder in map(Path, toolchains):
        if folder.name == ".rustup":
            variables["RUSTUP_HOME"] = str(folder)
        # These hold what was downloaded before. A networked command needs a place that it can add to.
        elif offline and folder.match(".cargo/registry"):
            variables["CARGO_HOME"] = str(folder.parent)
        elif offline and folder.match("go/pkg/mod"):
            variables["GOMODCACHE"] = str(folder)
    variables["PATH"] = search_path(toolchains)
    return variables | KEPT_CACHES if offline else variables


def search_path(toolchains: Sequence[str]) -> str:
    programs = (folder if folder.name == "bin" else folder / "bin" for folder in map(Path, toolchains))
    return ":".join([*(str(folder) for folder in programs if folder.is_dir()), SYSTEM_PATH])


def generated_files(seat: str, workspace: Path) -> dict[str, str]:
    user, group = user_and_group()
    author = {"user.name": seat, "user.email": f"{seat}@seatwarden.invalid"}
    return {
        "/etc/passwd": f"seat:x:{user}:{group}::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
        "/etc/group": f"seat:x:{group}:\nnogroup:x:65534:\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "/etc/gitconfig": _git_configuration({**author, **_operator_git_settings(workspace), **GIT_SETTINGS}),
    }


def _git_configuration(settings: Mapping[str, str]) -> str:
    lines = []
    for name, value in settings.items():
        section, _, key = name.partition(".")
        lines.append(f'[{section}]\n{key} = "{value.translate(GIT_ESCAPES)}"\n')
    return "".join(lines)


@lru_cache(maxsize=256)
def _operator_git_settings(workspace: Path) -> Mapping[str, str]:
    """Asked in the workspace, since an operator's address may depend on the folder. `git config` runs nothing."""
    command = ["git", "config", "--global", "--includes", "-z", "--get-regexp", OPERATOR_GIT_SETTINGS]
    try:
        # The operator's own PATH may lead into the workspace, by an active venv or a relative entry.
        variables = os.environ | {"PATH": SYSTEM_PATH}
        listing = subprocess.run(command, cwd=workspace, env=variables, capture_output=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    entries = (entry.partition("\n") for entry in os.fsdecode(listing).split("\0") if entry)
    return {name: value for name, _, value in entries}
