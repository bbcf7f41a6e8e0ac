"""The operator's ways to move files into a draft and out of it without landing. Each is recorded in the audit."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

from django.conf import settings

from agents.confine.draft import bundles, revisions, transfers
from agents.confine.draft import update as updating
from agents.confine.draft.landing import Target
from agents.confine.draft.store import Store
from agents.confine.draft.update import Updated
from agents.confine.journal import BLOCK
from agents.confine.paths import printable
from agents.drafts import landings, lifecycle, live
from agents.drafts.models import Draft
from agents.errors import Conflict, Failed, Invalid
from agents.states import Actor
from audit.events import EventName

MAX_NAMED = 20

Format = Literal["patch", "bundle", "tar"]


def update(draft: Draft, actor: Actor = Actor.OPERATOR) -> Updated:
    """If the operator asked for it, the agent is told with the result of its next command."""
    landings.require_kept(draft)
    store, sight = Store(draft.folder), landings.sight_of(draft)
    parent = draft.parent and Store(draft.parent.folder)
    source = Target(parent.upper, parent) if parent else Target(store.workspace)
    with _explaining("updated"), live.files_of(draft) as root:
        done = updating.update(Target(root, store), source, sight)
    files, marked, kept = ([printable(path) for path in paths] for paths in (done.files, done.marked, done.kept))
    if files or done.has_new_commits:
        summary = "update a draft from its workspace"
        lifecycle.note(draft, EventName.DRAFT_UPDATED, actor, summary, paths=files, conflicts=marked + kept)
        if actor == Actor.OPERATOR:
            live.of(draft).untold.append(_notice(marked, kept))
    return Updated(files, marked, kept, done.has_new_commits)


def export(draft: Draft, folder: Path | None) -> tuple[Path, list[str]]:
    """The folder, and the paths that are held back from it."""
    store = Store(draft.folder)
    if folder:
        folder = folder.resolve()
        # In the workspace the files would have landed unjudged.
        if folder.is_relative_to(store.workspace) or folder.is_relative_to(settings.HOME):
            raise Invalid("bad_folder", "folder: choose one outside the workspace and the data folder.")
    folder = folder or store.folder / "export"
    with _explaining("exported"):
        held_back = transfers.export(store, folder)
    lifecycle.note(draft, EventName.DRAFT_EXPORTED, Actor.OPERATOR, "export a draft", folder=printable(str(folder)))
    return folder, list(map(printable, held_back))


def archive(draft: Draft, form: Format) -> Iterator[bytes]:
    store = Store(draft.folder)
    frozen = revisions.freeze(store)
    revision, by = frozen.revision, landings.authorship_of(draft)
    writers = {
        "patch": partial(transfers.patch, store, revision),
        "bundle": partial(bundles.single, store, revision, by),
        "tar": partial(transfers.tar, store, frozen, by),
    }
    with _explaining("exported"), writers[form]() as path:
        # It stays readable once its folder has been removed.
        file = path.open("rb")
    summary = f"export a draft as a {form}"
    lifecycle.note(draft, EventName.DRAFT_EXPORTED, Actor.OPERATOR, summary, digest=revision.digest)
    return _blocks(file)


def put(draft: Draft, path: str, data: bytes, offset: int, *, is_last: bool) -> int:
    """Take one piece of a file, and return its size so far. The file appears in the draft with its last piece."""
    landings.require_kept(draft)
    path = transfers.inside(path)
    piece = Store(draft.folder).git.folder / f"incoming-{hashlib.sha256(os.fsencode(path)).hexdigest()}"
    with _explaining("given the file"):
        with piece.open("ab" if offset else "wb") as file:
            if file.tell() != offset or offset + len(data) > revisions.MAX_FILE_BYTES:
                piece.unlink()
                cause = "has a gap" if file.tell() != offset else f"is over {revisions.MAX_FILE_BYTES >> 20} MiB"
                raise Conflict("bad_upload", f"The file {cause}, so it was not put into the draft. Send it again.")
            size = offset + file.write(data)
        if is_last:
            lifecycle.reopen(draft, Actor.OPERATOR)
            try:
                with live.files_of(draft) as root:
                    transfers.put(root, path, piece)
            finally:
                piece.unlink()
            lifecycle.note(draft, EventName.DRAFT_RECEIVED, Actor.OPERATOR, f"put {path} into a draft", size=size)
    return size


def _notice(marked: list[str], kept: list[str]) -> str:
    notice = "The operator has merged the workspace's latest changes into this draft."
    if marked:
        notice += f" Resolve the conflict markers in {', '.join(marked[:MAX_NAMED])}; it cannot land until then."
    if kept:
        notice += f" The workspace also changed {', '.join(kept[:MAX_NAMED])}, of which your versions were kept."
    return notice


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, BLOCK), b"")


@contextmanager
def _explaining(verb: str) -> Iterator[None]:
    try:
        yield
    except Failed as problem:
        raise Conflict(problem.code, problem.message) from problem
    except OSError as error:
        advice = "Check the free space and the folder's permissions, then try again."
        raise Conflict("file_error", f"The draft could not be {verb} ({error.strerror}). {advice}") from error
