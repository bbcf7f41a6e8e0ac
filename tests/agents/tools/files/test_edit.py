import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine import changes
from agents.errors import Failed
from agents.tools.files.replacement import replaced
from vault.redactor import Redactor


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nC", b"a\r\nb\nC\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\n", "x\r\n", b"x\r\nb\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"Gr\xfc\xdfe\nn=1\n", "n=1", "n=2", b"Gr\xfc\xdfe\nn=2\n"),
        (b"Gr\xfc\xdfe\nn=1\n", "Gr\ufffd\ufffde\nn=1", "Gr\ufffd\ufffde\nn=2", b"Gr\xfc\xdfe\nn=2\n"),
        (b"\xef\xbb\xbfa", "a", "b", b"\xef\xbb\xbfb"),
        ("\ufeffä\r\n".encode("utf-16-be"), "ä", "ö\nü", "\ufeffö\r\nü\r\n".encode("utf-16-be")),
        (b"x = 1", "1", r"$$ $& \1 \g<0>", rb"x = $$ $& \1 \g<0>"),
        (b"", "", "first", b"first"),
    ],
)
def test_an_edit_changes_the_match_and_nothing_else(files, before, old, new, after):
    file = files.put("a.txt", before)
    file.chmod(0o751)
    files("edit", path="a.txt", old=old, new=new)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o751)


@pytest.mark.parametrize(
    ("before", "old", "new", "code"),
    [
        (b"abc", "x", "y", "no_match"),
        (b"a a", "a", "y", "many_matches"),
        (b"aaa", "aa", "y", "many_matches"),
        (b"abc", "", "y", "many_matches"),
        (b"abc", "b", "b", "no_change"),
        (b"a\0b", "a", "y", "binary"),
        pytest.param(b"x" * 8000 + b"\0", "x" * 8000, "y", "binary", id="late NUL"),
        (b"\xff\xfea", "a", "y", "binary"),
        (b"Gr\xfc\xdfe n", "n", "ñ", "encoding"),
    ],
)
def test_an_edit_that_cannot_be_exact_fails_and_leaves_the_file(files, before, old, new, code):
    file = files.put("a.txt", before)
    assert files.resolve("edit", path="a.txt", old=old, new=new).failure.code == code
    assert file.read_bytes() == before


def test_a_huge_file_is_not_loaded(files):
    os.truncate(files.put("a.log", "a"), 2**31)
    assert files.resolve("edit", path="a.log", old="a", new="b").failure.code == "too_large"


def test_the_card_has_the_diff_and_the_audit_only_path_size_and_hash(files):
    files.put("a.txt", "one\ntwo\n")
    resolution, act = files.prepare("edit", path="a.txt", old="two", new="2")
    outcome = act()
    assert resolution.preview.files[0].diff == "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    report = {"path": "a.txt", "kind": "changed", "size": 6, "sha256": hashlib.sha256(b"one\n2\n").hexdigest()}
    assert outcome.result == outcome.record == resolution.record == report


def test_a_link_is_judged_and_edited_as_its_target_and_stays_a_link(files):
    files.put("AGENTS.md", "be brief")
    (files.root / "CLAUDE.md").symlink_to("AGENTS.md")
    assert files.resolve("read", path="CLAUDE.md").touches[0].target == "AGENTS.md"
    assert files("edit", path="CLAUDE.md", old="brief", new="kind")["path"] == "AGENTS.md"
    assert files("read", path="CLAUDE.md")["text"] == "be kind"
    assert (files.root / "CLAUDE.md").is_symlink()


def test_a_file_that_changed_after_it_was_judged_is_left_alone(files):
    file = files.put("a.txt", "one")
    resolution, act = files.prepare("edit", path="a.txt", old="one", new="1")
    file.write_text("one, by the operator")
    assert files.resolve("edit", path="a.txt", old="one", new="1").state != resolution.state
    with pytest.raises(Failed, match="has changed"):
        act()
    assert file.read_text() == "one, by the operator"


def test_two_writers_cannot_lose_each_others_change(files):
    file = files.put("a.txt", "".join(f"<{number}>" for number in range(12)))

    def mark(number):
        while True:
            try:
                return files("edit", path="a.txt", old=f"<{number}>", new=f"[{number}]")
            except Failed as failure:
                assert failure.code == "changed"

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(mark, range(12)))
    assert file.read_text() == "".join(f"[{number}]" for number in range(12))


def test_an_edit_can_be_undone(files):
    file = files.put("a.txt", "one")
    files("edit", path="a.txt", old="one", new="1")
    assert changes.undo(files.context.action_folder) == ["a.txt"]
    assert file.read_text() == "one"


PIECES = st.text("ab\n", max_size=6)


@given(PIECES, PIECES, PIECES, PIECES)
def test_an_edit_of_a_crlf_file_is_the_same_edit_with_crlf(head, old, new, tail):
    def crlf(text):
        return text.replace("\n", "\r\n")

    old = f"\n{old}!"
    assert replaced("a", crlf(head + old + tail), old, new, Redactor()) == crlf(head + new + tail)


@pytest.mark.parametrize(("words", "codec"), [("café°C", "latin-1"), ("名前=太郎", "shift-jis"), ("пёс", "cp1251")])
def test_what_was_read_of_a_file_that_is_not_utf8_can_be_copied_into_an_edit(files, words, codec):
    file = files.put("a.txt", f"{words}\nn=1\n".encode(codec))
    seen = files("read", path="a.txt")["text"]
    files("edit", path="a.txt", old=seen, new=seen.replace("n=1", "n=2"))
    assert file.read_bytes() == f"{words}\nn=2\n".encode(codec)
