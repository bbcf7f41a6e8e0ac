"""Bitmaps of the events that hold each common word, which let a search combine common terms at once.

The full-text index compares two terms event by event, so two common ones that seldom meet would take it through the
whole audit. Here each finished block of events has a bitmap for every word that is common in it. Where a word has
none, the index is asked for that word alone, so a missing bitmap costs only time.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Mapping

from audit import table, tokenizer
from audit.engines.current import engine
from audit.models import Bitmap
from audit.query import Phrase, Query
from audit.timeline import Span

BLOCK = 4096
# A word is common in a block if this many of its events hold it.
COMMON = 32
# A term with more matches than this outside its bitmaps is left to the index, which stops when a page is full.
MAX_LISTED = 20_000


class _TooMany(Exception):
    pass


def of_block(block: int, words: Mapping[int, str]) -> list[Bitmap]:
    """`words` has the indexed text of each of the block's events."""
    # Counted first, since most words are ids that occur once, and a list for each would take much memory.
    counts: Counter[str] = Counter()
    for text in words.values():
        counts.update(set(text.split(" ")))
    holders: dict[str, list[int]] = {word: [] for word, count in counts.items() if count >= COMMON}
    common = set(holders)
    for seq, text in words.items():
        for word in common.intersection(text.split(" ")):
            holders[word].append(seq)
    return [
        Bitmap(word=_key(word), block=block, bits=zlib.compress(_marking(bytearray(BLOCK // 8), block * BLOCK, seqs)))
        for word, seqs in holders.items()
    ]


def forget(first: int, last: int) -> None:
    """Call it when any of these events changes or leaves."""
    Bitmap.objects.filter(block__range=(first // BLOCK, last // BLOCK)).delete()


def flags(query: Query, span: Span) -> str | None:
    """A 1 or a 0 for each event of the span, up to its last match. None if the index will answer sooner."""
    if len(query.phrases) + len(query.filters) < 2 and not query.excluded:
        return None
    found = (1 << len(span)) - 1
    words = [phrase for phrase in query.phrases if len(tokenizer.as_indexed(phrase)) == 1]
    longer = [phrase for phrase in query.phrases if phrase not in words]
    try:
        for group in query.filters:
            found = _any_of(group, span, found)
        for phrase in words:
            found = _holding(phrase, Query(phrases=(phrase,)), span, found)
        for phrase in longer:
            # It has no bitmap, but can only be where its pairs are.
            for word in tokenizer.as_indexed(phrase):
                found &= _stored(word, span, missing=b"\xff")[0]
            found = _holding(phrase, Query(phrases=(phrase,)), span, found)
        found ^= _any_of(query.excluded, span, found)
    except _TooMany:
        return None
    return format(found, "b")[::-1]


def _any_of(phrases: tuple[Phrase, ...], span: Span, among: int) -> int:
    found = 0
    for phrase in phrases:
        found |= _holding(phrase, Query(filters=((phrase,),)), span, among)
    return found


def _holding(phrase: Phrase, alone: Query, span: Span, among: int) -> int:
    """Those of the bits `among` whose events hold the phrase."""
    if not among:
        return 0
    word, *more = tokenizer.as_indexed(phrase)
    found, gaps = (0, [span]) if more else _stored(word, span, missing=b"\0")
    first, last = span.first + (among & -among).bit_length() - 1, span.first + among.bit_length() - 1
    expression = engine().expression(alone)
    seqs: list[int] = []
    for gap in filter(None, (Span(max(gap.first, first), min(gap.last, last)) for gap in gaps)):
        seqs += engine().matches(expression, gap.first, gap.last, MAX_LISTED + 1 - len(seqs), "ASC")
        if len(seqs) > MAX_LISTED:
            raise _TooMany
    return among & (found | int.from_bytes(_marking(bytearray(len(span) // 8 + 1), span.first, seqs), "little"))


def _stored(word: str, span: Span, missing: bytes) -> tuple[int, list[Span]]:
    """The word's bits, of which the lowest is the span's first event, and the parts of the span that have none."""
    blocks = range(span.first // BLOCK, span.last // BLOCK + 1)
    sql = "SELECT block, bits FROM audit_bitmap WHERE word = %s AND block BETWEEN %s AND %s ORDER BY block"
    stored = dict(table.fetch(sql, _key(word), blocks[0], blocks[-1]))
    bits = b"".join(zlib.decompress(stored[block]) if block in stored else missing * (BLOCK // 8) for block in blocks)
    starts = [span.first, *((block + 1) * BLOCK for block in stored)]
    ends = [*(block * BLOCK - 1 for block in stored), span.last]
    gaps = [Span(start, end) for start, end in zip(starts, ends, strict=True) if start <= end]
    return int.from_bytes(bits, "little") >> span.first % BLOCK, gaps


def _marking(bits: bytearray, first: int, seqs: list[int]) -> bytearray:
    for seq in seqs:
        bits[(seq - first) >> 3] |= 1 << ((seq - first) & 7)
    return bits


def _key(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=8).digest(), signed=True)
