"""The database models for the chat bot, its paired person, and the messages that it keeps up to date."""

import secrets

from django.db import models

from agents import ids
from agents.fields import RedactedDocument


def new_key() -> str:
    return secrets.token_hex(16)


class Bot(models.Model):
    """There is one row at most. Its tokens are in the vault."""

    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    service = models.TextField()
    url = models.TextField()
    name = models.TextField()
    # Of the operator token at the time, so that rotating the token ends the pairing.
    token_hash = models.TextField()
    code_hash = models.TextField()
    code_expires = models.DateTimeField()
    # The service's ids of the paired person and of their private conversation with the bot.
    person = models.TextField(default="")
    conversation = models.TextField(default="")
    person_name = models.TextField(default="")


class Post(models.Model):
    """The message for one card or one submission of a draft. The row goes once the message says how it ended."""

    # All that its buttons carry. What they answer is kept here, where the service cannot change it.
    key = models.TextField(primary_key=True, default=new_key)
    bot = models.ForeignKey(Bot, models.CASCADE, related_name="posts")
    kind = models.TextField()
    subject = models.TextField()
    # A card's digest, or when a draft was submitted.
    version = models.TextField()
    digest = models.TextField()
    body = RedactedDocument()
    # Why it cannot be approved in the chat. Empty if it can.
    withheld = models.TextField()
    note = RedactedDocument(default=str)
    # Why the last press did nothing, or what the press that counted did.
    remark = RedactedDocument(default=str)
    answered = models.BooleanField(default=False)
    # The service's id of the message, and a hash of what it now says.
    message = models.TextField(default="")
    shown = models.TextField(default="")
