"""How far the operator has got with a review: the files marked as viewed, and the last look.

A mark names one version of a file, so it lapses when the file changes again.
"""

from agents.drafts.models import Draft, ReviewProgress
from audit.transaction import transactional


def of(draft: Draft) -> ReviewProgress:
    return ReviewProgress.objects.filter(draft=draft).first() or ReviewProgress(draft=draft)


@transactional
def note_look(draft: Draft, digest: str) -> ReviewProgress:
    """Looking again at the same review keeps the look before it."""
    progress = of(draft)
    if progress.latest != digest:
        progress.previous, progress.latest = progress.latest, digest
        progress.save()
    return progress


@transactional
def forget_looks(draft: Draft) -> None:
    """After a landing or its undo, files leave or join the review although the agent has changed nothing."""
    ReviewProgress.objects.filter(draft=draft).update(latest="", previous="")


@transactional
def mark(draft: Draft, key: str, version: str | None) -> None:
    """None takes the mark away."""
    progress = of(draft)
    progress.viewed.pop(key, None)
    if version is not None:
        progress.viewed[key] = version
    progress.save()
