"""The `outcome` filter, which says how an action turned out.

The status `succeeded` means only that the action was carried out: its command may have failed, and its children may
still be at work.
"""

from collections import Counter
from dataclasses import dataclass

from django import template

from agents.core import headings
from agents.crews.states import RunStatus
from agents.crews.tools import delegate
from agents.models import Action
from agents.states import Status
from console.local.outcomes import bad_ending
from console.pages import results
from console.templatetags.pages import tone

register = template.Library()
register.filter("children", results.children)


@dataclass(frozen=True)
class Badge:
    words: str
    tone: str


@register.filter
def outcome(action: Action) -> Badge:
    plain = Badge(action.status, tone(action.status))
    if action.status != Status.SUCCEEDED:
        return plain
    if action.tool == delegate.TOOL.name:
        return _of_children(action) or plain
    bad = bad_ending(action.tool, headings.ending(action))
    return Badge(bad.word, bad.tone) if bad else plain


def _of_children(action: Action) -> Badge | None:
    children = results.children(action)
    counts = Counter(child.state.status for child in children)
    if unfinished := sum(not child.conversation.run.ended for child in children):
        return Badge(f"{unfinished} of {len(children)} unfinished", "busy" if counts[RunStatus.RUNNING] else "wait")
    for status in (RunStatus.FAILED, RunStatus.CANCELLED):
        if counts[status]:
            return Badge(f"{counts[status]} of {len(children)} {status}", tone(status))
    return None
