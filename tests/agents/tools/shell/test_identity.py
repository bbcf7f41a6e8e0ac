"""A change set applies only to the very files that its command saw."""

import pytest

from agents.errors import Failed
from tests.support.shells import tree

SETUP = "mkdir -p {d,e}/in node_modules/{d,e}; echo same | tee {d,e}/{,in/}f node_modules/{d,e}/f"
# The command waits for this file, which lies in the home that the sandbox keeps.
WAIT = "echo started; until [ -e ~/go ]; do sleep 0.02; done"
SWAPS = [
    ("echo x >> d/f", "mv d old; mv e d"),
    ("echo x >> d/f", "mv d old; mv e d; touch d/new"),
    ("echo x >> d/in/f", "mv d old; mv e d"),
    ("echo x > d/new", "mv d old; mv e d"),
    ("rm -r d", "mv d old; mv e d"),
    ("echo x >> d/f", "mv d old"),
    ("sed -i s/same/x/ d/f", "rm d/f"),
    ("echo x >> d/f", "mv d/f old; mv e/f d/f"),
    ("echo x >> d/f", "echo y >> d/f"),
    ("mkdir n; echo x > n/f", "mv e n"),
    ("echo x >> node_modules/d/f", "cd node_modules; mv d old; mv e d"),
    ("echo x >> d/f", "mv $PWD ../old; cp -a ../old ../workspace"),
]


def rehearse_during(seat, command, meanwhile):
    go = seat.context().seat_folder / "home/go"

    def step_in(output):
        if "started" in output and not go.exists():
            seat.directly(meanwhile)
            go.touch()

    return seat.rehearse(f"{command}; {WAIT}", progress=step_in)


@pytest.mark.parametrize("while_it_runs", [True, False])
@pytest.mark.parametrize(("command", "swap"), SWAPS)
def test_nothing_is_applied_to_what_took_the_place_of_a_file_or_folder(seat, command, swap, while_it_runs):
    seat.directly(SETUP)
    rehearsal = rehearse_during(seat, command, swap if while_it_runs else "true")
    if not while_it_runs:
        seat.directly(swap)
    before = tree(seat.workspace)

    with pytest.raises(Failed, match="has changed since the command began"):
        rehearsal.apply()
    assert tree(seat.workspace) == before


def test_other_work_in_the_same_folders_stops_nothing(seat):
    seat.directly(SETUP)
    rehearsal = rehearse_during(seat, "echo x >> d/in/f; touch d/mine", "touch a d/a d/in/a; mv e old; rm d/f")
    seat.directly("touch b d/b d/in/b d/in/f")

    rehearsal.apply()

    assert (seat.workspace / "d/in/f").read_text() == "same\nx\n"
