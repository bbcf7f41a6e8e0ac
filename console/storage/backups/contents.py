"""Lists which entries of the data folder a backup includes and which it leaves out.

Every top-level entry is named in one of the two lists.
"""

from fnmatch import fnmatchcase

from agents.drafts.saved import SAVED
from agents.tools.computer import evidence
from audit import keys
from console.local import data_folder, operator_token, port
from console.storage import copies
from vault import keychain

UPGRADE_BACKUPS = "backups"
# It is there while a restore is under way, and after one that was killed.
RESTORING = "restoring"

SAVED_DRAFTS = f"{SAVED}/*"
# These must be of the same moment as the tables.
SIGNING = (f"audit/{keys.KEY}", f"audit/{keys.CHECKPOINT}")
# Globs. A folder is taken with all that it holds.
INSIDE = (
    keychain.ID_FILE,
    "audit/archive",
    "audit/evidence",
    f"actions/*/{evidence.FILE}",
    "connectors",
    SAVED_DRAFTS,
    "programs",
    "seats/*/workspace",
    "skills",
)
LEFT_OUT = (
    # The tables are taken row by row, so that they fit either database.
    f"{data_folder.DATABASE}*",
    data_folder.IN_POSTGRESQL,
    # Tokens and keys that would let a backup's holder act.
    operator_token.FILE,
    operator_token.KEYRING_MARK,
    "hosts",
    # A launched program's home may hold its sign-in.
    "homes",
    "connector-homes",
    "runners",
    # Copies of workspaces. Their unlanded work goes in as SAVED_DRAFTS.
    "drafts",
    # That of `runner serve`, which is no part of the console.
    "runner",
    # Of the processes that ran.
    copies.FILE,
    data_folder.PRESENCE,
    port.LOCK,
    port.PORT,
    "background",
    "computers",
    "console.log",
    "public-settings",
    "pushes",
    "service.log",
    "workers",
    RESTORING,
    UPGRADE_BACKUPS,
)


def is_known(entry: str) -> bool:
    return any(fnmatchcase(entry, glob.partition("/")[0]) for glob in (*INSIDE, *LEFT_OUT))
