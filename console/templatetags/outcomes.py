"""The `outcome` filter, which says how an action turned out.

The status `succeeded` means only that the action was carried out: its command may have failed, and its children may
still be at work.
"""

from collections import Counter
from dataclasses import dataclass
from http import HTTPStatus

from django import template

from agents.core import headings
from agents.crews.states import RunStatus
from agents.crews.tools import delegate
from agents.models import Action
from agents.states import Status
from console.pages import results
from console.templatetags.pages import tone

register = template.Library()
register.filter("children", results.children)


@dataclass(frozen=True)
class Outcome:
    words: str
    tone: str


@register.filter
def outcome(action: Action) -> Outcome:
    plain = Outcome(action.status, tone(action.status))
    if action.status != Status.SUCCEEDED:
        return plain
    if action.tool == delegate.TOOL.name:
        return _of_children(action) or plain
    match headings.ending(action):
        case {"timed_out": True}:
            return Outcome("timed out", "bad")
        # A process that is stopped ends badly, as was meant.
        case {"exit_code": int(code)} if code and action.tool != "shell.stop":
            return Outcome(f"exit {code}", "bad")
        case {"status": int(code)} if code >= HTTPStatus.BAD_REQUEST:
            return Outcome(f"HTTP {code}", "bad")
    return plain


def _of_children(action: Action) -> Outcome | None:
    children = results.children(action)
    counts = Counter(child.state.status for child in children)
    if unfinished := sum(not child.conversation.run.ended for child in children):
        return Outcome(f"{unfinished} of {len(children)} unfinished", "busy" if counts[RunStatus.RUNNING] else "wait")
    for status in (RunStatus.FAILED, RunStatus.CANCELLED):
        if counts[status]:
            return Outcome(f"{counts[status]} of {len(children)} {status}", tone(status))
    return None
