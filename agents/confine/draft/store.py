"""The folder in which a draft is kept, and what is recorded there of how it began.

The agent can write to `upper`, `home` and `tmp`. Everything else in the folder is out of its reach.
"""

import hashlib
import json
import os
import re
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import orjson

from agents.confine import locks
from agents.confine.draft.plumbing import Plumbing
from agents.confine.draft.walking import parents
from agents.confine.sandbox.stage import remove_tree, sizes
from agents.confine.suspects import read_small
from agents.errors import Conflict
from vault.disk import write_durably

FORMAT = 1
# These lie beside the drafts' folders.
LAYERS = ".layers"
MARKS = ".landed"
# In a draft's folder: a link to the home that is kept for a launched program.
KEPT_HOME = "kept-home"
# Within a draft's git folder: the objects that the workspace had when the draft was made.
SHARED_OBJECTS = "shared/objects"

_DRAFT_ID = re.compile(r"[^.].*")
_POINTER = re.compile(r"gitdir: (\.\./[^\0\n]{1,1024})\n?")


class Inner(TypedDict):
    """A repository inside the workspace, as the draft found it."""

    head: str
    refs: dict[str, str]
    is_submodule: bool


@dataclass(frozen=True)
class Origin:
    workspace: str
    # The names of the read-only layers under `upper`, topmost first.
    layers: list[str] = field(default_factory=list)
    # Among them, those that hold the git objects of the workspace's repositories.
    object_layers: list[str] = field(default_factory=list)
    has_git: bool = False
    object_format: str = "sha1"
    # The commit that was checked out, and the ref that HEAD named. Either may be empty.
    head: str = ""
    branch: str = ""
    refs: dict[str, str] = field(default_factory=dict)
    # Whether any repository is a partial clone, whose trees name objects that it lacks.
    is_partial: bool = False
    # The repositories inside the workspace whose commits can land, by the prefix of their working trees.
    inner: dict[str, Inner] = field(default_factory=dict)
    # Files that are absent or hold placeholders, with the reason. Nothing lands at these paths.
    withheld: dict[str, str] = field(default_factory=dict)
    # Credential files that git has committed, and that the agent can therefore read.
    committed_secrets: list[str] = field(default_factory=list)
    # The dependency and build folders.
    generated: list[str] = field(default_factory=list)
    # The names of env settings whose real values were let in.
    let_in: list[str] = field(default_factory=list)
    # By the file system's clock. Whatever changed later is the agent's doing.
    made_ns: int = 0

    @property
    def heads(self) -> dict[str, str]:
        """The commit that each repository had checked out, by the prefix of its working tree."""
        return ({"": self.head} if self.has_git else {}) | {tree: each["head"] for tree, each in self.inner.items()}

    def refs_in(self, tree: str) -> dict[str, str]:
        return self.inner[tree]["refs"] if tree else self.refs

    def is_submodule(self, tree: str) -> bool:
        return tree in self.inner and self.inner[tree]["is_submodule"]

    def notes(self) -> list[str]:
        """What the operator should know of a new draft."""
        return [f"{path} holds a secret and is committed, so the agent can read it." for path in self.committed_secrets]


def git_prefix(root: Path, tree: str) -> str:
    """The git folder of a working tree among a draft's files.

    `git checkout --recurse-submodules` moves a submodule's into another's `modules`, and leaves a pointer. No pointer
    to any other place is believed.
    """
    pointer = _POINTER.fullmatch(os.fsdecode(read_small(root, f"{tree}.git") or b"")) if tree else None
    place = os.path.normpath(tree + pointer[1]) if pointer else ""
    return f"{place}/" if "/.git/modules/" in f"/{place}" and not place.startswith("../") else f"{tree}.git/"


def place_for_submodule(tree: str, outermost: str) -> str:
    """Where the layers have a submodule's `objects` and `lfs`: in the git folder of the outermost repository.

    An overlay cannot rename a folder that a layer has anything in, and git renames a submodule to move or remove it.
    """
    return f"{outermost}.git/shared/modules/{hashlib.sha256(os.fsencode(tree)).hexdigest()[:24]}"


@dataclass(frozen=True)
class Store:
    folder: Path

    @property
    def upper(self) -> Path:
        return self.folder / "upper"

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def home(self) -> Path:
        """Its own, unless it has been given one that outlives it."""
        link = self.folder / KEPT_HOME
        return Path(os.path.normpath(self.folder / link.readlink())) if link.is_symlink() else self.folder / "home"

    def use_home(self, home: Path) -> None:
        """Call it only while no process of the draft runs. The link is relative, since a data folder can move."""
        (self.folder / KEPT_HOME).unlink(missing_ok=True)
        (self.folder / KEPT_HOME).symlink_to(os.path.relpath(home, self.folder))

    @property
    def tmp(self) -> Path:
        return self.folder / "tmp"

    @property
    def blobs(self) -> Path:
        return self.folder / "blobs"

    @property
    def git(self) -> Plumbing:
        """Holds the commits of the draft's revisions, and borrows those that the workspace had."""
        return Plumbing(self.folder / "git", self.origin.object_format)

    @property
    def marks(self) -> Path:
        """Holds a file for each landing that stands. It outlives the draft, so that they can be undone."""
        return self.folder.parent / MARKS / self.folder.name

    @cached_property
    def origin(self) -> Origin:
        try:
            document = read_json(self.folder / "origin.json")
        except (OSError, ValueError):
            raise Conflict("draft_lost", f"The draft's files are no longer in {self.folder}. Discard it.") from None
        if document.pop("format") != FORMAT:
            raise Conflict("draft_format", "Another version of Seatwarden made this draft. Land it with that version.")
        return Origin(**document)

    @property
    def workspace(self) -> Path:
        return Path(self.origin.workspace)

    @property
    def lowers(self) -> list[Path]:
        """The overlay's lower layers, topmost first. There is always at least one."""
        return [self.folder.parent / LAYERS / name for name in self.origin.layers]

    @property
    def shared_objects(self) -> list[Path]:
        return self.shared_objects_in("")

    def shared_objects_in(self, tree: str) -> list[Path]:
        return self._in_layers(tree, SHARED_OBJECTS, "objects")

    def shared_large_files_in(self, tree: str) -> list[Path]:
        """The folders whose `lfs` has the Git LFS objects that the workspace had."""
        return [folder.parent for folder in self._in_layers(tree, "lfs", "lfs")]

    def _in_layers(self, tree: str, in_git_folder: str, for_submodule: str) -> list[Path]:
        around = ("", *(f"{folder}/" for folder in parents(tree[:-1]))) if tree else ()
        places = [
            f"{tree}.git/{in_git_folder}",
            *(f"{place_for_submodule(tree, each)}/{for_submodule}" for each in around),
        ]
        layers = (self.folder.parent / LAYERS / name for name in self.origin.object_layers)
        return [folder for layer in layers for place in places if (folder := layer / place).is_dir()]

    def git_folder(self, tree: str) -> str:
        """The path of one that the agent works with, and a final slash."""
        return f"{self.upper}/{git_prefix(self.upper, tree)}"

    def exists(self) -> bool:
        return (self.folder / "origin.json").exists()

    def save_origin(self, origin: Origin) -> None:
        write_json(self.folder / "origin.json", {"format": FORMAT, **asdict(origin)})
        self.__dict__.pop("origin", None)

    def locked(self) -> AbstractContextManager[None]:
        """Held while revisions, landings or updates are recorded. The agent's own writes do not wait for it."""
        return locks.writing([self.blobs])

    def size(self) -> int:
        """The bytes that this draft holds, without the layers that it shares."""
        return sum(sizes([self.folder]))

    def remove(self) -> None:
        """Renamed first, so that a crash leaves no half of a draft under its own name."""
        going = self.folder.with_name(f".{self.folder.name}.removing")
        if self.folder.exists():
            remove_tree(going)
            self.folder.rename(going)
        remove_tree(going)


def stores_in(root: Path) -> list[Store]:
    """The drafts in the data folder's `drafts`."""
    names = os.listdir(root) if root.is_dir() else []
    return [store for name in sorted(filter(_DRAFT_ID.fullmatch, names)) if (store := Store(root / name)).exists()]


def read_json(file: Path) -> Any:
    return decoded(file.read_bytes())


def decoded(data: bytes) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(data)
    return json.loads(data)


def write_json(file: Path, document: object) -> None:
    write_durably(file, encoded(document))


def encoded(document: object) -> bytes:
    """JSON on one line."""
    try:
        return orjson.dumps(document, default=list)
    except TypeError:
        # Only the slower library keeps file names that are not UTF-8.
        return json.dumps(document, separators=(",", ":")).encode()
