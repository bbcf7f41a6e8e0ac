import re

import pytest

from tests.project import manual, references
from tests.support.consoles import ROOT

each_page = pytest.mark.parametrize("page", manual.PAGES, ids=manual.title)


def test_the_references_are_up_to_date():
    stale = [name for name, text in references.pages().items() if (references.FOLDER / name).read_text() != text]

    assert stale == [], "Run `make references`."


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page
def test_the_commands_and_options_that_a_page_names_exist(page):
    text = page.read_text()
    examples = re.findall(r"seatwarden [a-z][^\n);|#]*", "\n".join(manual.examples(text)))
    lines = examples + manual.mentions(text) + manual.short_mentions(text)

    assert [line for line in lines if manual.unknown_words(line)] == []


def test_every_test_that_a_promise_names_exists():
    named = re.findall(r"`(tests/[\w/]+\.py)::(\w+)`", (ROOT / "docs/reference/promises.md").read_text())

    assert len(named) > 100
    assert [(path, name) for path, name in named if f"def {name}(" not in (ROOT / path).read_text()] == []
