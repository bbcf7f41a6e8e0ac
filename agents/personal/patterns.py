"""Finds e-mail addresses, card numbers and IBANs in text.

A pattern proposes a candidate of bounded length and a library validates it, so time is linear in the text.
"""

import re
from collections.abc import Iterator
from functools import cache

from publicsuffixlist import PublicSuffixList
from stdnum import iban, luhn

from agents.personal.columns import cells_under

# A value's start and end, and a spelling that is the same however the value is written.
Found = tuple[int, int, str]

# Scripts that are written without spaces are left out, since an address may stand right beside their words.
LETTERS = "0-9A-Za-z\u00c0-\u052f"
# A number that is joined to a word or to other digits is part of an id, a version or a decimal.
STARTS = rf"(?<![{LETTERS}_])(?<![{LETTERS}]-)(?<!\d\.)"
ENDS = rf"(?![{LETTERS}_]|-[{LETTERS}]|\.\d)"
# A column of whole numbers with an empty cell is often saved as decimals.
WHOLE = rf"\.0{ENDS}"
MAX_LABEL_LENGTH = 40

_MAX_MAILBOX_LENGTH = 64
_DOMAIN = re.compile(rf"(?:@|%40)((?:[{LETTERS}-]{{1,63}}+\.){{1,8}}[{LETTERS}]{{2,24}}+)")
# It is matched backwards from the @. An apostrophe belongs to O'Brien, and not to b'text'. Markdown escapes _.
_MAILBOX = re.compile(rf"(?:_\\|[{LETTERS}_.+-]|(?<=\w)['’](?=[odOD](?![a-z]))|B2%)*[{LETTERS}]")
_URL_USER = re.compile(r"://(?:[^\s/:@,;\"']*:)?\Z")
_CODE = re.compile(r"(?:self|this|cls|np|torch|v?\d+\.\d+)\.")
_UNLISTED_ENDINGS = ("example", "test", "invalid", "local", "internal", "corp", "lan")

_CARD = re.compile(
    rf"(?=[2-6]){STARTS}(?=(\d{{13,19}}|\d{{4}}( {{1,2}}|[.-]| - )(?:\d{{6}}\2\d{{4,5}}|\d{{4}}\2\d{{4}}\2\d{{4}}))"
    rf"(\2\d{{3}})?(?:{ENDS}|{WHOLE}))"
)
# A spreadsheet may format a column of card numbers as it does amounts.
_AS_AMOUNT = re.compile(r"[2-6](?<!\d\d)\d{0,2}([,.' ])\d{3}(?:\1\d{3}){3,4}(?!\d)")
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|35|6[0-57])\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"
)
_CARD_NAME = r"(?:card|visa|maestro|\bpan|\bcc)[ _-]?(?:number|num|no)?"
_CARD_LABEL = re.compile(rf"{_CARD_NAME}\W*\Z", re.IGNORECASE)
_ID_LABEL = re.compile(r"(?:(?<![A-Za-z])(?i:id|seed|nonce|inode|order|ts|timestamp|size)|[a-z]Id)\W{1,5}\Z")

_IBAN = re.compile(r"(?:(?<![0-9A-Za-z])|(?<=IBAN))(?=([A-Za-z]{2} ?\d\d(?:(?:  ?|[.-])?[0-9A-Za-z]){11,30}+))")
_WORD = re.compile(r"[0-9A-Za-z]+")


def before(text: str, position: int) -> str:
    """What could be the label of a value that starts here."""
    return text[max(0, position - MAX_LABEL_LENGTH) : position]


def digits_of(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def emails(text: str) -> Iterator[Found]:
    taken = 0
    for match in _DOMAIN.finditer(text):
        at, domain = match.start(), _registered(match[1])
        mailbox = _MAILBOX.match(text[max(taken, at - _MAX_MAILBOX_LENGTH) : at][::-1])
        if not (domain and mailbox) or _CODE.match(domain):
            continue
        start, end = at - mailbox.end(), match.start(1) + len(domain)
        is_login = text[start:at] == "git" or text.startswith((":/", ":~"), end)
        if not (is_login or _URL_USER.search(before(text, start))):
            taken = end
            yield start, end, f"{text[start:at].replace('%2B', '+')}@{domain}".replace("\\", "").casefold()


def cards(text: str) -> Iterator[Found]:
    @cache
    def under_headings() -> set[int]:
        return {digits.start() for cell in cells_under(_CARD_NAME, text) for digits in _WORD.finditer(text, *cell)}

    for match in _AS_AMOUNT.finditer(text):
        if _is_card(number := digits_of(match[0])) and match.start() in under_headings():
            yield *match.span(), number

    for match in _CARD.finditer(text):
        start, label = match.start(), before(text, match.start())
        # Three more digits are more often the security code than the end of a long number.
        for written in (match[1], match[1] + (match[3] or "")):
            number = digits_of(written)
            like_id = written == number and (len(number) not in (15, 16) or _ID_LABEL.search(label))
            if _is_card(number) and (not like_id or _CARD_LABEL.search(label) or start in under_headings()):
                yield start, start + len(written), number
                break


def ibans(text: str) -> Iterator[Found]:
    for match in _IBAN.finditer(text):
        number = ""
        # The words that follow an IBAN look like more of its groups.
        for group in _WORD.finditer(match[1]):
            number, end = number + group[0].upper(), match.start() + group.end()
            if len(number) >= 15 and not _WORD.match(text, end, end + 1) and iban.is_valid(number, check_country=False):
                yield match.start(), end, number
                break


def _is_card(number: str) -> bool:
    return bool(_ISSUED.fullmatch(number) and luhn.is_valid(number))


def _registered(name: str) -> str:
    """The name up to its last top-level domain, since a file's extension or the next sentence may follow."""
    while "." in name:
        rest, _, ending = name.rpartition(".")
        if ending.lower() in _UNLISTED_ENDINGS or _suffixes().publicsuffix(ending):
            return name
        name = rest
    return ""


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, only_icann=True)
