"""The console's record of its runners, to which seats are pinned. `agents.remote` pairs them and gives them orders."""

from collections.abc import Iterable
from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.fields import Document
from agents.models import Seat


class Runner(models.Model):
    name = models.TextField(unique=True)
    address = models.TextField()
    # Both learnt in pairing: the SHA-256 of its TLS certificate, and the public key of its receipts.
    certificate = models.TextField()
    key = models.TextField()
    epoch = models.IntegerField()
    paired = models.DateTimeField(default=timezone.now)
    revoked = models.DateTimeField(null=True)
    acknowledged = models.DateTimeField(null=True)

    # As of the last visit: what it was started with, and why it could not be used, if it could not.
    offer = Document(null=True)
    trouble = models.TextField(default="")

    # The last receipt of the chain that has been checked, and what is wrong with the next, if anything is.
    receipts = models.IntegerField()
    head = models.TextField()
    broken = models.TextField(default="")

    class Meta:
        app_label = "remote"

    @property
    def key_file(self) -> Path:
        """Holds the key with which this console signs the runner's capabilities."""
        return Path(settings.HOME, "runners", f"{self.name}.key")

    @property
    def status(self) -> str:
        return "revoked" if self.revoked else "offline" if self.trouble else "online"


def faults(among: Iterable[Seat]) -> dict[int, str]:
    """By id, the seats whose runner is `offline` or `revoked`. One that was removed had been revoked."""
    remote = [seat for seat in among if seat.runner]
    statuses = {runner.name: runner.status for runner in Runner.objects.filter(name__in=[s.runner for s in remote])}
    return {seat.id: status for seat in remote if (status := statuses.get(seat.runner, "revoked")) != "online"}
