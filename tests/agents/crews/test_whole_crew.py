import subprocess

import pytest

from tests.support.crews import Crews
from tests.support.models import Say, call, in_order
from tests.support.modes import Mode, sqlite_only

REPOSITORY = {
    "price.sh": "echo $(($1 - $2))\n",
    "greet.sh": "echo Helo\n",
    "test_price.sh": '[ "$(sh price.sh 2 3)" = 5 ] && echo price ok\n',
    "test_greet.sh": '[ "$(sh greet.sh)" = Hello ] && echo greet ok\n',
}


def mending(name, old, new):
    test = call("shell_run", command=f"sh test_{name}.sh")
    steps = in_order(test, call("files_edit", path=f"{name}.sh", old=old, new=new), test)
    return lambda asked: steps(asked) if asked.turn < 3 else Say(asked.results[-1].splitlines()[0])


def script(asked):
    lead = in_order(
        call("agents_delegate", "One each.", children=[{"task": "price"}, {"task": "greet"}]),
        call("shell_run", command="sh test_price.sh && sh test_greet.sh && git status --short"),
        Say("Both are fixed."),
    )
    children = {"price": mending("price", "$1 - $2", "$1 + $2"), "greet": mending("greet", "Helo", "Hello")}
    return children.get(asked.task, lead)(asked)


# Each format once and each mode once. The marker leaves the choice of modes to this test.
@sqlite_only
@pytest.mark.parametrize(("kind", "run_mode"), [("anthropic", Mode.DEFAULT.value), ("openai", Mode.SCALED.value)])
def test_a_lead_and_two_children_fix_a_repository_through_an_approval_a_restart_and_a_budget_stop(
    own_console, model, kind
):
    console, crews = own_console, Crews(own_console, model, kind)
    seat = console.seat(files=REPOSITORY)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "1"],
    ):
        subprocess.run(["git", *command], cwd=seat.workspace, check=True, capture_output=True)

    run = crews.start(seat, script, budget={"turns": 9})
    first, second = crews.cards(2)
    console.kill()
    console.start()
    for card in (first, second):
        console.approve(card)

    console.answer(crews.card("budget.raise"), "deny")
    assert (crews.end_of(run)["error"]["code"], len(model.requests)) == ("over_budget", 9)
    crews.tell(run, "resume")
    console.approve(crews.card("budget.raise"))

    ended = crews.end_of(run)
    assert (ended["output"], ended["spent"]["turns"], len(model.requests)) == ("Both are fixed.", 11, 11)
    assert [child["output"] for child in crews.children(run)] == ["price ok", "greet ok"]
    assert crews.results(run)[-1].startswith("price ok\ngreet ok\n M greet.sh\n M price.sh")
    assert all(asked.body["stream"] for asked in model.requests)
    requested = console.items("/audit", q="event:action.requested tool:files.edit")
    assert [event["payload"]["parent_run"] for event in requested] == [run["id"]] * 2
    console.cli("audit", "verify")
