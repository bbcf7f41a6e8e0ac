"""The database model for a seat's computer options: saved logins and desktop programs.

A seat with no row has neither.
"""

from django.db import models

from agents.fields import Document
from agents.models import Seat


class Options(models.Model):
    seat = models.OneToOneField(Seat, models.CASCADE, primary_key=True, related_name="+")
    keep_logins = models.BooleanField(default=False)
    # The programs that its desktop may open. With none, it has no desktop.
    apps = Document(default=list)
