"""Makes one change to a file in a program's home that others may have changed since, and keeps what they did.

Settings are merged by their keys and items, and any other file by its lines.
"""

from collections import Counter
from typing import Any

from agents.launch import settings_files
from agents.tools.files.diffs import PatienceMatcher

# A file's bytes, one character for each. None for a file that is missing.
Text = str | None
ENCODING = "latin-1"


def changed(path: str, found: Text, old: Text, new: Text) -> Text:
    """`found`, with the change that leads from `old` to `new`."""
    if found == old or found is None:
        return new if found == old else None
    texts = (found, old or "", new or "")
    if path.endswith(settings_files.ENDINGS):
        tables = [settings_files.parse(path, text.encode(ENCODING)) if text else {} for text in texts]
        return found if None in tables else settings_files.dump(path, _merged(*tables) or {}).decode(ENCODING)
    # Not `splitlines`, which would take a byte of some UTF-8 characters for a line end.
    lines = (text.removesuffix("\n").split("\n") if text else [] for text in texts)
    return "".join(f"{line}\n" for line in _merged_lines(*lines)) or None


def _merged_lines(found: list[str], old: list[str], new: list[str]) -> list[str]:
    """Lines go by their places, since a blank one or a `fi` may be in the others' changes too."""
    blocks = PatienceMatcher(old, found).get_matching_blocks()
    places = {start + step: at + step for start, at, size in blocks for step in range(size)}
    in_found, in_old = Counter(found), Counter(old)
    # A line that occurs once is known wherever it has been moved to.
    unique = {line: at for at, line in enumerate(found) if in_found[line] == in_old[line] == 1}
    # What comes before the first line, and then what becomes of each.
    slots, last = [[], *([line] for line in found)], 0
    for operation, start, end, new_start, new_end in PatienceMatcher(old, new).get_opcodes():
        sought = (places.get(number, unique.get(old[number])) for number in range(start, end))
        standing = [at + 1 for at in sought if at is not None]
        last = max(standing, default=last)
        if operation != "equal":
            for slot in standing:
                del slots[slot][0]
            added = new[new_start:new_end]
            is_back_already = all(in_found[line] for line in added) and not all(in_old[line] for line in added)
            slots[last] += [] if is_back_already else added
    return [line for lines in slots for line in lines]


def _merged(found: Any, old: Any, new: Any) -> Any:
    """None stands for a key that is missing."""
    if found == old:
        return new
    if all(isinstance(each, dict | None) for each in (found, old, new)) and found:
        old, new = old or {}, new or {}
        values = {key: _merged(found.get(key), old.get(key), new.get(key)) for key in found | new}
        return {key: value for key, value in values.items() if value is not None}
    if all(isinstance(each, list | None) for each in (found, old, new)) and found:
        old, new = old or [], new or []
        kept = [item for item in found if item in new or item not in old]
        return kept + [item for item in new if item not in old and item not in kept]
    return found
