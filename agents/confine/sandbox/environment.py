"""Builds the environment variables and generated /etc files of a sandboxed command.

No variable is inherited from the console's own environment.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agents.confine.sandbox.view import GIT_CONFIG, HOME, SYSTEM_PATH, user_and_group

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
    "GIT_CONFIG_SYSTEM": GIT_CONFIG,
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
# Node would run code that an offline command had left in /tmp.
NO_SHARED_CODE = {"NODE_DISABLE_COMPILE_CACHE": "1"}
# An application's own Python must not stand in for the system's.
APPLICATION = re.compile(r"/(pipx/venvs|uv/tools|pypoetry/venv)(/|$)")
MAX_ENTRIES_TRIED = 100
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


def environment(line: str, toolchains: Sequence[str], *, offline: bool) -> dict[str, str]:
    variables = FIXED | for_line(line)
    for folder in map(Path, toolchains):
        if folder.name == ".rustup" or str(folder) == os.environ.get("RUSTUP_HOME"):
            variables["RUSTUP_HOME"] = str(folder)
        elif folder.match(".local/lib"):
            variables["PYTHONUSERBASE"] = str(folder.parent)
    variables["PATH"] = search_path(toolchains)
    return variables | (KEPT_CACHES if offline else NO_SHARED_CODE)


def for_line(line: str) -> dict[str, str]:
    return {"BASH_FUNC_git%%": GIT_MV} if "git mv" in line else {}


def search_path(toolchains: Sequence[str]) -> str:
    folders = [str(found) for folder in toolchains if (found := _programs_in(Path(folder)))]
    last = list(filter(APPLICATION.search, folders))
    return ":".join([*(folder for folder in folders if folder not in last), SYSTEM_PATH, *last])


def _programs_in(toolchain: Path) -> Path | None:
    if toolchain.name == "bin":
        return toolchain if toolchain.is_dir() else None
    if (toolchain / "bin").is_dir():
        return toolchain / "bin"
    with suppress(OSError), os.scandir(toolchain) as entries:
        if any(entry.is_file() and os.access(entry, os.X_OK) for entry in islice(entries, MAX_ENTRIES_TRIED)):
            return toolchain
    return None


def generated_files() -> dict[str, str]:
    user, group = user_and_group()
    return {
        "/etc/passwd": f"seat:x:{user}:{group}::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
        "/etc/group": f"seat:x:{group}:\nnogroup:x:65534:\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    }
