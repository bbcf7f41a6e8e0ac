"""Masks secret values, known key shapes and literal credentials, and leaves all else exactly as it was.

Time grows with the text, not with the number of stored values. Redacting twice equals redacting once.
"""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import orjson
from ahocorasick_rs import BytesAhoCorasick, Implementation

from vault import credentials, key_patterns
from vault.encoded_forms import MIN_LENGTH
from vault.known import COLOUR, Known, Without, encode

SMALL_DOCUMENT_BYTES = 16_384
# In a list this long, such as a large card's files, a batch of items is first looked at as a small document.
LONG_LIST = 100
BATCH = 20

_MASK = re.compile(r"\[redacted:[\w.@-]{1,80}\]")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]*+={0,2}\s{0,2}")

_Finder = Callable[[bytes, int], tuple[int, int] | None]
_FINDERS: dict[bytes, tuple[str, _Finder]] = {
    **dict.fromkeys(credentials.PREFIXES, (credentials.LABEL, credentials.find)),
    **{prefix: (shape.label, shape.find) for shape in key_patterns.SHAPES for prefix in shape.prefixes},
}
_FINDER_AT = tuple(_FINDERS.values())


class Span(NamedTuple):
    """`text[start:end]` is to be replaced by `mask`."""

    start: int
    end: int
    mask: str


def masks(text: str) -> list[str]:
    """Every mask in the text, in order."""
    return _MASK.findall(text)


def masked(text: str, spans: Iterable[Span], start: int, end: int) -> str:
    """`text[start:end]`, with a mask for each span that reaches into it."""
    pieces = []
    for span in spans:
        if max(span.start, start) < min(span.end, end):
            pieces += [text[start : span.start], span.mask]
            start = span.end
    return "".join([*pieces, text[start:end]])


class Redactor:
    _personal: "Redactor | None" = None

    def __init__(self, values: Mapping[str, str] = MappingProxyType({})) -> None:
        self._known: tuple[Known, ...] = ()
        self._masks_parts = True
        self._own_masks = {mask_of(label) for label, _ in _FINDER_AT}
        self._prefixes = _prefixes()
        # With this many characters on either side of a cut, every finding that crosses it is seen whole.
        self.margin = key_patterns.MAX_LENGTH
        self.longest_multiline = 0
        self._stored = self._learn(Known(values)) if values else None

    @property
    def knows_values(self) -> bool:
        return bool(self._known)

    def including(self, known: Known) -> Self:
        """A redactor that also masks these values, which are not in the vault."""
        wider = copy.copy(self)
        wider._learn(known)
        return wider

    def with_personal(self, personal: "Redactor | None") -> Self:
        """The same, but that `personal_spans` finds what the other does."""
        if personal is None:
            return self
        wider = copy.copy(self)
        wider._personal = personal
        return wider

    @property
    def masks_personal_data(self) -> bool:
        return self._personal is not None

    def personal_spans(self, text: str, head: str = "") -> list[Span]:
        """The personal data in a text that is about to be cut, since half a value would not be found later.

        For a later part of a file, `head` is the file's beginning, whose headings say what its columns hold.
        """
        if self._personal is None:
            return []
        head = head[: head.rfind("\n") + 1]
        shift, found = len(head), self._personal.spans(head + text)
        return [Span(start - shift, end - shift, mask) for start, end, mask in found if start >= shift]

    def without_parts(self) -> Self:
        """For text that is yet to be decoded and redacted again. A mask on part of a value would leave the rest."""
        narrower = copy.copy(self)
        narrower._masks_parts = False
        return narrower

    def only_values(self) -> Self:
        """A redactor that masks the known values, and no key shapes or literals."""
        narrower = copy.copy(self)
        narrower._prefixes = BytesAhoCorasick([])
        return narrower

    def _learn(self, known: Known) -> Known | None:
        if not known.longest:
            return None
        self._known += (known,)
        self._own_masks = self._own_masks | set(map(mask_of, known.labels))
        self.margin = max(self.margin, known.longest)
        self.longest_multiline = max([self.longest_multiline, *(len(form) for form, _ in known.multiline)])
        return known

    def text(self, text: str) -> str:
        spans = self.spans(text)
        return masked(text, spans, 0, len(text)) if spans else text

    def each(self, texts: Sequence[str]) -> list[str]:
        found = self.spans_of_each(texts)
        return [masked(text, spans, 0, len(text)) if spans else text for text, spans in zip(texts, found, strict=True)]

    def spans_of_each(self, texts: Sequence[str]) -> list[list[Span]]:
        """Many texts in one step, for a redactor that must ask another machine."""
        return [self.spans(text) for text in texts]

    def excerpt(self, text: str, start: int, end: int) -> str:
        """`text[start:end]`, with every finding masked that reaches into it."""
        offset = max(0, start - self.margin)
        window = text[offset : end + self.margin]
        return masked(window, self.spans(window), start - offset, min(end, len(text)) - offset)

    def data(self, value: Any) -> Any:
        """Redact the keys and strings of a JSON value. Any part with nothing to mask is returned as the same object."""
        return value if self._surely_clean(value) else self._value(value)

    def stored_name(self, value: Any) -> str | None:
        """The name of a stored value that a JSON value holds, in any spelling."""
        found = self._stored and self._stored.whole(encode("\0".join(_strings(value))))
        return found[0][2] if found else None

    def value_in(self, data: bytes) -> str | None:
        """The name of a known value that the bytes show, whole or in part. Shapes and literals do not count."""
        plain = COLOUR.sub(b"", data)
        return next((name for known in self._known for _, _, name in known.find(plain)), None)

    def value_among(self, value: Any) -> str | None:
        """`value_in`, for the keys and strings of a JSON value."""
        return self.value_in(encode("\0".join(_strings(value))))

    def spans(self, text: str) -> list[Span]:
        """What to mask, in order and without overlaps."""
        if len(text) < MIN_LENGTH:
            return []
        data = encode(text)
        found = self._findings(data)
        if "\x1b" in text:
            colours = Without(data, COLOUR)
            found = [*(Span(*colours.extent(*at), mask) for *at, mask in self._findings(COLOUR.sub(b"", data))), *found]
        if not found:
            return found
        spans = merged(found) if len(data) == len(text) else list(_in_characters(merged(found), data))
        return self._outside_masks(spans, text)

    def _findings(self, data: bytes) -> list[Span]:
        find = Known.find if self._masks_parts else Known.whole
        found = [Span(start, end, mask_of(name)) for known in self._known for start, end, name in find(known, data)]
        if prefixes := self._prefixes.find_matches_as_indexes(data, True):
            found += _by_form(data, prefixes, {span.end for span in found})
        return found

    def unfinished(self, text: str) -> int:
        """Where a finding of several lines begins that may go on after the end of the text, or else its length."""
        starts = [key_patterns.unfinished(text), credentials.unfinished(text)]
        return min([*starts, *_begun(text, (each for known in self._known for each in known.multiline))])

    def unfinished_words(self, text: str) -> int:
        """As `unfinished`, for a finding of several words. A part of a value is known only once it is whole."""
        forms = [each for known in self._known for each in known.multiword]
        held = max((known.longest_multiword_part for known in self._known), default=0)
        return min([self.unfinished(text), max(0, len(text) - held), *_begun(text, forms)])

    def _outside_masks(self, spans: list[Span], text: str) -> list[Span]:
        """A stored value may be part of a mask, as when a secret's value is its name."""
        own = [match.span() for match in _MASK.finditer(text) if match[0] in self._own_masks]
        kept = []
        for span in reversed(spans):
            while own and own[-1][0] > span.start:
                own.pop()
            if not (own and span.end <= own[-1][1]):
                kept.append(span)
        return kept[::-1]

    def _surely_clean(self, value: Any) -> bool:
        """Most values are small and hold nothing, which one look at their JSON shows sooner than a walk."""
        try:
            document = orjson.dumps(value)
        except orjson.JSONEncodeError:
            return False
        if len(document) > SMALL_DOCUMENT_BYTES or _lower_prefixes().find_matches_as_indexes(document.lower()):
            return False
        if b"\\" not in (line := document.replace(b"\\n", b"")) and b"\\\\" not in document:
            return not any(known.may_be_in(line) for known in self._known)
        return b"\\u001b" not in document and not (self._known and self.value_among(value))

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, list | tuple):
            items = list(self._in_batches(value) if len(value) >= LONG_LIST else map(self._value, value))
            return value if all(new is old for new, old in zip(items, value, strict=True)) else items
        if isinstance(value, int) and self._known and (name := self.value_among(value)):
            return mask_of(name)
        return value

    def _in_batches(self, items: Sequence[Any]) -> Iterator[Any]:
        for start in range(0, len(items), BATCH):
            if self._surely_clean(batch := items[start : start + BATCH]):
                yield from batch
            else:
                yield from (self.data(item) if isinstance(item, dict) else self._value(item) for item in batch)

    def _object(self, value: dict[Any, Any]) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        changed = False
        for key, item in value.items():
            if isinstance(item, str) and isinstance(key, str):
                new_item = item if _is_media(value, key) and not self._is_whole_in(item) else self._member(key, item)
            else:
                new_item = self._value(item)
            new_key = self._value(key)
            changed = changed or new_item is not item or new_key is not key
            # Two keys may get the same mask, and neither member may be lost.
            result[f"{new_key} ({len(result)})" if new_key in result else new_key] = new_item
        return result if changed else value

    def _is_whole_in(self, text: str) -> bool:
        return any(known.whole(encode(text)) for known in self._known)

    def _member(self, key: str, item: str) -> str:
        redacted = self.text(item)
        if redacted is item and len(item) >= MIN_LENGTH and credentials.is_credential(key, item):
            return mask_of(credentials.LABEL)
        return redacted


@cache
def _prefixes() -> BytesAhoCorasick:
    return BytesAhoCorasick(_FINDERS, implementation=Implementation.DFA)


@cache
def _lower_prefixes() -> BytesAhoCorasick:
    """A key of an object is secret-like in any letter case."""
    return BytesAhoCorasick({prefix.lower() for prefix in _FINDERS}, implementation=Implementation.DFA)


def mask_of(label: str) -> str:
    return f"[redacted:{label}]"


def _begun(text: str, forms: Iterable[tuple[str, str]]) -> Iterator[int]:
    """Where the text's end is the start of a spelling. Each comes with an opening that must be there whole."""
    for form, opening in forms:
        start = text.find(opening, max(0, len(text) - len(form) + 1))
        while start >= 0 and not form.startswith(text[start:]):
            start = text.find(opening, start + 1)
        if start >= 0:
            yield start


def _by_form(data: bytes, prefixes: list[tuple[int, int, int]], stored_ends: set[int]) -> Iterator[Span]:
    for index, position, _ in prefixes:
        label, find = _FINDER_AT[index]
        if extent := find(data, position):
            yield Span(*extent, mask_of(label))
        # What follows a stored value will start a word once that is masked.
        elif position in stored_ends and (extent := find(data[position : position + key_patterns.MAX_LENGTH], 0)):
            yield Span(position + extent[0], position + extent[1], mask_of(label))


def merged(found: list[Span]) -> list[Span]:
    """Overlapping findings become one. The sort is stable, so a stored value's name wins over a shape's label."""
    spans: list[Span] = []
    for span in sorted(found, key=lambda span: span.start):
        if spans and span.start < spans[-1].end:
            spans[-1] = spans[-1]._replace(end=max(span.end, spans[-1].end))
        else:
            spans.append(span)
    return spans


def _in_characters(spans: Iterable[Span], data: bytes) -> Iterator[Span]:
    byte = character = 0
    for span in spans:
        start = character + len(data[byte : span.start].decode("utf-8", "surrogatepass"))
        byte, character = span.end, start + len(data[span.start : span.end].decode("utf-8", "surrogatepass"))
        yield Span(start, character, span.mask)


def _is_media(content: dict[Any, Any], key: str) -> bool:
    """MCP carries images, audio and binary resources as base64, where a key shape is mere chance."""
    is_payload = (key == "data" and content.get("type") in ("image", "audio")) or (key == "blob" and "uri" in content)
    return is_payload and _BASE64.fullmatch(content[key]) is not None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
    else:
        yield str(value)
