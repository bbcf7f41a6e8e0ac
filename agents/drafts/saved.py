"""Where a restored backup puts the unlanded work of its drafts."""

from pathlib import Path

from django.conf import settings

SAVED = "saved-drafts"


def patch_of(draft_id: str) -> Path:
    return Path(settings.HOME, SAVED, f"{draft_id}.patch")
