"""What the operator typed into a page, and the passwords that it held meanwhile.

It stays in this process's memory until the browser closes, and is masked wherever a page shows it afterwards.
"""

import re
from collections.abc import Collection

from vault.encoded_forms import url_escaped

HIDDEN = "[hidden]"
# A shorter text is hidden only in a field, since it would match all over a page.
MIN_LENGTH_IN_TEXT = 4
# A shorter one is masked only where it stands as a word.
MIN_LENGTH_WITHIN_WORDS = 8
# A page may regroup a card number or a code.
_SEPARATORS = r"[\s-]*"


class PrivateText:
    def __init__(self) -> None:
        self._values: set[str] = set()
        # The keys since the last click or special key. A page may take them without showing them in a field.
        self._keys = ""
        self._pattern: re.Pattern[str] | None = None

    @property
    def values(self) -> set[str]:
        return {" ".join(value.split()) for value in (*self._values, self._keys)} - {""}

    def add(self, values: Collection[str]) -> None:
        self._values.update(values)
        self._pattern = None

    def type(self, text: str) -> None:
        self._keys += text
        self._pattern = None

    def press(self, key: str) -> None:
        """A click counts as a key with no name."""
        if key in ("Backspace", "Space"):
            self._keys = self._keys[:-1] if key == "Backspace" else f"{self._keys} "
        else:
            self._values.add(self._keys)
            self._keys = ""
        self._pattern = None

    def edited(self, before: set[str], after: set[str]) -> None:
        """Take the fields' values around a keystroke. A half-typed value is replaced, or it would mask too much."""
        new = after - before
        self._values -= {old for old in before - after if any(value.startswith(old) for value in new)}
        self.add(new)

    def mask(self, text: str) -> str:
        return self.pattern.sub(HIDDEN, text) if self._values or self._keys else text

    @property
    def pattern(self) -> re.Pattern[str]:
        """It means the same in JavaScript."""
        if self._pattern is None:
            long_enough = (value for value in self.values if len(value) >= MIN_LENGTH_IN_TEXT)
            spellings = {spelling for value in long_enough for spelling in (value, *url_escaped(value))}
            longest_first = sorted(spellings, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(_expression, longest_first)) or "(?!)", re.IGNORECASE)
        return self._pattern


def _expression(value: str) -> str:
    characters = re.sub(_SEPARATORS, "", value)
    if len(characters) < MIN_LENGTH_IN_TEXT:
        return re.escape(value)
    spaced = _SEPARATORS.join(map(re.escape, characters))
    return spaced if len(value) >= MIN_LENGTH_WITHIN_WORDS else f"(?<![A-Za-z0-9]){spaced}(?![A-Za-z0-9])"
