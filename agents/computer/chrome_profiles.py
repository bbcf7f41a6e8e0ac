"""Finds the operator's Chrome and Chromium profiles, and opens a snapshot of one's cookie database.

The profile's files are only copied. SQLite never opens them, since it would take their locks and replay their journal.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from platformdirs import user_config_path

from agents.errors import Conflict, Invalid

# Under the user's configuration folder: Linux's names, then those of macOS.
BROWSERS = ("google-chrome", "chromium", "Google/Chrome", "Chromium")
# Under the home folder.
SNAP = "snap/chromium/common/chromium"
DATABASES = ("Network/Cookies", "Cookies")
# What was committed last may be only in the write-ahead log, and a journal undoes a write that is half done.
SUFFIXES = ("", "-wal", "-journal")
MAX_BYTES = 256 << 20
MAX_COPIES = 5


def found() -> list[Path]:
    browsers = (*(user_config_path() / name for name in BROWSERS), Path.home() / SNAP)
    return [profile for browser in browsers for profile in _profiles_in(browser)]


def chosen(named: str) -> Path:
    """The profile in that folder or, with none named, the only one that there is."""
    named = named.strip().strip("\"'")
    folder = Path(named).expanduser() if named.startswith("~/") else Path(named)
    try:
        profiles = found() if not named else [folder] if _database(folder) else _profiles_in(folder)
    except OSError as error:
        raise _unreadable(error) from error
    if not profiles or (named and not folder.is_absolute()):
        where = f"in {named}" if named else "in the usual places"
        message = f"profile: there is no Chrome profile {where}. Give the Profile Path that chrome://version shows."
        raise Invalid("no_profile", message)
    if len(profiles) > 1:
        raise Invalid("which_profile", f"profile: name one of {', '.join(map(str, profiles))}.")
    return profiles[0]


@contextmanager
def snapshot(profile: Path, within: Path) -> Iterator[sqlite3.Connection]:
    """A private copy of the database, which is removed afterwards."""
    within.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cookies-", dir=within) as folder:
        try:
            copy = _copied(_database(profile) or profile / DATABASES[-1], Path(folder))
        except OSError as error:
            raise _unreadable(error) from error
        with closing(sqlite3.connect(copy)) as connection:
            connection.row_factory = sqlite3.Row
            # SQLite's message about text that is not UTF-8 would quote it.
            connection.text_factory = lambda text: text.decode(errors="replace")
            try:
                yield connection
            except sqlite3.Error as error:
                message = f"profile: its cookies cannot be read ({error}). Open it in a current Chrome, and try again."
                raise Invalid("bad_profile", message) from None


def _database(profile: Path) -> Path | None:
    return next((profile / name for name in DATABASES if (profile / name).is_file()), None)


def _profiles_in(browser: Path) -> list[Path]:
    return [each for each in (browser / "Default", *sorted(browser.glob("Profile *"))) if _database(each)]


def _copied(database: Path, folder: Path) -> Path:
    """Chrome may be writing, so a copy counts only if no file changed while it was made."""
    for _ in range(MAX_COPIES):
        before, attempt = _stamps(database), Path(tempfile.mkdtemp(dir=folder))
        if sum(size for size, _ in before.values()) > MAX_BYTES:
            raise Invalid("bad_profile", f"profile: its cookies take over {MAX_BYTES >> 20} MiB. Use another profile.")
        with suppress(FileNotFoundError):
            for file in before:
                shutil.copyfile(file, attempt / file.name)
            if _stamps(database) == before:
                return attempt / database.name
    raise Conflict("profile_busy", "Chrome keeps writing its cookies. Try again in a moment, or quit it first.")


def _stamps(database: Path) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for file in (database.with_name(database.name + suffix) for suffix in SUFFIXES):
        with suppress(FileNotFoundError):
            facts = file.stat()
            stamps[file] = facts.st_size, facts.st_mtime_ns
    return stamps


def _unreadable(error: OSError) -> Invalid:
    return Invalid("bad_profile", f"profile: it cannot be copied ({error.strerror}). Check its path and permissions.")
