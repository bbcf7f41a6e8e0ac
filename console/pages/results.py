"""What an action gave back, for a row that is unfolded: a command's output, a tool's result, or children's replies."""

from dataclasses import dataclass

from agents.core import result_text
from agents.crews import conversations, states
from agents.crews.models import Conversation
from agents.crews.tools import delegate
from agents.loop import tool_results
from agents.models import Action
from agents.tools.preview import Passage


@dataclass(frozen=True)
class Child:
    conversation: Conversation
    state: states.State


def children(action: Action) -> list[Child]:
    started = conversations.started_by(action) if action.tool == delegate.TOOL.name else []
    return [Child(child, states.of(child)) for child in started]


def passage(action: Action) -> Passage | None:
    """None if there is nothing, or nothing that the action's preview or its children do not show."""
    if action.dropped:
        return Passage("Result", "It was dropped to make room for newer ones.")
    if not action.result or action.rehearsed or action.preview["files"] or action.tool == delegate.TOOL.name:
        return None
    # What a host or the proxy carried out has a result of another shape.
    if "output" in action.result or not action.is_for_workers:
        return Passage("Output", output) if (output := action.result.get("output")) else None
    return Passage("Result", result_text.unmarked(tool_results.words(action), action))
