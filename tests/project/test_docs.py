import re

import click
import pytest

from console.cli.root import seatwarden
from tests.consoles import ROOT
from tests.project import references

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def test_the_references_are_up_to_date():
    stale = [name for name, text in references.pages().items() if (references.FOLDER / name).read_text() != text]

    assert stale == [], "Run `make references`."


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_the_commands_and_options_that_a_page_names_exist(page):
    lines = re.findall(r"(?:^|`|\$\()seatwarden (?!master key)([a-z][^`\n)|#]*)", page.read_text(), re.MULTILINE)

    assert [line for line in lines if not exists(line.split())] == []


def exists(words):
    command, context = seatwarden, click.Context(seatwarden)
    while isinstance(command, click.Group) and words and words[0].islower() and words[0][0] != "-":
        command = command.get_command(context, words.pop(0))
    if command is None:
        return False
    options = {name for parameter in command.get_params(context) for name in parameter.opts + parameter.secondary_opts}
    own = words[: words.index("--")] if "--" in words else words
    return all(word.strip("[]") in options for word in own if re.fullmatch(r"\[?--[a-z-]+\]?", word))


def test_every_test_that_a_promise_names_exists():
    named = re.findall(r"`(tests/[\w/]+\.py)::(\w+)`", (ROOT / "SECURITY.md").read_text())

    assert len(named) > 100
    assert [(path, name) for path, name in named if f"def {name}(" not in (ROOT / path).read_text()] == []
