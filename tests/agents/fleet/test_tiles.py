import random

import pytest

from agents import ids
from agents.core import seats
from agents.drafts.models import Draft
from agents.fleet import diff_sizes, prompts
from agents.launch.models import Launch
from agents.models import Run
from tests.console.test_page_views import get, queries
from vault.redactor import Redactor

SECRET = "Zq8vN2xLw4Rt7Yb1"


def add_agents(seat, count):
    for _ in range(count):
        run = Run.objects.create(seat=seat, name=f"launched claude {ids.new()}")
        draft = Draft.objects.create(seat=seat, run=run, run_name=run.name, workspace=str(seat.workspace))
        Launch.objects.create(run=run, draft=draft, program="claude", command=["claude"], has_terminal=True)


def test_twenty_agents_take_no_more_queries_than_one_and_no_draft_is_read(home, monkeypatch):
    monkeypatch.delattr(diff_sizes, "measure")
    seat = seats.create("first")[0]
    add_agents(seat, 1)
    get("/")
    few = queries("/")
    add_agents(seat, 19)
    assert (queries("/"), get("/").text.count('class="tile agent"')) == (few, 20)


@pytest.mark.parametrize(
    ("output", "line", "asks"),
    [
        (b"Compiling\r\n\x1b[1mOverwrite? [y/N]\x1b[0m ", "Overwrite? [y/N]", True),
        (b"Which one?\r\n", "Which one?", True),
        (b"Steps:\r\n", "Steps:", False),
        (b"10%\r55%\x1b]0;title?\x07", "55%", False),
        (b"Done\r\n-----\r\n\x1b[3", "Done", False),
    ],
)
def test_the_last_line_is_read_without_its_sequences(output, line, asks):
    text = prompts.plain_text(output, is_cut=False)
    assert (prompts.last_line(text, Redactor()), prompts.is_prompt(text)) == (line, asks)


def test_no_cut_of_the_output_shows_a_part_of_a_secret_or_a_control_character():
    chance, redactor = random.Random(1), Redactor({"KEY": SECRET})
    pieces = [f" {SECRET} ", "\r\n", "\x1b[31m", "\x07", "word ", "x" * 190]
    for _ in range(300):
        output = "".join(chance.choices(pieces, k=8)).encode()
        cut = chance.randrange(len(output))
        line = prompts.last_line(prompts.plain_text(output[cut:], is_cut=cut > 0), redactor)
        assert line.isprintable() and SECRET[:4] not in line and SECRET[-4:] not in line
