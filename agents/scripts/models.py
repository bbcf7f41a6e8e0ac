"""The database model for the calls that each script has made."""

from django.db import models

from agents import ids
from agents.models import Action


class ScriptCall(models.Model):
    script = models.ForeignKey(Action, models.CASCADE, related_name="+")
    # Not a foreign key: the row is written first, so that no crash leaves a call that its script does not know of.
    action_id = models.CharField(max_length=ids.LENGTH, db_index=True)
