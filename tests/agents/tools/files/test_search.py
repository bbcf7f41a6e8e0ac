import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from pydantic import ValidationError

from agents.errors import Failed
from agents.tools.files import patterns, ripgrep, text


def test_matching_lines_come_with_path_and_number(files):
    files.put("a.txt", "one\r\ntwo two\r\nthree two")
    files.put("src/b.txt", "\ufefftwo\n".encode("utf-16-le"))
    files.put("c.bin", b"\0two")
    assert files("search", pattern="two$") == {
        "items": [
            {"path": "a.txt", "line": 2, "text": "two two"},
            {"path": "a.txt", "line": 3, "text": "three two"},
            {"path": "src/b.txt", "line": 1, "text": "two"},
        ],
        "truncated": False,
    }


def test_a_path_narrows_the_search(files):
    for path in ("a.txt", "src/b.txt", "src/c.txt"):
        files.put(path, "word")
    assert files.paths("search", pattern="(?i)WORD", path="src") == ["src/b.txt", "src/c.txt"]
    assert files.paths("search", pattern="word", path="src/c.txt") == ["src/c.txt"]


def test_results_are_capped_and_the_cut_is_reported(files):
    files.put("a.txt", "word\n" * 200)
    assert files("search", pattern="word")["truncated"] is False
    files.put("b.txt", "word\n")
    result = files("search", pattern="word")
    assert (len(result["items"]), result["truncated"]) == (200, True)


def test_a_long_line_is_cut_around_its_match(files):
    files.put("a.js", "é" * 5000 + "word" + "y" * 5000)
    (item,) = files("search", pattern="word")["items"]
    assert item["text"] == "…" + "é" * 100 + "word" + "y" * 296 + "…"


def test_line_numbers_run_on_through_a_large_file(files):
    files.put("a.log", "filler line\n" * 300_000 + "word\n")
    assert text.BLOCK < 3_000_000
    assert files("search", pattern="word")["items"] == [{"path": "a.log", "line": 300_001, "text": "word"}]


def test_every_file_of_a_large_folder_is_searched(files):
    for number in range(600):
        files.put(f"{number:03}.txt", f"n{number}\n")
    assert files.paths("search", pattern="^n(0|499|500|599)$") == ["000.txt", "499.txt", "500.txt", "599.txt"]


def test_a_pattern_that_ripgrep_cannot_take_is_still_searched(files):
    files.put("a.txt", "f(x)\n")
    assert ripgrep.widened(r"\Qf(x)\E") is None
    assert files.paths("search", pattern=r"\Qf(x)\E") == ["a.txt"]


def test_nested_repetition_does_not_backtrack(files):
    files.put("a.txt", "a" * 5000 + "!")
    assert files.paths("search", pattern=r"\A(a+)+$") == []


def test_a_broken_pattern_is_a_bad_argument(files):
    with pytest.raises(ValidationError, match="not a valid pattern"):
        files("search", pattern="f(")


def test_patterns_and_names_that_look_like_options_are_text(files):
    files.put("-", "--version\n")
    files.put("--help", "--version\n")
    files.put("other", "nothing\n")
    assert ripgrep.candidates(files.root, ["-", "--help", "other"], "--version", 60) == ["-", "--help"]


def test_no_configuration_reaches_ripgrep(files, monkeypatch):
    files.put("a.txt", "word")
    files.put(".ignore", "a.txt")
    files.put("rg", f"#!/bin/sh\n: > {files.root}/ran\n").chmod(0o755)
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(files.put("rgrc", f"--pre={files.root}/rg\n")))
    monkeypatch.setenv("PATH", str(files.root))
    assert files.paths("search", pattern="word") == ["a.txt"]
    assert not (files.root / "ran").exists()


def test_a_stopped_search_ends(files):
    files.put("a.txt", "word")
    _, act = files.prepare("search", pattern="word")
    files.context.cancelled.set()
    with pytest.raises(Failed, match="stopped"):
        act()


TOKENS = r"a é . \w \W \s \S \d \b \B ^ $ | * + ? {2} [a-z] [^a] [a&&b] \< \- (?i) (a|é) ] }"
LINES = [b"a", b"aa a", "aé".encode(), "É".encode(), b"a\xe9a", b"<a-1>", b"& ]}", b"a\r", b" ", b""]


@example("$^")
@given(st.lists(st.sampled_from([*TOKENS.split(), " "]), min_size=1, max_size=4).map("".join))
def test_ripgrep_rules_out_no_file_that_the_search_would_match(new_files, pattern):
    try:
        matcher = patterns.regex(pattern)
    except ValueError:
        assume(False)
    files = new_files()
    names = {files.put(str(number), line + b"\n").name: line for number, line in enumerate(LINES)}
    seen = {name: line.removesuffix(b"\r").decode(errors="replace").encode() for name, line in names.items()}
    assert files.paths("search", pattern=pattern) == [name for name in names if matcher.search(seen[name])]
