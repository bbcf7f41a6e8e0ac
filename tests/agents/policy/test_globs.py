import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.policy.globs import BroadGlob, Glob, NarrowGlob, escape, words_in
from agents.policy.touches import Kind


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("src/*", "src/a.py", True),
        ("src/*", "src/lib/a.py", False),
        ("src/**", "src/lib/a.py", True),
        ("src/**", "src", True),
        ("src/**", "src2/a.py", False),
        ("src/", "src/lib/a.py", True),
        ("./src/*.py", "src/a.py", True),
        ("**/*.py", "a.py", True),
        ("**/a.py", "src/data.py", False),
        ("**.py", "src/lib/a.py", True),
        ("a/**/b", "a/b", True),
        ("key[0-9].?", "key7.c", True),
        ("a[!x]b", "a/b", False),
        ("[z-a]", "m", False),
        (r"app/\[id]/*", "app/[id]/page.tsx", True),
        ("*", "two\nlines", True),
    ],
)
def test_a_star_in_a_path_stops_at_a_slash_and_two_do_not(glob, path, matches):
    assert Glob(glob, Kind.PATH).matches(path) is matches


@pytest.mark.parametrize(
    ("command", "matches"), [("git push", True), ("git push origin a/b", True), ("git pushy", False), ("git", False)]
)
def test_a_final_star_in_a_command_also_matches_nothing(command, matches):
    assert Glob("git push *", Kind.COMMAND).matches(command) is matches


def test_an_allowed_host_cannot_be_named_in_another_hosts_path():
    glob = NarrowGlob("https://*.example.com/*", Kind.URL)
    assert glob.matches("https://docs.example.com/a/b?c")
    assert not glob.matches("https://other.test/.example.com/")


def test_a_relative_allow_stays_in_the_workspace():
    assert not NarrowGlob("**", Kind.PATH).matches("/etc/hosts")
    assert NarrowGlob("/etc/*", Kind.PATH).matches("/etc/hosts")


def test_a_name_at_any_depth_is_a_word_that_the_index_can_use():
    assert Glob("**/private/**/key*", Kind.PATH).required_words() == ["private"]


def test_a_broad_glob_ignores_case_and_normal_form():
    assert BroadGlob("Idées/*", Kind.PATH).matches("IDE\u0301ES/a")


@pytest.mark.parametrize("glob", ["*a" * 40 + "b", "**a" * 40 + "b", "**/a*" * 40 + "b"])
@pytest.mark.parametrize("kind", [Kind.PATH, Kind.COMMAND])
def test_many_stars_do_not_backtrack(glob, kind):
    assert not Glob(glob, kind).matches(("a" * 50 + "/") * 80)


@given(st.text("ab*?[]{},\\! /", min_size=1).map("x{}x".format), st.sampled_from(Kind))
def test_escaped_text_matches_itself_alone(text, kind):
    glob = Glob(escape(text), kind)
    assert glob.matches(text)
    assert not any(glob.matches(text[:at] + "z" + text[at + 1 :]) for at in range(len(text) + 1))


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(["a", "b", "/a", "*a", "*/b", "**b", "a/**/b", "?"]), min_size=1, max_size=5), st.data()
)
def test_a_glob_agrees_with_a_backtracking_regex(pieces, data):
    source = "".join(pieces)
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    regex = re.sub(r"\*\*/|\*\*|\*|\?", lambda found: wild[found[0]], source)
    path = re.sub(r"\*+/?|\?", lambda _: data.draw(st.text("ab/", max_size=4)), source)
    glob = Glob(source, Kind.PATH)
    assert glob.matches(path) == bool(re.fullmatch(regex, path))
    assert not glob.matches(path) or set(glob.required_words()) <= set(words_in(path))
