import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.vault.samples import KEYS, noise, pem, pem_lines
from vault.known import Known
from vault.redactor import LONG_LIST, SMALL_DOCUMENT_BYTES, Redactor, masks
from vault.stream import Stream, WordStream

VALUE = 'k7#Qz/41 "xw9"?>>é'
LINES = "first: a7Kq\nsecond: Zp02"
redactor = Redactor({"MAIL": VALUE, "PAIR": LINES, "PLAIN": "wq81Lm20xZ"})

SPELLINGS = [
    str,
    quote,
    quote_plus,
    lambda value: quote(value, safe=""),
    lambda value: json.dumps(value)[1:-1],
    lambda value: json.dumps(value, ensure_ascii=False)[1:-1],
    lambda value: json.dumps(json.dumps(value)[1:-1])[1:-1],
    lambda value: repr(value)[1:-1],
    lambda value: value.encode().hex(),
    lambda value: value.encode().hex().upper(),
    lambda value: base64.b64encode(value.encode()).decode(),
    lambda value: base64.urlsafe_b64encode(value.encode()).decode().rstrip("="),
]
values = st.text(st.characters(codec="utf-8"), min_size=8, max_size=80)
pieces = st.sampled_from(
    [
        *(VALUE, LINES, LINES.replace("\n", "\r\n"), "wq81Lm20xZ", "first: a7Kq\n", KEYS["github-token"]),
        *(KEYS["aws-key"], pem(pem_lines(3)), "password=", "TOKEN=", "Bearer ", noise(14), "https://u:", "@"),
        *("[redacted:MAIL]", "[redacted:", "]", '"', " ", "\n", "\r", "é", "報", "\ud800", "x"),
    ]
)
texts = st.lists(pieces, max_size=12).map("".join)


def streamed(chunks):
    stream = Stream(redactor)
    return "".join(map(stream.feed, chunks)) + stream.close()


@given(values, st.sampled_from(SPELLINGS))
def test_a_stored_value_is_masked_in_every_spelling(value, spell):
    stored = Redactor({"S": value})
    assert stored.text(f"«{spell(value)}»") == "«[redacted:S]»"
    assert stored.stored_name({"body": [spell(value)]}) == "S"


@given(values, st.binary(max_size=7), st.binary(max_size=7), st.sampled_from([b"+/", b"-_"]))
def test_a_stored_value_is_masked_inside_longer_base64(value, before, after, alphabet):
    redacted = Redactor({"S": value}).text(base64.b64encode(before + value.encode() + after, alphabet).decode())
    left = redacted.replace("[redacted:S]", "").rstrip("=")
    assert len(left) <= (len(before) + len(after)) * 4 // 3 + 3


@pytest.mark.parametrize(
    "written",
    [r"it\u0027s\u002B\u00229\u0022\u00E9", "it&#39;s+&#34;9&#34;é", r"""it'\''s+"9"é""", 'it\'s+""9""é'],
    ids=[".NET", "Jinja", "shell", "CSV"],
)
def test_a_stored_value_is_masked_however_its_quotes_are_escaped(written):
    assert Redactor({"S": 'it\'s+"9"é'}).text(written) == "[redacted:S]"


def test_a_long_value_is_masked_in_base64_with_line_breaks():
    value = noise(114)
    assert Redactor({"S": value}).text(base64.encodebytes(value.encode()).decode()) == "[redacted:S]\n"


def test_a_value_of_several_lines_is_masked_with_either_line_end():
    assert redactor.text(LINES.replace("\n", "\r\n")) == redactor.text(LINES) == "[redacted:PAIR]"


def test_one_line_of_a_stored_key_is_masked_but_its_heading_is_not():
    lines = pem_lines(3)
    stored = Redactor({"DEPLOY": pem(lines)})
    assert stored.text(f"key.txt:3:{lines[1]}") == "key.txt:3:[redacted:DEPLOY]"
    assert stored.stored_name(pem([])) is None


def test_a_value_under_eight_characters_is_masked_nowhere():
    assert Redactor({"PORT": "80", "PIN": "1234567"}).text("port 80, 1234567") == "port 80, 1234567"


def test_the_longer_of_two_nested_values_is_masked_whole():
    assert Redactor({"A": "abcd1234", "B": "abcd1234wxyz"}).text("abcd1234wxyz") == "[redacted:B]"


def test_a_stored_key_is_masked_under_its_name_rather_than_its_shape():
    key = KEYS["github-token"]
    assert Redactor({"CI": key}).text(f"TOKEN={key}") == "TOKEN=[redacted:CI]"


def test_spans_count_characters():
    text = f"報告\ud800 {VALUE} 🙂 {KEYS['aws-key']}."
    assert [text[span.start : span.end] for span in redactor.spans(text)] == [VALUE, KEYS["aws-key"]]


@given(texts)
def test_redacting_twice_equals_redacting_once(text):
    once = redactor.text(text)
    assert redactor.text(once) == once
    assert redactor.stored_name(once) is None


@pytest.mark.parametrize("value", ["redacted", "credential", "deploy_key"])
def test_a_value_that_is_part_of_a_mask_does_not_nest_masks(value):
    stored = Redactor({"deploy_key": value})
    once = stored.text(f"{value} TOKEN={noise(20)}")
    assert once == stored.text(once) == "[redacted:deploy_key] TOKEN=[redacted:credential]"


def test_a_value_dressed_up_as_a_mask_is_still_masked():
    assert "wq81Lm20xZ" not in redactor.text("[redacted:wq81Lm20xZ]")


def test_masks_lists_each_mask_and_no_placeholder():
    text = redactor.text(f"{VALUE} {{{{secret:MAIL}}}} {KEYS['jwt']} [redacted]")
    assert masks(text) == ["[redacted:MAIL]", "[redacted:jwt]"]


@pytest.mark.parametrize("secret", [LINES, json.dumps(LINES)[1:-1], KEYS["jwt"]])
def test_no_part_of_a_finding_shows_on_either_side_of_a_cut(secret):
    padding = ". " * redactor.margin
    text = padding + secret + padding
    (mask,) = masks(redactor.text(text))
    for cut in range(len(padding) + 1, len(padding) + len(secret), 3):
        assert redactor.excerpt(text, len(padding) - 2, cut) == ". " + mask
        assert redactor.excerpt(text, cut, len(padding) + len(secret) + 2) == mask + ". "


def test_an_excerpt_beside_a_finding_or_past_the_end_is_a_plain_slice():
    text = f"ab {VALUE} cd"
    assert [redactor.excerpt(text, *cut) for cut in [(0, 3), (len(text) - 3, 999), (999, 1000)]] == ["ab ", " cd", ""]


@given(texts, st.integers(1, 40))
def test_a_stream_gives_what_the_whole_text_would(text, size):
    assert streamed(text[start : start + size] for start in range(0, len(text), size)) == redactor.text(text)


@given(st.lists(pieces | st.sampled_from(["open sesame 報 7Kq2", "open ", "\x1b[1 m"]), max_size=12), st.integers(1, 9))
def test_a_stream_of_words_gives_what_the_whole_text_would(parts, size):
    text, with_phrase = "".join(parts), redactor.including(Known({"PHRASE": "open sesame 報 7Kq2"}))
    stream = WordStream(with_phrase)
    passed = "".join(stream.feed(text[start : start + size]) for start in range(0, len(text), size))
    assert passed + stream.close() == with_phrase.text(text)


def test_a_stream_of_words_passes_on_each_word_that_is_whole():
    stream = WordStream(Redactor({"MAIL": "k7Qp2Zr91xW"}))
    chunks = ["It is ", "k7Qp2", "Zr91xW a", "nd 報告"]
    assert list(map(stream.feed, chunks)) == ["It is ", "", "[redacted:MAIL] ", "and 報告"]


def test_a_stream_passes_on_whole_lines_and_holds_what_may_become_a_value():
    stream = Stream(redactor)
    assert stream.feed("building\n50%\r") == "building\n50%\r"
    assert stream.feed("first: a7Kq\n") == ""
    assert stream.feed("second: Zp02\ndone") == "[redacted:PAIR]\n"
    assert stream.close() == "done"


def test_a_stream_without_line_ends_holds_a_bounded_amount_and_cuts_no_value():
    text = f"{VALUE} {KEYS['jwt']} " * 2000
    stream = Stream(redactor)
    passed = "".join(stream.feed(text[start : start + 4099]) for start in range(0, len(text), 4099))
    held = stream.close()
    assert passed + held == redactor.text(text)
    assert len(held) <= 2 * redactor.margin


def test_data_masks_keys_strings_and_credentials_without_changing_the_original():
    original = {VALUE: [{"note": f"is {VALUE}"}], "Password": "Tr0ub4dor-3", "token_count": 123456789, "ok": None}
    copy = json.loads(json.dumps(original))
    assert redactor.data(original) == {
        "[redacted:MAIL]": [{"note": "is [redacted:MAIL]"}],
        "Password": "[redacted:credential]",
        "token_count": 123456789,
        "ok": None,
    }
    assert original == copy


keys = st.sampled_from(["note", "Api_Key", "PassWord", "dB_pWd", "accessToken"]) | texts
documents = st.recursive(
    texts | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=5
)


@given(documents)
def test_a_small_value_is_masked_as_it_is_inside_a_large_one(document):
    assert redactor.data(document) == redactor.data([document, " " * SMALL_DOCUMENT_BYTES])[0]


@given(documents)
def test_an_object_in_a_long_list_is_masked_as_in_a_short_one(document):
    short = [{"note": document}, " " * SMALL_DOCUMENT_BYTES]
    assert redactor.data([*short, *[{}] * LONG_LIST])[:2] == redactor.data(short)


@given(values, st.sampled_from(SPELLINGS))
def test_data_masks_a_stored_value_whatever_json_would_escape_in_it(value, spell):
    assert Redactor({"S": value}).data({"said": [f"«{spell(value)}»"]}) == {"said": ["«[redacted:S]»"]}


def test_data_with_nothing_to_mask_is_the_same_object():
    value = {"token": "{{secret:MAIL}}", "nextPageToken": noise(30), "items": [{"password": "required"}, 1.5, True]}
    assert redactor.data(value) is value


def test_keys_that_get_the_same_mask_keep_their_members():
    assert sorted(redactor.data({VALUE: 1, quote(VALUE): 2}).values()) == [1, 2]


def test_a_stored_value_is_masked_as_a_json_number():
    assert Redactor({"PIN": "80417732"}).data({"pin": 80417732}) == {"pin": "[redacted:PIN]"}


@pytest.mark.parametrize("content", [{"type": "image"}, {"type": "audio"}, {"uri": "file:///a.png"}])
@pytest.mark.parametrize("joint", ["/", "\r\n"])
def test_media_that_holds_a_key_shape_by_chance_stays_intact(content, joint):
    payload = f"iVBO{joint}{KEYS['google-key']}{joint}AA="
    media = {**content, "blob" if "uri" in content else "data": payload}
    assert redactor.text(payload) != payload
    assert redactor.data(media) is media


def test_a_stored_value_does_not_pass_as_media():
    media = {"type": "image", "data": base64.b64encode(VALUE.encode()).decode()}
    assert redactor.data(media)["data"] == "[redacted:MAIL]"


@pytest.mark.parametrize(
    "unit", ["sk-", "-eyJ", "token=", "token" + " " * 50, "://a:", "Bearer ", "BEGIN PRIVATE KEY-----\n"]
)
def test_a_text_made_of_nothing_but_openings_is_got_through(unit):
    text = unit * (200_000 // len(unit))
    assert streamed([text, "\n", VALUE]).endswith("\n[redacted:MAIL]")
