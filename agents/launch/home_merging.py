"""Makes one change to a file in a program's home that others may have changed since, and keeps what they did.

Settings are merged by their keys and items, and any other file by its lines.
"""

from typing import Any

from agents.launch import settings_files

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
    return "".join(_merged(*(text.splitlines(keepends=True) for text in texts)) or ()) or None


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
