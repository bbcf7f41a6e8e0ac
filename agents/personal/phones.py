"""Finds phone numbers in text, and validates them with the numbering plans of `phonenumbers`.

Bare digits could be any id, so a number counts only with a country code, in a national grouping, or under a label.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain

import phonenumbers
from phonenumbers import NumberParseException, PhoneMetadata, PhoneNumber, PhoneNumberFormat

from agents.personal.columns import cells_under
from agents.personal.patterns import ENDS, STARTS, WHOLE, Found, digits_of

MIN_DIGITS, MAX_DIGITS = 7, 17
MAX_LIST_LENGTH = 400
# Where a number with a leading 0 and no label is looked up.
REGIONS = ("GB", "DE", "FR", "NL", "BE", "CH", "AT", "IT", "SE", "IE", "AU", "NZ", "IN", "JP", "KR", "ZA")

_LINE_KINDS = (
    *("fixed_line", "mobile", "toll_free", "premium_rate", "shared_cost"),
    *("personal_number", "voip", "pager", "uan", "voicemail"),
)
_NAMES = (
    r"(?:phone|contact[ _-]?(?:number|no)|rufnummer"
    r"|(?<![a-z])(?:tel|tél|mobile?|cell|celular|fax|whatsapp|msisdn|telefoo?n[eo]?|teléfono|handy))"
)
_NAMED = rf"{_NAMES}s?(?:[ _.-]{{0,2}}(?:number|nummer|num|no|nr|\d)s?)?"
NAME = re.compile(_NAMED, re.IGNORECASE)
# What stands between a label and its numbers, as in a vCard's `TEL;TYPE=HOME:` or a cell's `415… or 212… (work)`.
_QUALIFIER = r"(?:home|work|office|mobile|cell|voice|main|primary|pref|type|label|number|value|e164|ext|or)(?![a-z])"
_IN_LINE = rf"(?:[^\w\r\n\]}}]|[\d_]|{_QUALIFIER}){{0,{MAX_LIST_LENGTH}}}+"
_VALUES = re.compile(_IN_LINE, re.IGNORECASE)
# The values are in brackets, in the lines of a list, on the next line, or in the rest of the label's line.
_LABEL = re.compile(
    rf"(?:{_NAMED}(?: is)?|\b(?:call|text|reach) (?:me|us|her|him) (?:at|on))(?=("
    rf"[\"' :=]{{1,9}}+(?:\[(?:[^\w\]]|[\d_]|{_QUALIFIER}){{0,{MAX_LIST_LENGTH}}}+"
    rf"|\{{(?:[^\w}}]|[\d_]|{_QUALIFIER}){{0,{MAX_LIST_LENGTH}}}+)"
    rf"|: *\r?\n(?:(?: *- {_IN_LINE}\n?\r?\n?){{1,20}}+|{_IN_LINE})|\]?{_IN_LINE}))",
    re.IGNORECASE,
)
_CANDIDATE = re.compile(
    rf"(?=[\d+(]){STARTS}(?=[\d ()./+-]{{7}})\(?(?:\+(?: (?=\d{{1,3}} [\d(]))?)?\(?\d{{1,17}}+"
    r"(?:(?:\)? ?[-./]? ?\(?)\d{1,12}+){0,7}"
)
# How a number begins that can count without a label.
_PROMISING = re.compile(r"[+(0]|1[ .-]?\(?\d{3}|\d{3}[ .-]\d{3}[.-]\d{4}")
# Seven or more numbers of one width, as in a matrix or a dump.
_SERIES = re.compile("|".join(rf"(?:\d{{{width}}} ){{6,}}\d{{{width}}}(?!\d)" for width in range(3, 7)))
_DIGITS = re.compile(r"\d+")
# The tail of a long number in groups of four, a row of bytes, or a negative number.
_IN_A_ROW = re.compile(
    r"(?<=\s\d{4} )\d{4} \d{4}|(?<=\s(?:\d[\da-f]|[a-f]\d) )\d\d \d\d |(?:\d\d ){5}(?:\d[\da-f]|[a-f]\d)\s|(?<=\s-)0"
)
_ENDS = re.compile(rf"{ENDS}(?!:\d)|x\d")
_ENDS_UNDER_LABEL = re.compile(rf"{WHOLE}|{_ENDS.pattern}")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}([.-])\d{3}\1|\d{3} \d{3}-)\d{4}")
_OTHER_THING = re.compile(
    r"\(?\+?(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d(?!\d)|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d(?!\d)"
    r"|\d{1,3}(?:\.\d{1,3}){3}\Z|\d+\.\d+(?: |\Z)|\d{5}-\d{4}\Z|\d{3}-\d\d-\d{4}\Z)"
    # A latitude and a longitude in degrees and minutes, with or without seconds.
    r"|\+[0-8]\d[0-5]\d(?:-[01]\d\d|[0-5]\d-[01]\d\d[0-5]\d)[0-5]\d\Z"
)


def numbers(text: str) -> Iterator[Found]:
    if not (first := _CANDIDATE.search(text)):
        return
    position, under_labels = first.start(), _under_labels(text)
    while match := _CANDIDATE.search(text, position):
        start, position = match.span()
        labelled = bool(under_labels[start])
        if not labelled and (series := _SERIES.match(text, start)):
            # The last of them may begin a number.
            position = text.rindex(" ", start, series.end())
            continue
        if len(digits_of(match[0])) < MIN_DIGITS or _IN_A_ROW.match(text, start):
            continue
        ends = [group.end() for group in _DIGITS.finditer(text, start, position)]
        ending = _ENDS_UNDER_LABEL if labelled else _ENDS
        candidates = (text[start:end] for end in reversed(ends) if ending.match(text, end))
        if (labelled or _PROMISING.match(text, start)) and (found := _first_number(tuple(candidates), labelled)):
            position = start + len(found[0])
            # A bracket that the number does not close belongs to the sentence.
            yield start + (found[0][0] == "(" and ")" not in found[0]), position, found[1]
        else:
            # A number may follow a date or a count.
            position = ends[0]


def _under_labels(text: str) -> bytearray:
    """For each character, whether a number that begins there has a label or a heading."""
    marks = bytearray(len(text))
    cells = filter(None, (_VALUES.match(text, *cell) for cell in cells_under(rf"{_NAMED}|portable", text)))
    labels = (label.span(1) for label in _LABEL.finditer(text))
    for start, end in chain((cell.span() for cell in cells), labels):
        marks[start:end] = b"\1" * (end - start)
    return marks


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
        digits = "".join(groups)
        for region, plan in _plans():
            for number in _parsed(bare, region) if plan.fullmatch(digits) else ():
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


@cache
def _plans() -> list[tuple[str, re.Pattern[str]]]:
    """Each region with a pattern that all its valid numbers match, which is far quicker to try than parsing is."""
    plans = []
    for region in REGIONS:
        # A British number may be one of Guernsey's, which has a plan of its own.
        sharing = phonenumbers.region_codes_for_country_code(phonenumbers.country_code_for_region(region))
        kinds = (getattr(PhoneMetadata.metadata_for_region(each), kind) for each in sharing for kind in _LINE_KINDS)
        patterns = [each.national_number_pattern for each in kinds if each and each.national_number_pattern]
        plans.append((region, re.compile(f"0?(?:{'|'.join(patterns)})")))
    return plans
