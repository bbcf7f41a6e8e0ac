"""Takes back what a discarded draft's program left in its home to steer later ones: hooks, instructions and memories.

Drafts share a home, so each launch notes those files at its start and end. Sign-ins and conversations are left alone.
"""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path

from agents.confine.draft.store import read_json, write_json
from agents.drafts import upkeep
from agents.drafts.models import Draft
from agents.errors import Conflict
from agents.launch import home_files, homes
from agents.launch.entry import Entry
from agents.launch.home_merging import ENCODING, Text, changed

# In the draft's folder, out of the program's reach.
RECORDS = "home-changes.json"
SHELL_FILES = (".bash_profile", ".bashrc", ".profile", ".zshenv", ".zshrc")
MAX_BYTES = 64 << 20

_lock = threading.Lock()


@dataclass
class _Record:
    """Of one launch."""

    # From the draft's folder, since a data folder can move.
    home: str
    patterns: list[str]
    # Until the launch ends: the files as they were at its start, and the state of the operator's that were copied in.
    start: dict[str, str] | None
    copied: dict[str, list[int]]
    # By path: what is there, and what is to take its place when the draft is next discarded or restored.
    swaps: Mapping[str, Sequence[Text]] = field(default_factory=dict)
    taken_back: bool = False


def begin(draft: Draft, home: Path, entry: Entry | None) -> None:
    """Call it before the program starts."""
    patterns = [*SHELL_FILES, *(entry.steering_files if entry else ())]
    with _changing():
        records = _ended(draft)
        record = _Record(os.path.relpath(home, draft.folder), patterns, _contents(home, patterns), homes.copied(home))
        _save(draft, [*records, record])


def end(draft: Draft) -> None:
    """If it is never called, as on a full disk, later changes count as the draft's too."""
    with _lock, suppress(OSError):
        _save(draft, _ended(draft))


def discard(draft: Draft) -> None:
    upkeep.discard(draft)
    _reverse(draft, taken_back=True)


def restore(draft: Draft) -> None:
    upkeep.restore(draft)
    _reverse(draft, taken_back=False)


def _reverse(draft: Draft, *, taken_back: bool) -> None:
    """What that did to the files is recorded in place of each launch's changes, for the next call to undo."""
    with _changing():
        records = _ended(draft)
        for record in reversed(records) if taken_back else records:
            if record.taken_back != taken_back:
                home, record.taken_back = _home(draft, record), taken_back
                record.swaps = {path: _swap(home, path, *texts) for path, texts in record.swaps.items()}
                _tell_running(home, record.swaps)
        _save(draft, records)


@contextmanager
def _changing() -> Iterator[None]:
    try:
        with _lock:
            yield
    except OSError as error:
        cause = f"The hooks and memories in the program's home cannot be tracked or changed ({error.strerror})."
        raise Conflict("bad_home", f"{cause} Check the free space in the data folder, then try again.") from None


def _tell_running(home: Path, swaps: Mapping[str, Sequence[Text]]) -> None:
    """A launch that is under way would take these changes for its own, and its discarding would reverse them."""
    for draft in Draft.objects.filter(launches__ended=None, launches__isnull=False):
        records = _stored(draft)
        for record in records:
            if record.start is not None and _home(draft, record) == home:
                texts = {path: changed(path, record.start.get(path), old, new) for path, (new, old) in swaps.items()}
                record.start = {path: text for path, text in (record.start | texts).items() if text is not None}
                _save(draft, records)


def _swap(home: Path, path: str, old: Text, new: Text) -> tuple[Text, Text]:
    """Returns the swap that undoes it."""
    found = _text(home, path)
    wanted = changed(path, found, old, new)
    if wanted is None:
        home_files.remove(home, path)
    else:
        with suppress(IsADirectoryError):  # a folder has taken its place, and steers nobody
            home_files.write(home, path, wanted.encode(ENCODING), executable=wanted.startswith("#!"))
    return wanted, found


def _ended(draft: Draft) -> list[_Record]:
    """Its launches that changed something. One that was still open ends now."""
    records = _stored(draft)
    for record in records:
        if (start := record.start) is not None:
            home = _home(draft, record)
            now, copied = _contents(home, record.patterns), homes.copied(home)
            # A later launch may have copied in a newer file of the operator's.
            paths = (path for path in start.keys() | now.keys() if copied.get(path) == record.copied.get(path))
            record.swaps = {
                path: (now.get(path), start.get(path)) for path in paths if now.get(path) != start.get(path)
            }
            record.start, record.copied = None, {}
    return [record for record in records if record.swaps]


def _stored(draft: Draft) -> list[_Record]:
    try:
        return [_Record(**stored) for stored in read_json(draft.folder / RECORDS)]
    except FileNotFoundError:
        return []


def _save(draft: Draft, records: list[_Record]) -> None:
    if records:
        write_json(draft.folder / RECORDS, [asdict(record) for record in records])
    else:
        (draft.folder / RECORDS).unlink(missing_ok=True)


def _home(draft: Draft, record: _Record) -> Path:
    return Path(os.path.normpath(draft.folder / record.home))


def _contents(home: Path, patterns: Sequence[str]) -> dict[str, str]:
    found, room = {}, MAX_BYTES
    for path in islice(_paths(home, patterns), 2 * homes.MAX_FILES):
        if room > 0 and (text := _text(home, path)) is not None:
            found[path], room = text, room - len(text)
    return found


def _paths(home: Path, patterns: Sequence[str]) -> Iterator[str]:
    for pattern in patterns:
        for top in sorted(home.glob(pattern)):
            yield str(top.relative_to(home))
            for parent, folders, files in () if top.is_symlink() else os.walk(top):
                yield from (os.path.relpath(f"{parent}/{name}", home) for name in (*files, *folders))


def _text(home: Path, path: str) -> Text:
    """A link counts as an empty file, so that it is taken back too."""
    data = home_files.read(home, path)
    return data.decode(ENCODING) if data is not None else "" if os.path.islink(home / path) else None
