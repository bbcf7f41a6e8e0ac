"""Writes a backup file, whether or not a console is running.

The file is private to its owner, and appears only once it is complete and on disk.
"""

import os
import tempfile
from contextlib import ExitStack, closing
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from agents import progress
from agents.confine import entries
from audit import keys
from console.storage.backups import contents, drafts, files, records, tables
from vault import disk


def make(path: Path) -> list[str]:
    """It takes the place of any file at the path. Returns what one might expect in it, and is not."""
    missed = [f"{name} (not Seatwarden's)" for name in os.listdir(settings.HOME) if not contents.is_known(name)]
    with tempfile.TemporaryDirectory(prefix=".seatwarden-", dir=path.parent) as folder, ExitStack() as reading:
        # The checkpoint must not be ahead of the events, nor its event archived already.
        with keys.lock("removal"), keys.lock("checkpoint"):
            reading.enter_context(tables.snapshot())
            signing = list(files.read(settings.HOME, contents.SIGNING, missed))
        migrations = sorted(MigrationRecorder(connection).applied_migrations())
        header = records.Header(version("seatwarden"), timezone.now().isoformat(timespec="seconds"), migrations)
        rows = reading.enter_context(closing(tables.read(tables.tables_for_migrations(migrations))))
        # Files come after the snapshot began, so every archive and screenshot that it names is there.
        progress.begin("saving drafts")
        drafts.save(Path(folder), missed)
        saved = files.read(Path(folder), [contents.SAVED_DRAFTS], missed)
        stored = chain(files.read(settings.HOME, contents.INSIDE, missed), saved)
        body = chain(
            signing,
            progress.counted("writing rows", rows, lambda record: len(record[-1])),
            progress.counted("writing files", stored, lambda record: record[0] == "file"),
        )
        partial = Path(folder, "backup")
        partial.touch(0o600)
        with partial.open("wb") as file:
            records.write(file, header, body)
            file.flush()
            progress.begin("waiting for the disk")
            disk.sync(file.fileno())
        partial.replace(path)
    entries.sync_folder(path.parent.resolve(), ".")
    return missed
