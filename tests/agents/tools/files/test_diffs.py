import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.entries import Entry, Type, file
from agents.tools.files.diffs import describe, unified
from vault.redactor import Redactor

PLAIN = Redactor()


def changed(old, new):
    return describe("a", file(old, 0o644), file(new, 0o644), old, new, PLAIN)


def patched(old, diff):
    lines, result, position = old.splitlines(keepends=True), [], 0
    for row in re.findall(r".*\n(?:\\ No.*\n)?", diff):
        if header := re.match(r"@@ -(\d+),(\d+)", row):
            start = int(header[1]) - (header[2] != "0")
            result += lines[position:start]
            position = start
            continue
        line = row[1:].removesuffix("\n\\ No newline at end of file\n")
        if row[0] != "+":
            assert lines[position] == line
            position += 1
        if row[0] != "-":
            result.append(line)
    return "".join(result + lines[position:])


TEXTS = st.lists(st.sampled_from([*(f"{letter}\n" for letter in "abcdefghijk"), "\n", "z"]), max_size=30).map("".join)


@given(TEXTS, TEXTS, TEXTS, TEXTS)
def test_the_diff_turns_the_old_text_into_the_new(shared, old, new, end):
    old, new = old + shared + end, shared + new + end
    assert patched(old, unified(old, new, PLAIN)) == new


def test_distant_changes_make_separate_hunks():
    old = "".join(f"{number}\n" for number in range(100))
    diff = unified(old, old.replace("10\n", "ten\n").replace("90\n", ""), PLAIN)
    assert re.findall(r"(?m)^[-+@].*", diff) == ["@@ -8,7 +8,7 @@", "-10", "+ten", "@@ -88,7 +88,6 @@", "-90"]


def test_large_shuffled_and_repetitive_texts_are_compared():
    lines = [f"{number}\n" for number in range(40_000)]
    for old, new in [("".join(lines), "".join(reversed(lines))), ("a\nb\n" * 20_000, "b\nb\na\n" * 20_000)]:
        assert patched(old, unified(old, new, PLAIN)) == new


def test_a_change_of_line_ends_alone_is_shown_and_named():
    change = changed(b"a\r\n", b"a\n")
    assert (change.diff, change.note) == ("@@ -1,1 +1,1 @@\n-a\r\n+a\n", "only line ends change")


def test_a_lost_final_newline_is_shown():
    assert changed(b"a\n", b"a").diff == "@@ -1,1 +1,1 @@\n-a\n+a\n\\ No newline at end of file\n"


def test_a_change_between_bytes_that_are_not_utf8_is_shown():
    assert changed(b"\xe4\n", b"\xf6\n").diff == "@@ -1,1 +1,1 @@\n-\\xe4\n+\\xf6\n"


def test_a_change_from_one_secret_to_another_is_shown():
    old, new = (f'password = "{part * 4}"\n' for part in ("r7Tq", "x3Lm"))
    assert unified(old, new, PLAIN).count('password = "[redacted:credential]"') == 2


@pytest.mark.parametrize(
    ("before", "after", "old", "new", "kind", "note"),
    [
        (file(b"a", 0o644), file(b"a", 0o755), b"a", b"a", "mode", "644 to 755"),
        (None, file(b"a", 0o755), b"", b"a", "created", "executable"),
        (file(b"\0", 0o644), file(b"\0\0", 0o644), b"\0", b"\0\0", "changed", "binary, 1 bytes to 2 bytes"),
        (file(b"ab", 0o644), None, None, b"", "deleted", "too large to show, 2 bytes"),
        (None, Entry(Type.LINK, content="b"), b"", b"", "link", "link to b"),
        (file(b"", 0o644), Entry(Type.FOLDER, 0o755), b"", b"", "changed", "file becomes folder"),
    ],
)
def test_what_a_diff_cannot_say_is_in_the_note(before, after, old, new, kind, note):
    change = describe("a", before, after, old, new, PLAIN)
    assert (change.kind, change.note) == (kind, note)


@pytest.mark.parametrize(
    ("old", "new", "diff", "note"),
    [
        (b"a\r\nb\r\n", b"a\r\nc\r\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "CRLF line ends"),
        (b"a\r\nb\r\n", b"a\nc\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "CRLF to LF line ends"),
        (b"a\r\n", b"", "@@ -1,1 +0,0 @@\n-a\n", "CRLF line ends"),
        (b"a\r\n", b"b\rc\r\r\n", "@@ -1,1 +1,1 @@\n-a\n+b\rc\r\n", "CRLF line ends"),
        (b"a\r\n", b"a\r\nb\n", "@@ -1,1 +1,2 @@\n a\r\n+b\n", ""),
        (b"a\n", b"b\r\n", "@@ -1,1 +1,1 @@\n-a\n+b\r\n", ""),
        (b"", b"b\r\n", "@@ -0,0 +1,1 @@\n+b\r\n", ""),
    ],
)
def test_a_file_that_had_crlf_throughout_says_so_once_and_any_other_carriage_return_is_shown(old, new, diff, note):
    change = changed(old, new)
    assert (change.diff, change.note) == (diff, note)
