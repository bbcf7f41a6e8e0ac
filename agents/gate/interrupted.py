"""Tells whether an action that was cut off can have had an effect."""

from agents.confine import journal
from agents.gate import registry
from agents.models import Action
from agents.runner.steps import TOOLS as WORKSPACE_TOOLS


def had_no_effect(action: Action) -> bool:
    """File tools and offline commands reach the workspace only through a journal, which is written first."""
    # In a draft or on a runner, the same tools have a lane of their own and keep no journal here.
    if action.tool not in WORKSPACE_TOOLS or action.lane != registry.BUILT_IN[action.tool].lane:
        return False
    return journal.phase(action.folder) is None and not action.args.get("network")
