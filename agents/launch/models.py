"""The database model for a launched program. Each start is one row and one run, also when it resumes a draft."""

from django.db import models
from django.utils import timezone

from agents import ids
from agents.drafts.models import Draft
from agents.fields import Document, RedactedDocument
from agents.models import Run


class Launch(models.Model):
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    run = models.OneToOneField(Run, models.CASCADE, related_name="launch")
    draft = models.ForeignKey(Draft, models.CASCADE, related_name="launches")
    # The name of its entry, or else of its file.
    program = models.TextField()
    # As the operator gave it, without what the entry adds.
    command = RedactedDocument()
    task = RedactedDocument(default=str)
    # The folders of the workspace that came first on its PATH.
    project_path = Document(default=list)
    has_terminal = models.BooleanField()
    started = models.DateTimeField(default=timezone.now)
    ended = models.DateTimeField(null=True)
    # Null after the end if the console stopped first.
    exit_code = models.IntegerField(null=True)
    # The text that its screen showed last.
    screen = RedactedDocument(default=str)
    # It ended by itself with nobody there and no draft to review, and the operator has not looked since.
    unseen = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["ended"], name="launch_by_end"),
            models.Index(fields=["id"], condition=models.Q(unseen=True), name="launch_unseen"),
        ]
