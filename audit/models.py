"""The audit's tables. Only `Event` is evidence; the others serve search and upkeep."""

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper


class SeqField(models.BigIntegerField):
    """SQLite keeps a primary key in the table itself, with no index to write, only if it is spelled `integer`."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        return "integer" if connection.vendor == "sqlite" else super().db_type(connection)


class Event(models.Model):
    """The table behind `chain.Row`. It has no secondary index, so that an append usually dirties one page."""

    seq = SeqField(primary_key=True)
    version = models.SmallIntegerField()
    time = models.BigIntegerField()
    event = models.TextField()
    actor = models.TextField()
    seat = models.TextField()
    run = models.TextField()
    action = models.TextField()
    tool = models.TextField()
    verdict = models.TextField()
    previous = models.BinaryField()
    digest = models.BinaryField()
    hash = models.BinaryField()
    salt = models.BinaryField(null=True)
    payload = models.TextField(null=True)


class Setback(models.Model):
    """An event whose time is earlier than that of the one before it, because the clock was set back."""

    seq = SeqField(primary_key=True)


class Bitmap(models.Model):
    """Which events of one block hold a word that is common in it. See `audit.bitmaps`."""

    word = models.BigIntegerField()
    block = models.IntegerField()
    bits = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["word", "block"], name="one_bitmap_per_word_and_block")]


class Upkeep(models.Model):
    """A single row."""

    indexed = models.BigIntegerField(default=0)
    compactions = models.PositiveIntegerField(default=0)
    has_key = models.BooleanField(default=False)
    keep_days = models.PositiveIntegerField(null=True)
    checked = models.DateTimeField(null=True)
    fault = models.TextField(default="")
    fault_seq = models.BigIntegerField(null=True)
