"""Finds phone numbers in text, and validates them with the numbering plans of `phonenumbers`.

Bare digits could be any id, so a number counts only with a country code, in a national grouping, or under a label.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import phonenumbers
from phonenumbers import NumberParseException, PhoneNumber, PhoneNumberFormat

from agents.personal.patterns import ENDS, STARTS, Found, before, digits_of

MIN_DIGITS, MAX_DIGITS = 7, 17
# Where a number with a leading 0 and no label is looked up.
REGIONS = ("GB", "DE", "FR", "NL", "BE", "CH", "AT", "IT", "SE", "IE", "AU", "NZ", "IN", "JP", "KR", "ZA")

_NAMES = r"(?:phone|(?<![a-z])(?:tel|tél|mobile?|cell|fax|whatsapp|msisdn|telefoo?n[eo]?|teléfono|handy))"
_NAMED = rf"{_NAMES}s?(?:[ _-]?(?:number|nummer|num|no|nr|\d))?"
_LABEL = re.compile(rf"(?:{_NAMED}(?: is)?|\b(?:call|text|reach) (?:me|us|her|him) (?:at|on))[^\w\n]*\Z", re.IGNORECASE)
_HEADING = re.compile(rf"[\w \"\ufeff]{{0,20}}?{_NAMED}[ \"\r]*", re.IGNORECASE)
_CANDIDATE = re.compile(
    rf"(?=[\d+(]){STARTS}(?=[\d ()./+-]{{7}})\(?\+?\(?\d{{1,17}}+(?:(?:\)? ?[-./]? ?\(?)\d{{1,12}}+){{0,7}}"
)
_DIGITS = re.compile(r"\d+")
# The tail of a long number in groups of four, a row of bytes, or a negative number.
_IN_A_ROW = re.compile(
    r"(?<=\s\d{4} )\d{4} \d{4}|(?<=\s(?:\d[\da-f]|[a-f]\d) )\d\d \d\d |(?:\d\d ){5}(?:\d[\da-f]|[a-f]\d)\s|(?<=\s-)0"
)
_ENDS = re.compile(rf"{ENDS}(?!:\d)|x\d")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}([.-])\d{3}\1|\d{3} \d{3}-)\d{4}")
_OTHER_THING = re.compile(
    r"\(?\+?(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d(?!\d)|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d(?!\d)"
    r"|\d{1,3}(?:\.\d{1,3}){3}\Z|\d+\.\d+(?: |\Z)|\d{5}-\d{4}\Z|\d{3}-\d\d-\d{4}\Z)"
)


def numbers(text: str) -> Iterator[Found]:
    position, cells = 0, set(_cells(text))
    while match := _CANDIDATE.search(text, position):
        start, position = match.span()
        if len(digits_of(match[0])) < MIN_DIGITS or _IN_A_ROW.match(text, start):
            continue
        labelled = start in cells or bool(_LABEL.search(before(text, start)))
        ends = [group.end() for group in _DIGITS.finditer(text, start, position)]
        candidates = tuple(text[start:end] for end in reversed(ends) if _ENDS.match(text, end))
        if found := _first_number(candidates, labelled):
            position = start + len(found[0])
            # A bracket that the number does not close belongs to the sentence.
            yield start + (found[0][0] == "(" and ")" not in found[0]), position, found[1]
        else:
            # A number may follow a date or a count.
            position = ends[0]


@lru_cache(maxsize=4096)
def _first_number(candidates: tuple[str, ...], labelled: bool) -> tuple[str, str] | None:
    """The longest candidate that is valid, or else that plainly is meant as a number, and its E.164 spelling."""
    sized = [each for each in candidates if MIN_DIGITS <= len(digits_of(each)) <= MAX_DIGITS]
    plausible = [each for each in sized if not _OTHER_THING.match(each) or (labelled and each[0] == "+")]
    for written in plausible:
        if number := next(filter(phonenumbers.is_valid_number, _readings(written, labelled)), None):
            return written, phonenumbers.format_number(number, PhoneNumberFormat.E164)
    # Numbering plans change, and people mistype.
    return next(((each, digits_of(each)) for each in plausible if labelled or _has_plain_form(each)), None)


def _readings(written: str, labelled: bool) -> Iterator[PhoneNumber]:
    bare, groups = written.lstrip("("), _DIGITS.findall(written)
    if not labelled and any(len(group) == 1 for group in groups[3:]):
        return
    if bare.startswith("+") or (re.match("00[1-9]", bare) and (labelled or len(groups) > 2)):
        yield from _parsed("+" + bare.removeprefix("+").removeprefix("00"), None)
    elif bare.startswith("0") and (labelled or (len(groups) > 1 and len(digits_of(bare)) >= 9)):
        for region in REGIONS:
            for number in _parsed(bare, region):
                usual = _DIGITS.findall(phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL))
                # London's numbers are often written as 0207 946 0958.
                if labelled or usual[0] == groups[0] or (region == "GB" and len(groups) == 3 and len(groups[0]) == 4):
                    yield number
    elif labelled or _NORTH_AMERICAN.fullmatch(written) or _NORTH_AMERICAN.fullmatch(bare):
        yield from _parsed(written, "US")


def _has_plain_form(written: str) -> bool:
    if written.startswith("+"):
        code, *rest = _DIGITS.findall(written)
        possible = filter(phonenumbers.is_possible_number, _parsed(written, None))
        return bool(rest) and min(map(len, rest)) > 2 and any(str(each.country_code) == code for each in possible)
    return ")" in written and bool(_NORTH_AMERICAN.fullmatch(written))


def _parsed(written: str, region: str | None) -> Iterator[PhoneNumber]:
    with suppress(NumberParseException):
        yield phonenumbers.parse(written, region)


def _cells(text: str) -> Iterator[int]:
    """Where the cells begin that a table's first line heads as phone numbers."""
    head = text[:2000].partition("\n")[0]
    separator = max(",;\t|", key=head.count)
    cell = re.compile(rf'(?:^|[{separator}]) *+(?:"([^"\n]*+)"|([^{separator}\n]*+))', re.MULTILINE)
    columns = {
        index for index, found in enumerate(cell.finditer(head)) if _HEADING.fullmatch(found[1] or found[2] or "")
    }
    column = 0
    for found in cell.finditer(text) if columns else ():
        column = 0 if found.start() == 0 or text[found.start() - 1] == "\n" else column + 1
        if column in columns:
            yield found.start(found.lastindex or 0)
