"""Lets the operator watch a run's screen, take control of it and hand it back.

The operator's mouse and keyboard input is not recorded.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.db.models import QuerySet

from agents.computer import pool
from agents.computer.machine import Machine
from agents.core import actions, runs
from agents.errors import Conflict, Failed, NotFound, Refused
from agents.gate import approvals
from agents.models import Action
from agents.states import Status
from agents.tools.computer import help
from agents.tools.computer_access import Gesture, PageDialog, Surface

TURN_SECONDS = 45


@dataclass(frozen=True)
class Screen:
    open: bool
    controlled: bool
    # What the agent has asked the operator to do there.
    help: list[str]
    dialog: PageDialog | None
    # What the browser has blocked during this takeover, such as a popup.
    blocked: list[str]


def screen(run_id: str) -> Screen:
    machine = pool.find(runs.get(run_id).id)
    reasons = [action.args["reason"] for action in _calls_for_help(run_id)]
    dialog = machine.browser.dialog if machine and machine.browser else None
    blocked = list(machine.browser.perimeter.blocked) if machine and machine.browser else []
    return Screen(bool(machine and machine.screen), bool(machine and machine.controlled), reasons, dialog, blocked)


def frame(run_id: str) -> bytes:
    """Taken when it is asked for, so a screen that nobody watches costs nothing."""
    with _at(run_id) as (_, surface):
        return surface.frame()


def take(run_id: str) -> None:
    """An action that is under way ends first."""
    with _at(run_id) as (machine, _), machine.turn_within(TURN_SECONDS):
        answered = actions.in_status(Status.QUEUED, Status.RUNNING).filter(run_id=run_id, tool=help.TOOL.name)
        machine.helped_earlier = frozenset(answered.values_list("id", flat=True))
        machine.pass_control(to_operator=True)


def hand_back(run_id: str) -> None:
    """This also answers the run's calls for help."""
    with _at(run_id) as (machine, _), machine.turn_within(TURN_SECONDS):
        machine.hand_back()
    for action in _calls_for_help(run_id):
        with suppress(Conflict):
            approvals.approve(action.id, approvals.Answer(action.digest))


def operate(run_id: str, gesture: Gesture) -> None:
    with _at(run_id) as (machine, surface), machine.turn_within(TURN_SECONDS):
        if not machine.controlled:
            raise Conflict("not_in_control", "The agent has the screen. Take over first.")
        surface.operate(gesture)


def answer_dialog(run_id: str, dialog_id: str, accept: bool, text: str | None) -> None:
    with _at(run_id) as (machine, _), machine.turn_within(TURN_SECONDS):
        if not machine.browser:
            raise Conflict("no_dialog", "That run has no browser, so no dialog is open.")
        machine.browser.answer_dialog(dialog_id, accept, text)


def _calls_for_help(run_id: str) -> QuerySet[Action]:
    return approvals.pending().filter(run_id=run_id, tool=help.TOOL.name)


@contextmanager
def _at(run_id: str) -> Iterator[tuple[Machine, Surface]]:
    machine = pool.find(run_id)
    if not (machine and (surface := machine.screen)):
        raise NotFound("no_screen", "That run has no browser or desktop open. One opens when its agent needs it.")
    try:
        yield machine, surface
    except (Failed, Refused) as problem:
        raise Conflict(problem.code, problem.message) from None
