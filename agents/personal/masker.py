"""A redactor that replaces personal data with placeholders.

A placeholder is a keyed hash of its value. It is the same wherever and however the value is written, and without the
seat's key it tells nothing of the value.
"""

import base64
import hmac
import re
from collections.abc import Collection
from typing import Any

from agents.personal import patterns, phones
from agents.personal.kinds import TAG_LENGTH, PersonalKind
from vault.redactor import Redactor, Span, mask_of, merged

_FINDERS = {
    PersonalKind.EMAIL: patterns.emails,
    PersonalKind.IBAN: patterns.ibans,
    PersonalKind.CARD: patterns.cards,
    PersonalKind.PHONE: phones.numbers,
}
# Escapes and colours end in letters, which would pass for part of the value that follows.
_ESCAPE = re.compile(r"\\[nrt]|\\u00[0-7][0-9a-fA-F]|\x1b\[[\d;]{0,20}[mK]")
_LOOK_ALIKES = (("\u00a0\u2007\u2009\u202f", " "), ("\u2010\u2011\u2012\u2013\u2212", "-"))
_BASE64 = re.compile(r"(?:data:[\w/+.-]{1,80};base64,)?[A-Za-z0-9+/]{256,}+={0,2}")
# What a command prints of a UTF-16 file: every other character is a NUL, or stands for one. A model reads past those.
_UTF16 = re.compile("(?:.[\0\ufffd]){6,}+.?", re.DOTALL)
_MAX_FIELD_LENGTH = 100


class Masker(Redactor):
    def __init__(self, kinds: Collection[str], key: str) -> None:
        super().__init__()
        self._finders = [(kind, find) for kind, find in _FINDERS.items() if kind in kinds]
        self._key = key.encode()

    def spans(self, text: str) -> list[Span]:
        if _BASE64.fullmatch(text):
            return []
        spans = self._found(text)
        for run in _UTF16.finditer(text) if "\0" in text or "\ufffd" in text else ():
            at = run.start()
            spans += [Span(at + 2 * start, at + 2 * end - 1, mask) for start, end, mask in self._found(run[0][::2])]
        return merged(spans)

    def _found(self, text: str) -> list[Span]:
        view, spans = _ESCAPE.sub(lambda escape: "\0" * len(escape[0]), text), []
        for characters, plain in _LOOK_ALIKES:
            for character in characters:
                view = view.replace(character, plain)
        for kind, find in self._finders:
            spans += [Span(start, end, self._placeholder(kind, value)) for start, end, value in find(view)]
        return spans

    def _placeholder(self, kind: PersonalKind, value: str) -> str:
        tag = base64.b32encode(hmac.digest(self._key, value.encode(errors="replace"), "sha256")).decode()
        return mask_of(f"{kind}-{tag[:TAG_LENGTH].lower()}")

    def _surely_clean(self, value: Any) -> bool:
        return False

    def _object(self, value: dict[Any, Any]) -> dict[Any, Any]:
        return super()._object({key: self._under(str(key), item) for key, item in value.items()})

    def _under(self, key: str, item: Any, nested: bool = False) -> Any:
        """A key also labels a number, and a key such as `phones` labels all that is listed under it."""
        if isinstance(item, int | float) and item >= 10 ** (phones.MIN_DIGITS - 1):
            return item if (shown := self._member(key, str(item))) == str(item) else shown
        if isinstance(item, list) and phones.NAME.search(key):
            return [self._under(key, each, nested=True) for each in item]
        if isinstance(item, dict) and phones.NAME.search(key):
            return {name: self._under(f"{key} {name}", each, nested=True) for name, each in item.items()}
        return self._member(key, item) if nested and isinstance(item, str) else item

    def _member(self, key: str, item: str) -> str:
        """The key is the label of a short value, as in {"phone": "4155552671"}."""
        is_field = len(item) <= _MAX_FIELD_LENGTH and "\n" not in item.strip()
        label = f"{key[-patterns.MAX_LABEL_LENGTH :]}: " if is_field else ""
        return self.excerpt(label + item, len(label), len(label + item)) if label else self.text(item)
