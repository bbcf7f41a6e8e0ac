"""Tells whether an action that was cut off can have had an effect, and whether repeating it would matter."""

from agents.confine import journal
from agents.errors import Invalid
from agents.gate import registry
from agents.models import Action
from agents.runner.steps import TOOLS as WORKSPACE_TOOLS


def had_no_effect(action: Action) -> bool:
    """File tools and offline commands reach the workspace only through a journal, which is written first."""
    # In a draft or on a runner, the same tools have a lane of their own and keep no journal here.
    if action.tool not in WORKSPACE_TOOLS or action.lane != registry.BUILT_IN[action.tool].lane:
        return False
    return journal.phase(action.folder) is None and not action.args.get("network")


def must_not_repeat(action: Action) -> bool:
    """Whether its caller, who has lost the connection and may send it again, would have it take effect twice."""
    if not action.is_for_workers or action.run.built_in:
        return False
    try:
        return not registry.find(action.seat, action.tool).read_only
    except Invalid:
        return False
