"""The real programs, and the ways of running them, that are too slow to install or run each time. See `make agents`."""

import pytest

from tests.outside.programs import INSTALLED
from tests.outside.test_launched import run_offline

FOLDERS = [INSTALLED / "agents" / each for each in ("node/node_modules/.bin", "conda/bin", "aider/bin")]


@pytest.mark.parametrize(
    ("name", "ways"),
    [
        ("claude-subscribed", "batch"),
        ("gemini", "terminal batch"),
        ("opencode", "terminal batch"),
        ("pi", "terminal batch"),
        ("aider", "batch terminal"),
    ],
)
def test_a_real_program_works_in_a_draft_with_no_prompt_no_card_and_no_key(name, ways):
    run_offline(name, ways, FOLDERS)
