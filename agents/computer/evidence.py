"""Serves the screenshots of actions to the operator.

A stored screenshot is served only if it has the hash that the audit recorded.
"""

from django.db.models import QuerySet

from agents.computer import pool
from agents.core import actions
from agents.errors import Conflict, Failed, NotFound
from agents.models import Action
from agents.tools.computer import evidence, help
from agents.tools.computer_access import LANE
from audit import search

TURN_SECONDS = 5


def of_run(run_id: str) -> QuerySet[Action]:
    """The run's actions that left a screenshot."""
    done = Action.objects.filter(run_id=run_id, lane=LANE, result__isnull=False)
    return done.exclude(tool=help.TOOL.name).defer("result", "touches")


def verified(action_id: str) -> bytes:
    action = actions.get(action_id)
    outcomes = ((event["payload"] or {}).get("outcome", {}) for event in search.events_of_action(action.id))
    recorded = next(filter(None, (outcome.get(evidence.FIELD) for outcome in outcomes)), None)
    if action.lane != LANE or recorded is None:
        raise NotFound(
            "no_screenshot", "The audit holds no screenshot for that action. Pick one from `computer shots`."
        )
    if action.dropped:
        raise NotFound("dropped", "The screenshot was dropped to make room for newer ones. The audit keeps its hash.")
    file = action.folder / evidence.FILE
    image = file.read_bytes() if file.is_file() else b""
    if evidence.digest(image) != recorded:
        raise Conflict(
            "altered_screenshot", "The screenshot is gone, or is not the one in the audit. Do not rely on it."
        )
    return image


def highlighted_screenshot(action_id: str) -> bytes:
    """The page as it is now, with the element of a pending action outlined."""
    action = actions.get(action_id)
    machine = pool.find(action.run_id)
    if not (action.pending and action.lane == LANE and "ref" in action.args and machine and machine.browser):
        raise NotFound("no_element", "That action waits for no element of an open page.")
    try:
        with machine.turn_within(TURN_SECONDS):
            return machine.browser.point_out(action.args["ref"])
    except Failed:
        raise Conflict("no_element", "The element is no longer on the page. Deny the card.") from None
