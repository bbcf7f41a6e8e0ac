"""The database model for the orders that the console has given its runners."""

from django.db import models

from agents.core.runners import Runner
from agents.models import Action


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
