from hypothesis import given
from hypothesis import strategies as st

from agents.crews.models import Role
from agents.loop.context_window import fit
from agents.loop.engines.base import Entry
from agents.loop.tool_offer import Offer

WINDOW = 4_000


def history_of(turns, letter):
    entries = [(Role.INSTRUCTIONS, "Be good."), (Role.OPERATOR, "The task.")]
    for results in turns:
        entries += [(Role.MODEL, "Looking."), *((Role.TOOL, letter * size) for size in results)]
    return [Entry(number, role, text) for number, (role, text) in enumerate(entries, 1)]


@given(st.lists(st.lists(st.integers(0, 20_000), min_size=1, max_size=8), max_size=30), st.sampled_from("x語"))
def test_a_trimmed_history_fits_keeps_the_task_and_the_last_turn_and_parts_no_call_from_its_result(turns, letter):
    history = history_of(turns, letter)
    fitted = fit(history, Offer(tools=(), tokens=500, by_name={}, unlisted=0), WINDOW, first_kept=0)
    task, *rest = fitted.prompt.entries
    assert fitted.tokens + fitted.prompt.most_output_tokens <= WINDOW
    assert task.text == "The task."
    if turns:
        assert rest[0].role == Role.MODEL
        assert [entry.id for entry in rest] == list(range(rest[0].id, history[-1].id + 1))
