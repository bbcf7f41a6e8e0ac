"""What pages make of a model's Markdown, and of messages that were worded for a terminal."""

import ast
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.pages.advice import for_page
from console.templatetags.markdown import markdown

ROOT = Path(__file__).parents[2]
TAGS = re.compile("div|p|h3|[uo]l|li|blockquote|pre|code|em|strong|s|a|[bh]r|table|thead|tbody|t[rhd]|span|bdi")
PIECES = [
    *("<script>", "<img src=x onerror=y>", "[a](javascript:x)", "[a](/stop)", '[a](https://a.example "t")', "](", "["),
    *("![a](https://a.example/a.png)", "<https://a.example>", "&#x202e;", "\u202e", '"', "`", "```a b\n", "**", "\n"),
    *("|a|\n|-:|\n", "> ", "- ", "3. ", "# ", " ", "x"),
]
# What no page can do, and what only an agent is told.
TERMINAL_ONLY = re.compile(r"`seatwarden (doctor|runner serve|draft (export|shell|options)|audit (verify|key))")
COMMAND = re.compile(r"`(seatwarden \w|(profile|provider|runner|schedule|seat|secret) [a-z]+`)")


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_markdown_loads_nothing_runs_nothing_and_links_only_to_the_web(text):
    html = markdown(text)
    assert "\u202e" not in html
    for tag, attributes in Tags(html).found:
        assert TAGS.fullmatch(tag)
        assert attributes.keys() <= {"class", "dir", "start", "href", "target", "rel"}
        assert attributes.get("href", "https://").startswith("https://")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[your bank](https://a.example/x)", "your bank (https://a.example/x)"),
        ("<https://a.example>", "https://a.example"),
        ("[note]: https://a.example", "[note]: https://a.example"),
        ("> " * 30 + "deep", "&gt; " * 30 + "deep"),
    ],
)
def test_markdown_hides_no_address_and_no_text(text, shown):
    assert re.sub("<[^>]+>", "", markdown(text)) == shown


def test_only_the_sentence_that_names_a_command_is_reworded():
    message = "There is no seat called 'a.b'. See `seatwarden seat list`. Or run `seatwarden doctor`."
    assert for_page(message) == "There is no seat called 'a.b'. The Seats page lists them. Or run `seatwarden doctor`."


def test_no_error_sends_the_operator_to_a_terminal_for_what_a_page_can_do():
    left = []
    for path in (path for package in ("agents", "audit", "vault") for path in (ROOT / package).rglob("*.py")):
        if not COMMAND.search(source := path.read_text()):
            continue
        raised = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Raise))
        texts = (str(node.value) for each in raised for node in ast.walk(each) if isinstance(node, ast.Constant))
        left += [text for text in texts if COMMAND.search(TERMINAL_ONLY.sub("", for_page(text)))]
    assert left == []
