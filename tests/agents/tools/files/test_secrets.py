import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.errors import Refused
from agents.tools.files import text
from vault.redactor import Redactor

VALUE = "QZ7" + "XJ4" * 6
TWO_LINES = f"{'KW9' * 4}\n{'VB2' * 4}"
REDACTOR = Redactor({"API": VALUE, "PAIR": TWO_LINES})
CONFIG = f'{{"dsn": "{VALUE}", "port": 80}}\n'


@pytest.fixture(autouse=True)
def stored_values(files):
    files.overrides["redactor"] = REDACTOR


def test_source_that_only_mentions_secrets_is_read_unchanged(files):
    source = "token = lexer.next()\npassword: str\n"
    files.put("a.py", source)
    assert files("read", path="a.py")["text"] == source


@pytest.mark.parametrize("spelling", [TWO_LINES, json.dumps(TWO_LINES)[1:-1]])
def test_no_cut_of_a_read_shows_part_of_a_value(files, spelling):
    files.put("a.txt", f"..{spelling}..")
    for offset in range(32):
        for limit in (1, 5, 20, 100):
            page = files("read", path="a.txt", offset=offset, limit=limit)["text"]
            assert set(page.replace("[redacted:PAIR]", "")) <= {"."}


def test_pages_join_into_the_redacted_file_and_masks_do_not_overfill_them(files):
    redactor = files.overrides["redactor"] = Redactor({"A_NAME_LONGER_THAN_ITS_VALUE": "KW9KW9KW9"})
    content = "KW9KW9KW9 and " * 8000
    files.put("a.txt", content)
    pages = [files("read", path="a.txt")]
    while pages[-1]["truncated"]:
        pages.append(files("read", path="a.txt", offset=pages[-1]["next"]))
    assert "".join(page["text"] for page in pages) == redactor.text(content)
    assert max(len(page["text"]) for page in pages) <= 100_000


def test_an_edit_that_copies_a_mask_is_refused(files):
    file = files.put("app.json", CONFIG)
    seen = files("read", path="app.json")["text"]
    with pytest.raises(Refused, match=r"\[redacted:API\]"):
        files("edit", path="app.json", old=seen, new=seen.replace("80", "81"))
    assert file.read_text() == CONFIG


def test_an_edit_beside_a_masked_value_keeps_it(files):
    file = files.put("app.json", CONFIG)
    files("edit", path="app.json", old='"port": 80', new='"port": 81')
    assert file.read_text() == CONFIG.replace("80", "81")


def test_a_right_guess_at_a_value_fails_just_like_a_wrong_one(files):
    files.put("app.json", CONFIG)
    guesses = (f'"dsn": "{VALUE[:3]}', '"dsn": "ABC', VALUE)
    assert {files.resolve("edit", path="app.json", old=old, new="x").failure.code for old in guesses} == {"no_match"}


def test_a_value_does_not_count_as_a_second_match(files):
    file = files.put("a.txt", f"{VALUE} QZ7")
    files("edit", path="a.txt", old="QZ7", new="x")
    assert file.read_text() == f"{VALUE} x"


def test_an_edit_cannot_uncover_a_value_by_renaming_it(files):
    files.put("a.py", f'password = "{"r7Tq" * 4}"\n')
    with pytest.raises(Refused, match="uncover"):
        files("edit", path="a.py", old="password", new="greeting")


def test_a_new_file_with_a_copied_mask_carries_a_warning(files):
    assert "[redacted:API]" in files.resolve("create", path="b", text="dsn=[redacted:API]").preview.warnings[0]


def test_a_diff_shows_no_line_of_a_value(files):
    files.put("a.txt", f"{TWO_LINES}\na\nb\nc\n")
    diff = files.resolve("edit", path="a.txt", old="c", new="C").preview.files[0].diff
    assert diff == "@@ -2,4 +2,4 @@\n [redacted:PAIR]\n a\n b\n-c\n+C\n"


def test_search_shows_masks_and_true_line_numbers(files):
    files.put("a.txt", f"pair {TWO_LINES} end\n{CONFIG}")
    assert [(item["line"], item["text"]) for item in files("search", pattern="end|dsn.*")["items"]] == [
        (2, "[redacted:PAIR] end"),
        (3, '{"dsn": "[redacted:API]", "port": 80}'),
    ]


def test_search_masks_a_value_that_spans_two_blocks_of_a_large_file(files):
    files.put("a.txt", "." * (text.BLOCK - 3) + f"{TWO_LINES} end\n")
    assert files("search", pattern="KW9|VB2|end")["items"] == [
        {"path": "a.txt", "line": 2, "text": "[redacted:PAIR] end"}
    ]


PROBES = ['"', "Q", "QZ7", "A", "redacted", r"\b", r"\B", r"\w", ".", "[A-Q]", "[^ ]", "|", "$", "x{0}"]


@given(st.lists(st.sampled_from(PROBES), min_size=1, max_size=4).map("".join))
def test_no_search_can_tell_one_value_from_another(new_files, pattern):
    results = []
    for value in (VALUE, "-A+" * 5):
        files = new_files()
        files.overrides["redactor"] = Redactor({"API": value})
        files.put("a.txt", f'"{value}"\n')
        results.append(files("search", pattern=pattern))
    assert results[0] == results[1]
