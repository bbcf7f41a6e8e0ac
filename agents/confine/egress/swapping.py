"""Swaps placeholders for secrets in a request's headers, and masks those secrets in the reply.

It is given only the secrets that are bound to one host. A mask is as long as what it covers, so lengths stay true.
"""

import base64
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from agents.confine.egress.messages import Headers
from agents.errors import Failed
from vault.encoded_forms import spellings
from vault.known import encode
from vault.placeholders import PLACEHOLDER, placeholder
from vault.redactor import mask_of

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class BoundSecrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values
        self._names = {placeholder(name).encode(): name for name in values}
        masks = {encode(form): mask_of(name).encode() for name, value in values.items() for form in spellings(value)}
        self._forms = list(masks)
        self._masks = [(mask if len(mask) <= len(form) else b"").ljust(len(form), b"*") for form, mask in masks.items()]
        # How far beyond any one of its bytes a secret can reach.
        self.margin = max(map(len, self._forms), default=0)
        self._finder = BytesAhoCorasick(self._forms, MatchKind.LeftmostLongest)

    def used_in(self, headers: Headers) -> list[str]:
        used: set[str] = set()

        def note(name: str) -> str:
            used.add(name)
            return ""

        for name, value in headers if self.values else ():
            self._replaced(name, value, note, encoded=False)
        return sorted(used)

    def shown(self, headers: Headers) -> Headers:
        """As a card shows them, with `{{secret:NAME}}` for each placeholder that will be swapped."""
        return tuple((name, self._replaced(name, value, _reference, encoded=False)) for name, value in headers)

    def swapped(self, headers: Headers) -> Headers:
        if not self.values:
            return headers
        filled = tuple((name, self._replaced(name, value, self._value, encoded=True)) for name, value in headers)
        if broken := next((name for name, value in filled if _CONTROL.search(value)), None):
            raise Failed("bad_secret", f"The secret for the {broken} header has several lines, so it cannot be sent.")
        return filled

    def masked(self, data: bytes) -> bytes:
        if not self._forms or not (found := self._finder.find_matches_as_indexes(data)):
            return data
        result = bytearray(data)
        for index, start, end in found:
            result[start:end] = self._masks[index]
        return bytes(result)

    def unfinished(self, data: bytes) -> int:
        """Where a secret begins that the next bytes may complete, or else the data's length."""
        earliest = len(data)
        for form in self._forms:
            start = data.find(form[:1], max(0, len(data) - len(form) + 1), earliest)
            while start >= 0 and not form.startswith(data[start:]):
                start = data.find(form[:1], start + 1, earliest)
            if start >= 0:
                earliest = start
        return earliest

    def _value(self, name: str) -> str:
        return self.values[name].strip()

    def _replaced(self, name: str, value: str, by: Callable[[str], str], *, encoded: bool) -> str:
        def replace(data: bytes) -> bytes:
            return PLACEHOLDER.sub(lambda at: encode(by(self._names[at[0]])) if at[0] in self._names else at[0], data)

        scheme, _, credentials = value.partition(" ")
        if name.lower() == "authorization" and scheme.lower() == "basic":
            with suppress(ValueError):
                pair = base64.b64decode(credentials.strip(), validate=True)
                if (filled := replace(pair)) != pair:
                    return f"{scheme} {(base64.b64encode(filled) if encoded else filled).decode('latin-1')}"
        return replace(value.encode("latin-1")).decode("latin-1")


class MaskedStream:
    """Holds back only bytes that could be the start of a secret, so that the events of a stream are not delayed."""

    def __init__(self, secrets: BoundSecrets) -> None:
        self._secrets = secrets
        self._held = b""

    def feed(self, chunk: bytes, *, last: bool) -> bytes:
        data = self._secrets.masked(self._held + chunk)
        cut = len(data) if last else self._secrets.unfinished(data)
        self._held = data[cut:]
        return data[:cut]


def _reference(name: str) -> str:
    return f"{{{{secret:{name}}}}}"


NO_SECRETS = BoundSecrets({})
