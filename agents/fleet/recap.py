"""What a launched agent last said and ran in a draft, for its review and its tile.

It comes from the transcript, so the results are those that the program reported to its model.
"""

from dataclasses import dataclass

from django.db.models import OuterRef, Subquery

from agents.crews.models import Message, Role
from agents.drafts.history import MAX_COMMANDS
from agents.drafts.models import Draft
from agents.launch.models import Launch

# The tools by which the known programs run a command.
SHELL_TOOLS = ("Bash", "bash", "exec_command", "shell", "shell_command", "run_shell_command")


@dataclass(frozen=True)
class Recap:
    words: str
    # Newest first.
    commands: list[Message]


def of(draft: Draft) -> Recap | None:
    """None if no model call of a launched program was read there."""
    runs = list(draft.launches.values_list("run", flat=True))
    messages = Message.objects.filter(conversation__in=runs).defer("native", "exact_args").order_by("-id")
    if not (reply := messages.filter(role=Role.MODEL).first()):
        return None
    return Recap(reply.text or "", list(messages.filter(tool__in=SHELL_TOOLS)[:MAX_COMMANDS]))


def last_words(runs: list[str]) -> dict[str, str]:
    """By run, its model's latest reply."""
    latest = Message.objects.filter(conversation=OuterRef("run"), role=Role.MODEL).order_by("-id").values("id")[:1]
    ids = Launch.objects.filter(run__in=runs).values_list(Subquery(latest))
    return {run: text or "" for run, text in Message.objects.filter(id__in=ids).values_list("conversation", "text")}
