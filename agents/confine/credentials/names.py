"""Which files are searched for credential values: those that the floor hides, their copies, and a few that it shows."""

import hashlib
import os
import re
from collections.abc import Sequence
from functools import lru_cache

from agents.confine import floor
from agents.policy import tool_folders

MAX_FOLDERS_KEPT = 20_000

# What editors, merges and people add to the name of a copy.
_COPY_MARKS = re.compile(
    r"\A(?:#|copy of |(?:old|backup)[._-])"
    r"|(?:[~#]|\.~\d+~|[ ._-](?:bak|bk|bkp|backup|old|orig|save|saved|copy|tmp|new|prev|txt|\d[\d_-]*)| \(\w+\))+\Z"
)
_SHOWN = re.compile(
    r"""
      \.envrc(?:[._-].*)? | \.env\W.* | .*\.env[._-].* | env(?:\.(?:bak|backup|old|local|dev|prod|production|staging))+
    | env\.(?:list|json|ya?ml) | dotenv | \.dev\.vars\..* | \.renviron | \.token | (?:token|\.?api[_-]?key)\.txt
    | (?:.*[._-])?(?<!sealed.)secrets?(?:[._-](?:local|dev|development|prod|production|staging|test))?
      \.(?:json|ya?ml|toml|ini)
    | rclone\.conf | sftp(?:-config)?\.json
    | .*\.(?:tfvars|tfstate)(?:\.json)? | \.secrets?(?:\..*)?
    | (?:set)?env\.(?:sh|txt) | (?:credentials|secrets?)\.(?:sh|properties) | \.?vault[_-]pass(?:word)?(?:\.txt)?
    | \.?mcp\.json | \.yarnrc\.yml | \.terraformrc | \.sentryclirc | key(?:store)?\.properties | wp-config\.php
    | .*[.-]local\.(?:json|ya?ml|toml|ini|properties) | local\.settings\.json | (?:docker-)?compose\.override\.ya?ml
    | (?:database|parameters)\.ya?ml | (?:local_settings|settings_local)\.py
    """,
    re.VERBOSE | re.DOTALL,
)
_CODE_OR_TEMPLATE = re.compile(
    r"\.(?:[cm]?[jt]sx?|(?<!local_settings\.)(?<!settings_local\.)py|pyc|rb|go|rs|(?<!wp-config\.)php|java|md|rst|html|map)\Z"
    r"|[._-](?:example|sample|template|tmpl|dist)\b"
)
# Docker and Kubernetes keep one value to a file there, and people one file to a stage.
_SECRET_FOLDERS = ("secrets", ".secrets")
_PLAIN_NAME = re.compile(r"[^.]+(?:\.(?:txt|json|ya?ml|toml|ini))?")

# By a hash of a folder's path and its files' names, which takes far less memory than they would.
_suspects: dict[bytes, tuple[str, ...]] = {}


def may_hold_credentials(path: str) -> bool:
    """The name only makes a file suspect. `vault.secretfiles.secret_values` says what it holds."""
    folder, _, name = path.casefold().rpartition("/")
    if not tool_folders.DEPENDENCY_FOLDERS.isdisjoint(folder.split("/")):
        return False
    if folder.rpartition("/")[2] in _SECRET_FOLDERS and _PLAIN_NAME.fullmatch(name):
        return True
    # A workflow such as `check-secrets.yml` holds only references, and the hashes that pin its steps.
    return (_is_copy_or_shown(name) and not folder.endswith(".github/workflows")) or floor.is_credential(path)


def suspects_among(prefix: str, names: Sequence[str]) -> tuple[str, ...]:
    """The files of one folder that `may_hold_credentials`. The same names in the same folder are judged only once."""
    key = hashlib.sha256(os.fsencode("\0".join([prefix, *names]))).digest()
    if (found := _suspects.get(key)) is None:
        if len(_suspects) >= MAX_FOLDERS_KEPT:
            _suspects.clear()
        found = _suspects[key] = tuple(name for name in names if may_hold_credentials(prefix + name))
    return found


@lru_cache(maxsize=4096)
def _is_copy_or_shown(name: str) -> bool:
    original = _COPY_MARKS.sub("", name)
    if original != name and floor.is_credential_name(original):
        return True
    return bool(_SHOWN.fullmatch(name) or _SHOWN.fullmatch(original)) and not _CODE_OR_TEMPLATE.search(original)
