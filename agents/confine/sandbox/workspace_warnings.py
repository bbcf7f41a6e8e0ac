"""Warns about a workspace in which sandboxed commands would behave differently than in the operator's terminal."""

import os
import re
from pathlib import Path

from agents.confine.sandbox.worktrees import follow_pointer, git_folder

MOUNT_TABLE = Path("/proc/self/mountinfo")
ENTRIES_CHECKED = 20_000


def workspace_warnings(workspace: Path) -> list[str]:
    if not MOUNT_TABLE.exists():
        return []
    workspace = workspace.resolve()
    warnings = [
        f"{mount} is a mount inside the workspace, so commands cannot run there. Unmount it, or choose another folder."
        for mount in mounts_inside(workspace, os.fsdecode(MOUNT_TABLE.read_bytes()))
    ]
    if foreign := _foreign_entry(workspace):
        warnings.append(f"{foreign} belongs to another user or group, so commands cannot change it. Use `chown`.")
    if warning := _repository_out_of_sight(workspace):
        warnings.append(warning)
    return warnings


def mounts_inside(workspace: Path, table: str) -> list[Path]:
    escaped = (line.split(" ")[4] for line in table.split("\n") if line)
    mounts = (Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point)) for point in escaped)
    return [mount for mount in mounts if workspace in mount.parents]


def _foreign_entry(workspace: Path) -> str:
    """The sandbox knows one user and one group, and an overlay cannot copy up a file of any other."""
    paths = [str(workspace)]
    for folder, folders, files in os.walk(workspace):
        paths += [os.path.join(folder, name) for name in folders + files]
        if len(paths) > ENTRIES_CHECKED:
            break
    for path in paths:
        try:
            status = os.lstat(path)
        except OSError:
            continue
        if (status.st_uid, status.st_gid) != (os.getuid(), os.getgid()):
            return path
    return ""


def _repository_out_of_sight(workspace: Path) -> str:
    if not (workspace / ".git").exists():
        root = next((parent for parent in workspace.parents if (parent / ".git").exists()), None)
        if root:
            return f"The workspace lies below its repository's root, so git does not work in commands. Use {root}."
    elif (own := follow_pointer(workspace / ".git")) and not own.is_relative_to(workspace):  # noqa: SIM102
        if not git_folder(workspace):
            return f"Commands cannot see the git folder {own}. Use the main repository, or run `git worktree repair`."
    return ""
