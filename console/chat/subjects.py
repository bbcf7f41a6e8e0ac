"""The two things that a chat message can stand for, a card and a submitted draft: their text, state and answers.

Either can be approved in a chat only if the message shows all of it and nothing about it calls for the console.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from agents.core import actions
from agents.drafts import comments, landings, lifecycle, reviews
from agents.drafts.landings import Landing
from agents.errors import Conflict, NotFound
from agents.gate import approvals, obstacles
from agents.gate.approvals import Answer
from agents.loop import send_back
from agents.models import Action
from agents.states import Actor, Status
from agents.tools.preview import headline
from agents.tools.secrets.request import TOOL as SECRET_REQUEST
from audit.events import EventName
from audit.transaction import transactional
from console.chat.models import Post
from console.local import outcomes, preview_lines
from console.local.escape import one_line
from console.web.schemas import action_reply
from vault import store

NOT_WHOLE = "It cannot be shown whole here."
# What a file's note says when a preview leaves its contents out.
_UNSEEN = ("binary", "too large", "not shown", "no diff")


@dataclass(frozen=True)
class Shown:
    digest: str
    body: str
    withheld: str


@dataclass(frozen=True)
class Ending:
    text: str
    # False while an approved action has yet to finish.
    final: bool = True


class Subject(ABC):
    labels: tuple[str, str]
    page: str

    @abstractmethod
    def waiting(self) -> list[tuple[str, str]]:
        """The id and version of each that waits for the operator, oldest first."""

    @abstractmethod
    def show(self, id: str, version: str) -> Shown:
        """Raises `Conflict` or `NotFound` if it no longer waits."""

    @abstractmethod
    def answer(self, post: Post, *, approve: bool) -> str:
        """Returns what was done, if `ending` will not say."""

    @abstractmethod
    def ending(self, post: Post) -> Ending: ...


class Card(Subject):
    labels = ("Approve", "Deny")
    page = "/approvals?card={}"

    def waiting(self) -> list[tuple[str, str]]:
        return list(approvals.pending().order_by("id").values_list("id", "digest"))

    def show(self, id: str, version: str) -> Shown:
        action = approvals.get(id, version)
        lines = [f"{action.seat.name} wants to {headline(action.tool, action.preview)}", action.decision["reason"]]
        lines.append(f"Tool: {action.tool}" + (f", run: {action.run.label}" if action.run.name else ""))
        if action.taint:
            lines.append(f"! The run has taken in outside content from {action.taint}.")
        if action.rehearsed:
            lines.append("It was rehearsed on a copy. Approving applies these changes.")
        elif action.advised:
            lines.append("! The agent carries this out itself, with no sandbox of ours.")
        return Shown(action.digest, "\n".join([*map(one_line, lines), *_lines(action.preview)]), _withheld(action))

    def answer(self, post: Post, *, approve: bool) -> str:
        answer = Answer(post.digest, post.note, channel=post.bot.service)
        if approve:
            obstacles.require_none_mendable(post.subject)
        (approvals.approve if approve else approvals.deny)(post.subject, answer)
        return ""

    def ending(self, post: Post) -> Ending:
        try:
            action = actions.get(post.subject)
        except NotFound:
            return Ending("It no longer waits.")
        if action.digest != post.digest and action.pending:
            return Ending("It is back as a new card.")
        if not action.approval:
            return Ending(f"It no longer waits: {action.status}.")
        where = "here" if post.answered else "in the console"
        if action.approval["decision"] == "deny":
            return Ending(f"Denied {where}.")
        outcome = outcomes.of(action_reply(action))
        return Ending(f"Approved {where}: {outcome.word}. {outcome.detail}", final=outcome.tone != "busy")


class Submission(Subject):
    labels = ("Approve and land", "Send back")
    page = "/reviews/{}"

    def waiting(self) -> list[tuple[str, str]]:
        return [(id, str(at)) for id, at in reviews.waiting().order_by("submitted").values_list("id", "submitted")]

    def show(self, id: str, version: str) -> Shown:
        draft = lifecycle.get(id)
        review, hide = reviews.review(draft), store.redactor().text
        passages = [{"label": "Summary", "text": hide(draft.summary)}] if draft.summary else []
        passages += [{"label": f"Commit {each.id[:8]}", "text": each.message} for each in review.commits]
        warnings = [
            *review.notes,
            *(f"{path} has a conflict." for path in review.conflicts),
            *(f"{each.path}: {each.reason}" for each in (*review.accept, *review.blocked)),
            *(f"{path} holds your own unfinished work." for path in review.unfinished),
            *(f"{path} loses your own uncommitted work." for path in review.reverted),
            *(f"Its commits hold changes to {path} that the diff does not show." for path in review.transient),
        ]
        staying = [*review.ignored, *(each.path for each in review.left)]
        facts = [{"label": "Stays in the draft", "text": path} for path in staying]
        files = preview_lines.with_moves_joined(list(map(asdict, review.files)))
        preview = {"warnings": warnings, "facts": facts, "passages": passages, "files": files}
        title = one_line(f"{draft.seat.name} has finished a draft: {hide(draft.title)}")
        withheld = "It has a warning." if warnings else NOT_WHOLE if _hides_contents(files) else ""
        return Shown(review.digest, "\n".join([title, *_lines(preview)]), withheld if files else "It changes no file.")

    def answer(self, post: Post, *, approve: bool) -> str:
        if (post.subject, post.version) not in self.waiting():
            raise Conflict("already_decided", "The draft no longer waits.")
        if not (approve or post.note):
            raise Conflict("nothing_to_send", "First reply to this message with what the agent should change.")
        draft, summary = lifecycle.get(post.subject), f"{'approve' if approve else 'return'} a draft in a chat"
        details = {"channel": post.bot.service, "digest": post.digest, "note": post.note}
        transactional(lifecycle.note)(draft, EventName.DRAFT_ANSWERED, Actor.OPERATOR, summary, **details)
        if not approve:
            send_back.send_back(draft, [comments.on_draft(draft, post.note)])
            return "Sent back here."
        action = landings.land(draft, Landing(post.digest))
        if action.status != Status.SUCCEEDED:
            cause = outcomes.of(action_reply(action)).detail
            raise Conflict("not_landed", f"The landing ended {action.status}. {cause}")
        return "Landed here. The console can undo it."

    def ending(self, post: Post) -> Ending:
        return Ending(post.remark if post.answered else "It was dealt with in the console, or submitted again.")


SUBJECTS: dict[str, Subject] = {"card": Card(), "draft": Submission()}


def _withheld(action: Action) -> str:
    preview = action.preview
    if action.tool == SECRET_REQUEST.name or any(fact["label"] == "Secret" for fact in preview["facts"]):
        return "It involves a secret."
    # No grant is offered exactly where the floor asks, or where the action is high-risk or cannot be known.
    if preview["warnings"] or not approvals.grantable(action):
        return "It is high-risk, has a warning, or always needs you."
    # Such a card is judged by its picture.
    has_picture = action.tool.startswith("screen.") or (action.tool.startswith("browser.") and action.args.get("ref"))
    return NOT_WHOLE if has_picture or _hides_contents(preview["files"]) else ""


def _hides_contents(files: list[dict[str, Any]]) -> bool:
    return any(file["kind"] == "summary" or any(words in file["note"] for words in _UNSEEN) for file in files)


def _lines(preview: dict[str, Any]) -> Iterator[str]:
    return (preview_lines.BAR * (role in preview_lines.QUOTED) + line for role, line in preview_lines.of(preview))
