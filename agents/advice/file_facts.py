"""The facts about files (real paths, contents, glob matches) that a hook collects on its machine and sends here.

An advised action is judged from these facts, so the host may be on another machine. They are the seat's own unverified
report: use them to judge what that seat does itself, and never for anything that the console does.
"""

import base64
import posixpath
import re
from enum import StrEnum

from pydantic import BaseModel, Field, field_validator

from agents.errors import Refused
from agents.policy import tool_folders

MAX_LOOKS = 2000
# The floor does not keep commands from what these hold, so a tree leaves them out.
UNGUARDED_FOLDERS = sorted({".git", *tool_folders.DEPENDENCY_FOLDERS})


class Lookup(StrEnum):
    PATH = "path"
    CONTENT = "content"
    MATCHES = "matches"  # of a glob
    TREE = "tree"


class Seen(BaseModel):
    real: str
    kind: str = Field(default="", description="file, folder or other. Empty where nothing is.")
    state: str = Field(default="", description="With content: changes whenever the file does.")
    data: str | None = Field(default=None, description="With content: the bytes in base64, unless there are too many.")
    names: list[str] | None = Field(
        default=None, description="The matches, or the tree's files, unless there are too many."
    )

    @field_validator("data")
    @classmethod
    def _is_base64(cls, data: str | None) -> str | None:
        base64.b64decode(data or "")
        return data

    @property
    def content(self) -> bytes | None:
        if not self.kind:
            return b""
        return None if self.data is None else base64.b64decode(self.data)


class FileFacts(BaseModel):
    # The folder that counts as the workspace: the seat's own, or a worktree of it.
    root: str
    cwd: str
    # Seatwarden's own files on that machine and on this one.
    private: list[str]
    # Whether the root is the seat's scratch folder, the one place in the data folder that it may use.
    scratch: bool = False
    # By "LOOK:PATH". None before the hook has looked, when `wanted` gathers what to ask it for.
    seen: dict[str, Seen] | None = None
    wanted: dict[str, None] = Field(default={}, exclude=True)
    # Whether the console has found the root on its own disk, as the seat's workspace or a worktree of it.
    local: bool = False
    # For a line that removes files: those that this run's own file tools created, as the console recorded them.
    created: list[str] = []
    # Why the call is denied whatever policy says, such as a host's own shell in confined mode.
    refusal: str = ""

    def look(self, look: Lookup, path: str, folder: str = "") -> Seen:
        """A relative path starts from the folder, or else from where the call is made."""
        path = self.absolute(path, folder)
        key = f"{look}:{path}"
        if self.seen is None and len(self.wanted) < MAX_LOOKS:
            self.wanted[key] = None
            return Seen(real=posixpath.normpath(path))
        if self.seen is None or key not in self.seen:
            raise Refused("unseen", f"The call names more paths than can be judged ({MAX_LOOKS:,}). Split it up.")
        return self.seen[key]

    def absolute(self, path: str, folder: str = "") -> str:
        """The home folder is left for the hook to fill in."""
        return path if path == "~" or path.startswith("~/") else posixpath.join(folder or self.cwd, path)

    def is_private(self, real: str) -> bool:
        if self.scratch and not self.relative(real).startswith("/"):
            return False
        return any(f"{real}/".casefold().startswith(f"{place}/".casefold()) for place in self.private)

    def names_private(self, text: str) -> bool:
        text = text.replace(self.root, "") if self.scratch else text
        return any(re.search(re.escape(place) + r"(?![\w.-])", text) for place in self.private)

    def relative(self, real: str) -> str:
        """As policy knows a path: relative inside the workspace, and absolute outside it."""
        return "." if real == self.root else real.removeprefix(f"{self.root}/")
