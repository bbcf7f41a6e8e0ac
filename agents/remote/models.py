"""The console's record of its runners, and of the orders that it has given them."""

from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents.fields import Document
from agents.models import Action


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

    @property
    def key_file(self) -> Path:
        """Holds the key with which this console signs the runner's capabilities."""
        return Path(settings.HOME, "runners", f"{self.name}.key")

    @property
    def status(self) -> str:
        return "revoked" if self.revoked else "offline" if self.trouble else "online"


class Dispatch(models.Model):
    """An order with an effect, stored before it is sent. It stays for as long as the runner keeps data for it."""

    runner = models.ForeignKey(Runner, models.CASCADE, related_name="dispatches")
    action = models.ForeignKey(Action, models.SET_NULL, null=True, related_name="dispatches")
    nonce = models.TextField(unique=True)
    capability = models.TextField()
    # What taints the run if the order was carried out.
    source = models.TextField(default="")
    # The receipt's place in the chain and its digest, once there is one.
    seq = models.IntegerField(null=True)
    receipt = models.TextField(default="")
    # The action ended `unknown`, and the receipt has had its say on that.
    consulted = models.BooleanField(default=False)
