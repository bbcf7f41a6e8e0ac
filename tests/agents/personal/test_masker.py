import json
import re

import phonenumbers
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, luhn

from agents.confine.egress.messages import Body, Request
from agents.confine.egress.urls import parse_url
from agents.model_calls.request_body import RequestBody
from agents.personal import phones
from agents.personal.kinds import PLACEHOLDER, PersonalKind
from agents.personal.masker import Masker
from agents.personal.patterns import digits_of
from vault.redactor import Redactor

MASKER = Masker(list(PersonalKind), "key")

WRITTEN = {
    "Write to Ana.Ruiz+news@mail.example.co.uk.": "Write to <email>.",
    "b'ana@example.org', <o'neil@example.ie>, _jörg@müller.de_": "b'<email>', <<email>>, _<email>_",
    "mailto:ana@example.org?x=1 /?to=ana%40example.org": "mailto:<email>?x=1 /?to=<email>",
    "ana@example.org.pdf": "<email>.pdf",
    "请联系ana@example.org获取": "请联系<email>获取",
    "a\\nana@example.org \x1b[1mana@example.org": "a\\n<email> \x1b[1m<email>",
    "+1 (415) 555-2671, (415) 555-2671, 415.555.2671 or 1-800-555-0199": "<phone>, <phone>, <phone> or <phone>",
    "+44 (0)20 7946 0958; 020 7946 0958; 0044 20 7946 0958; (+49) 30 901820": "<phone>; <phone>; <phone>; <phone>",
    "06 12 34 56 78, 06.12.34.56.78, 030/12345678, +91\u00a098765\u00a043210": "<phone>, <phone>, <phone>, <phone>",
    "2024-01-15 415-555-2671 415-555-2672": "2024-01-15 <phone> <phone>",
    "(+14155552671) (415-555-2671)": "(<phone>) (<phone>)",
    'Tel: 07911123456, "phone_number": "4155552671"': 'Tel: <phone>, "phone_number": "<phone>"',
    "+1 555 123 4567 or 0207 946 0958": "<phone> or <phone>",
    'id,name,Phone\r\n4155552670,"Ruiz, A",4155552671\r\n': 'id,name,Phone\r\n4155552670,"Ruiz, A",<phone>\r\n',
    "4111 1111 1111 1111 123, 5555-5555-5555-4444 12/29, 3782 822463 10005": "<card> 123, <card> 12/29, <card>",
    "+ 44 7911 123456, 07911 123456, 4111 - 1111 - 1111 - 1111": "<phone>, <phone>, <card>",
    "IBANDE89370400440532013000, DE89.3704.0044.0532.0130.00": "IBAN<iban>, <iban>",
    "DE89  3704  0044  0532  0130  00": "<iban>",
    "101 102 103 104 105 106 020 7946 0958": "101 102 103 104 105 106 <phone>",
    "card,id\n4111111111111111.0,2\n30569309025904,30569309025904": "card,id\n<card>.0,2\n<card>,30569309025904",
    "ana\\_paz@example.org": "<email>",
    "card;sum\n4.111.111.111.111.111;4.111.111.111.111.111": "card;sum\n<card>;4.111.111.111.111.111",
    "7,4242424242424242,2029": "7,<card>,2029",
    "DE89 3704 0044 0532 0130 00 BIC COBADEFF, gb82west12345698765432.": "<iban> BIC COBADEFF, <iban>.",
    "IBAN:BE68 5390 0754 7034 then FR14 2004 1010 0505 0001 3M02 606": "IBAN:<iban> then <iban>",
}
TABLES = [
    "Customers\r\n\r\nid,phone\r\n4155552670,{0}\r\n",
    "\ufeffsep=;\nid;Phone 1 - Value\n4155552670;{0}",
    "id,phone\r4155552670,{0}\r",
    "id,Phone (work),Mobile #,Contact Number,Phone No.\n4155552670,{0},{0},{0},{0}",
    "name,phone,order\n,{0},4155552670",
    'note,phone\n"two\nlines",{0}\n"say ""hi"", then",{0}\n"never closed,{0}\nx,"{0}"',
    "| id | phone | order |\n|---|---|---|\n| 4155552670 | {0} | 4155552670 |",
    "phone\n{0}\n{0}",
    'id,phone\n4155552670.0,{0}.0\n1,="{0}"\n2,\'{0}\n3,"=""{0}"""',
    'id,Phone 1 - Value\n4155552670,{0} ::: {0}\n1,"{0}, {0}"\n2,{0}/{0}\n3,home: {0}\n4,see order 4155552670',
    "Celular,Portable,Phone (E.164),Customer Primary Contact Phone Number,Tel.-Nr.\n{0},{0},{0},{0},{0}",
    "text\n" * 12 + "| id | **Phone** |\n|---|---|\n| 4155552670 | {0} |\n\n| id | order |\n| 1 | 4155552670 |",
    "+----+-------+\n| id | phone |\n+----+-------+\n| 4155552670 | {0} |",
    "┌────┬───────┐\n│ id │ phone │\n├────┼───────┤\n│ 4155552670 │ {0} │",
    "           id     name       phone\n0  4155552670  Ana Paz  {0}",
    "INSERT INTO t (id, `phone`, n) VALUES (f(1, 2), '{0}', 4155552670),\n('it''s, (', {0}, 1); f(1, 4155552670)",
    "COPY public.t (id, phone) FROM stdin;\n4155552670\t{0}\n\\.\n1\t4155552670",
    '{{"phones": [\n  "{0}",\n  {{"type": "home", "number": "{0}"}}\n], "id": 4155552670}}',
    '{{"phone": {{"number": "{0}"}}, "phone_home": {0}, "phone_id": 4155552670}}',
    "id: 1\nphones:\n  - {0}\n  - '{0}'\norders:\n  - 4155552670",
    'BEGIN:VCARD\nitem1.TEL;type=HOME;type=pref:{0}\n<phone type="work">{0}</phone>\nPhone:\n{0}\n4155552670',
]
INTACT = [
    "import os\n\ndef call(name, phone, wait):\n    sleep(1, limit=3600000)",
    "CA\t+4953-09709\tAmerica/Winnipeg\nUS\t+433649-1161209\tAmerica/Boise",
    "030 012 045 089 040 021 069 033 071 015",
    "0000010 06 12 34 56 78 9a 01 23 45 67 89\nBR -0351-03225",
    "git@github.com:org/repo.git https://ana:pw@example.org/ ana@example.org:/srv icon@2x.png x@self.net q@k.T",
    "react@18.2.0 @types/node@20.1.0-rc.dev actions/checkout@v4 +@pytest.mark.skip getty@tty1.service",
    "2024-01-15 10:30:00 +0100, 01.02.2024 10:30, 03/04/2025 12 +2024-01-15 2024-01-15T10:30:00.123456+02:00",
    "1.0.0+20130313144700 10.0.19045.3803 192.168.100.200 +37.7749295 -122.4194155 0.4111111111111111",
    "1700000000 1700000000000 4155552671 ISBN 978-0-306-40615-7 0-306-40615-2 02134-1234 CVE-2021-44228",
    "@@ -1234,56 +1234,78 @@ +1 2 3 4 5 6 7 8 9 10 11, 100 200 3000, 0644 1000 1000, 00 11 22 33 44 55",
    '4111 1111 1111 1112, DE89 3704 0044 0532 0130 01, "id": 4111111111111111, ord_4111111111111111',
]
around = st.sampled_from([" ", "\n", ", ", '"', "\t", " and ", "|", "\r\n", "="])


def outline(text):
    return re.sub(r"\[redacted:(\w+)-\w+\]", r"<\1>", MASKER.text(text))


def grouped(text, separator):
    return separator.join(re.findall(".{1,4}", text))


@pytest.mark.parametrize("text", WRITTEN)
def test_values_are_masked_as_people_write_them(text):
    assert outline(text) == WRITTEN[text]


@pytest.mark.parametrize("table", TABLES)
def test_a_column_of_phone_numbers_is_masked_however_its_table_was_saved(table):
    assert outline(table.format("4155552671")) == table.format("<phone>")


@pytest.mark.parametrize("region", phones.REGIONS)
def test_a_national_number_is_masked_in_each_region(region):
    for kind in (phonenumbers.PhoneNumberType.FIXED_LINE, phonenumbers.PhoneNumberType.MOBILE):
        number = phonenumbers.example_number_for_type(region, kind)
        national = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
        if national.startswith("0") and len(digits_of(national)) >= 9:
            assert outline(national) == "<phone>"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("nul", ["\0", "\ufffd"])
def test_a_utf_16_file_that_a_command_prints_is_masked(encoding, nul):
    printed = "\ufeffname,phone,mail\r\nZoé,4155552671,ana@example.org".encode(encoding).decode(errors="replace")
    masked = outline(printed.replace("\0", nul))
    assert re.sub("[\0\ufffd]", "", masked) == "name,phone,mail\r\nZo,<phone>,<email>"


@pytest.mark.parametrize("text", INTACT)
def test_code_versions_dates_and_ids_are_left_intact(text):
    assert outline(text) == text


@given(
    st.uuids().map(str) | st.binary(min_size=16).map(bytes.hex).filter(lambda x: len(x) > 34) | st.datetimes().map(str)
)
def test_no_uuid_hash_or_time_is_masked(text):
    assert MASKER.text(text) == text


@st.composite
def spellings(draw):
    """Several ways to write one value."""
    digits = draw(st.text("0123456789", min_size=18, max_size=18))
    card = f"4{digits[:14]}" + luhn.calc_check_digit(f"4{digits[:14]}")
    account = f"DE{iban.calc_check_digits(f'DE00{digits}')}{digits}"
    address = draw(st.from_regex(r"[a-z]{4,9}([._+-][a-z0-9]{1,5})?@[a-z]{5,9}\.(com|de|co\.uk)", fullmatch=True))
    phone = phonenumbers.example_number(draw(st.sampled_from(sorted(phonenumbers.SUPPORTED_REGIONS))))
    forms = (phonenumbers.PhoneNumberFormat.E164, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
    choices = [
        [card, grouped(card, " "), grouped(card, "-")],
        [account, grouped(account, " "), account.lower()],
        [address, address.upper()],
        [phonenumbers.format_number(phone, form) for form in forms],
    ]
    return draw(st.sampled_from(choices))


@given(spellings(), around, around)
def test_a_value_has_one_placeholder_which_depends_on_the_key(written, left, right):
    placeholder = MASKER.text(written[0])
    assert PLACEHOLDER.fullmatch(placeholder[1:-1])
    assert {MASKER.text(f"x{left}{each}{right}y") for each in written} == {f"x{left}{placeholder}{right}y"}
    assert MASKER.text(placeholder) == placeholder != Masker(list(PersonalKind), "other").text(written[0])


@given(st.text("0123456789 +-.()@aDE,\n\\", max_size=200))
def test_findings_are_in_order_and_inside_the_text(text):
    edges = [0, *(edge for span in MASKER.spans(text) for edge in span[:2]), len(text)]
    assert edges == sorted(edges)


def test_only_the_chosen_kinds_are_masked_and_a_key_is_a_label():
    record = {"phone": "4155552671", "order": "4155552671", "to": "ana@example.org"}
    assert Masker(["phone"], "key").data(record) == record | {"phone": MASKER.text("+14155552671")}


def test_a_key_labels_numbers_and_what_is_listed_under_it():
    def record(phone, card):
        return {"phone": phone, "phones": [phone, {"number": phone, "id": 4155552671}], "card": card, "n": 4155552671}

    shown = record(MASKER.text("+14155552671"), MASKER.text("4111111111111111"))
    assert MASKER.data(record(4155552671, 4111111111111111)) == shown
    assert MASKER.data(record("4155552671", "4111111111111111")) == shown


def test_a_model_request_is_masked_but_for_signed_reasoning():
    thought = {"type": "thinking", "thinking": "Try test@example.com."}
    data = json.dumps({"messages": [thought, {"text": "é\nana@example.org"}]}).encode()
    sent = RequestBody(Request("POST", parse_url("https://example.org/"), (), Body.of(data)), Redactor(), MASKER)
    assert json.loads(sent.data) == {"messages": [thought, {"text": f"é\n{MASKER.text('ana@example.org')}"}]}
