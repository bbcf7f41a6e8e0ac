"""The database models for drafts, their reviews, and what the operator has set for a seat's drafts.

A draft's files are in its folder. Its row says whose it is and what has become of it.
"""

from enum import StrEnum
from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents import ids
from agents.fields import Document, RedactedDocument
from agents.models import Run, Seat


class DraftStatus(StrEnum):
    OPEN = "open"
    LANDED = "landed"
    DISCARDED = "discarded"


def root_folder() -> Path:
    return Path(settings.HOME, "drafts")


class Draft(models.Model):
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    seat = models.ForeignKey(Seat, models.PROTECT, related_name="drafts", db_index=False)
    # A run whose name returns gets the draft back, so `run` is the latest one that worked in it.
    run_name = models.TextField()
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="drafts")
    # The draft that this one was copied from, and lands into.
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    # The real path of the workspace when the draft was made. The seat may have moved on since.
    workspace = models.TextField()
    status = models.TextField(default=DraftStatus.OPEN.value)
    # What the agent said when it submitted the draft for review.
    title = models.TextField(default="")
    summary = models.TextField(default="")
    submitted = models.DateTimeField(null=True)
    # The bytes that it took up when it was last measured, without the shared dependencies.
    size = models.BigIntegerField(default=0)
    created = models.DateTimeField(default=timezone.now)
    # When it landed or was discarded.
    closed = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["seat", "run_name", "id"], name="draft_by_run_name")]

    @property
    def folder(self) -> Path:
        return root_folder() / self.id


class DraftOptions(models.Model):
    """A seat with no row has the default limits, and no value is let in."""

    seat = models.OneToOneField(Seat, models.CASCADE, primary_key=True, related_name="+")
    # Only the limits that the operator has set, by name.
    limits = Document(default=dict)
    # The settings of untracked env files that a draft gets as they are, and not as placeholders.
    let_in = Document(default=list)


class Comment(models.Model):
    """What the operator says of a line, a file or the whole draft."""

    draft = models.ForeignKey(Draft, models.CASCADE, related_name="comments")
    path = models.TextField(default="")
    # The version of the file that the line counts in. With `removed` it counts in the file as it was before the draft.
    version = models.TextField(default="")
    line = models.IntegerField(null=True)
    removed = models.BooleanField(default=False)
    quote = RedactedDocument(default=str)
    text = RedactedDocument()
    # When the draft was sent back with it, and when it was given to the agent.
    sent = models.DateTimeField(null=True)
    delivered = models.DateTimeField(null=True)


class ReviewProgress(models.Model):
    draft = models.OneToOneField(Draft, models.CASCADE, primary_key=True, related_name="+")
    # The version of each file that was marked as viewed.
    viewed = Document(default=dict)
    # The digests of the last two different reviews that the operator opened.
    latest = models.TextField(default="")
    previous = models.TextField(default="")
