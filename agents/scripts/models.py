"""The database models for code mode: the seats that have it, and the calls that each script has made."""

from django.db import models

from agents import ids
from agents.models import Action, Seat


class CodeMode(models.Model):
    """A seat with no row cannot run scripts."""

    seat = models.OneToOneField(Seat, models.CASCADE, primary_key=True, related_name="+")


class ScriptCall(models.Model):
    script = models.ForeignKey(Action, models.CASCADE, related_name="+")
    # Not a foreign key: the row is written first, so that no crash leaves a call that its script does not know of.
    action_id = models.CharField(max_length=ids.LENGTH, db_index=True)
