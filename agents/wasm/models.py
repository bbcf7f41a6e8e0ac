"""The database model for an installed WebAssembly module."""

from typing import Any

from django.db import models
from django.utils import timezone

from agents.fields import Document


class Module(models.Model):
    name = models.TextField(primary_key=True)
    manifest: Any = Document()
    # The seats that may call it. With none, all may.
    seats: Any = Document(default=list)
    # The module's bytes, compressed with gzip.
    packed = models.BinaryField()
    installed = models.DateTimeField(default=timezone.now)
