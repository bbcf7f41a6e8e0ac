"""Saves the unlanded work of drafts for a backup, and closes the drafts of a restored one.

A draft is a whole copy of a workspace, so a backup holds only its change: a patch, and bundles if it has commits.
"""

from pathlib import Path

from agents.confine.draft import revisions, transfers
from agents.confine.draft.branching import Authorship
from agents.confine.draft.store import Store, stores_in
from agents.drafts import lifecycle
from agents.drafts.models import Draft, DraftStatus, root_folder
from agents.drafts.saved import SAVED, patch_of
from agents.errors import Problem
from agents.states import Actor
from audit.events import EventName


def save(folder: Path, missed: list[str]) -> None:
    """Write the files under `folder` as they would lie in a data folder. What is left out is added to `missed`."""
    (folder / SAVED).mkdir()
    # With no draft on disk, the table may not exist yet: an upgrade makes a backup before it migrates.
    stores = stores_in(root_folder())
    discarded = set(Draft.objects.filter(status=DraftStatus.DISCARDED).values_list("id", flat=True)) if stores else ()
    for store in stores:
        if (name := store.folder.name) not in discarded:
            try:
                left = _save(store, folder / SAVED / name)
            except (Problem, OSError) as error:
                left = [f"the work ({error.message if isinstance(error, Problem) else error.strerror})"]
            missed += [f"{each} in the draft {name}" for each in left]


def close_all() -> list[Path]:
    """Mark each draft as having no files, and return the patches of those whose work was saved."""
    patches = []
    for draft in lifecycle.listed().exclude(status=DraftStatus.DISCARDED).order_by("id"):
        if is_saved := patch_of(draft.id).exists():
            patches.append(patch_of(draft.id))
        if is_saved or draft.status == DraftStatus.OPEN:
            summary = f"close a draft after a restore, {'keeping its work as a patch' if is_saved else 'with no work'}"
            lifecycle.set_status(draft, DraftStatus.DISCARDED, EventName.DRAFT_EXPIRED, Actor.CONSOLE, summary)
    Draft.objects.update(size=0)
    return patches


def _save(store: Store, target: Path) -> list[str]:
    """Returns what is left out."""
    frozen = revisions.freeze(store)
    left_out = transfers.save(store, frozen.revision, Authorship(), target, whole_history=False)
    return [*transfers.not_saved(frozen), *left_out]
