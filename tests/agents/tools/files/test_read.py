import os
import tracemalloc
import unicodedata

import pytest

from agents.errors import Failed


def test_a_small_file_is_read_whole_with_its_line_ends(files):
    files.put("a.txt", "one\r\ntwo\n")
    assert files("read", path="a.txt") == {"text": "one\r\ntwo\n", "truncated": False, "next": None}


def test_offset_and_limit_count_characters(files):
    files.put("a.txt", "żółw🐢abc")
    assert files("read", path="a.txt", offset=3, limit=2) == {"text": "w🐢", "truncated": True, "next": 5}
    assert files("read", path="a.txt", offset=5, limit=3) == {"text": "abc", "truncated": False, "next": None}
    assert files("read", path="a.txt", offset=99) == {"text": "", "truncated": False, "next": None}


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Grüße\r\n", "Grüße\r\n" * 2000], ids=["short", "long"])
def test_text_with_a_byte_order_mark_is_decoded(files, codec, text):
    files.put("a.txt", f"\ufeff{text}".encode(codec))
    assert files("read", path="a.txt")["text"] == text


def test_a_picture_is_shown_unless_it_is_too_large_or_only_named_so(files):
    start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    files.put("a", start)
    assert files("read", path="a")["image"] == {
        "type": "image",
        "mimeType": "image/png",
        "data": "iVBORw0KGgoAAAANSUhEUg==",
    }
    for content, complaint in ((start + bytes(3_000_000), "smaller copy"), (b"\0", "binary")):
        files.put("a.png", content)
        with pytest.raises(Failed, match=complaint):
            files("read", path="a.png")


def test_a_very_long_line_comes_in_pages_whatever_the_limit(files):
    line = "".join(f"{number:09}," for number in range(25_000))
    files.put("a.txt", line)
    pages = [files("read", path="a.txt", limit=999_999)]
    while pages[-1]["truncated"]:
        pages.append(files("read", path="a.txt", offset=pages[-1]["next"]))
    assert [len(page["text"]) for page in pages] == [100_000, 100_000, 50_000]
    assert "".join(page["text"] for page in pages) == line


def test_memory_does_not_grow_with_the_file_or_the_offset(files):
    os.truncate(files.put("huge.log", "x" * 200_000), 2**31)
    tracemalloc.start()
    page = files("read", path="huge.log", offset=50_000_000, limit=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert page["next"] == 50_000_005
    assert peak < 10_000_000


def test_a_decomposed_name_opens_as_listed_and_as_composed(files):
    stored = unicodedata.normalize("NFD", "été/mes idées.txt")
    files.put(stored, "here")
    assert stored in files.paths("list")
    assert files("read", path=stored)["text"] == "here"
    assert files("read", path=unicodedata.normalize("NFC", stored))["text"] == "here"


def test_an_absolute_path_inside_the_workspace_is_read(files):
    files.put("a.txt", "here")
    assert files("read", path=f"{files.root}/a.txt")["text"] == "here"
    assert files.resolve("read", path=f"{files.root}/a.txt").touches[0].target == "a.txt"


@pytest.mark.parametrize(("path", "code"), [("no.txt", "not_found"), ("d", "not_a_file"), ("d/a/b", "not_a_folder")])
def test_what_is_not_a_file_fails_with_its_cause(files, path, code):
    files.put("d/a", "")
    with pytest.raises(Failed) as caught:
        files("read", path=path)
    assert caught.value.code == code
