"""The database model for a connector: its settings, the tools it offers and those that the operator trusts."""

from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents import ids
from agents.fields import Document

DEFAULT_TIMEOUT_SECONDS = 300


class Connector(models.Model):
    # A connector that is removed and added again has another id, so no approval carries over.
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    name = models.TextField(unique=True)
    # These four may hold `{{secret:NAME}}`.
    url = models.TextField(default="")
    headers = Document(default=dict)
    command = Document(default=list)
    env = Document(default=dict)
    cwd = models.TextField(default="")
    # Whether its command runs in the sandbox, and whether it holds its keys there in place of placeholders.
    confined = models.BooleanField(default=True)
    real_keys = models.BooleanField(default=False)
    # What the operator gave its sandbox, and the hosts that they then approved on cards.
    folders = Document(default=list)
    read_only_folders = Document(default=list)
    hosts = Document(default=list)
    approved_hosts = Document(default=list)
    # What its command was found to need. Stored, so that a server cannot widen it by changing a file.
    needs = Document(default=dict)
    # With none, it serves every seat.
    seats = Document(default=list)
    timeout_seconds = models.IntegerField(default=DEFAULT_TIMEOUT_SECONDS)
    # By the upstream's name for each tool: its `definition` and `digest` as last listed.
    offered = Document(default=dict)
    # The same as they were when trusted, with the tool's `access` and `alias`.
    pins = Document(default=dict)
    # The tools that the operator left out. Each stays held, whatever it is changed to, until they class it by name.
    declined = Document(default=list)
    created = models.DateTimeField(default=timezone.now)

    @property
    def folder(self) -> Path:
        return Path(settings.HOME, "connectors", self.name)

    @property
    def home(self) -> Path:
        """The home folder of its sandbox, with the packages that it has downloaded."""
        return Path(settings.HOME, "connector-homes", self.name)

    @property
    def texts(self) -> list[str]:
        """Every setting in which a secret can stand."""
        return [self.url, *self.headers.values(), *self.command, *self.env.values()]

    def serves(self, seat: str) -> bool:
        return not self.seats or seat in self.seats
