"""The operator's controls for a built-in run: send it a message, change its model, pause it, resume it or delete it.

To cancel one, use `agents.core.runs.end`, as for any run.
"""

from functools import partial

from django.db.models import QuerySet

from agents.confine.sandbox.stage import remove_tree
from agents.core import lineage, pubsub, runs
from agents.core.pubsub import Topic
from agents.crews import conversations, cost_limits, providers
from agents.crews.models import Account, Conversation, Role
from agents.errors import Conflict
from agents.loop import tool_calls
from agents.models import Action, Run
from agents.queue import dispatch
from agents.states import UNFINISHED, Actor
from audit.events import EventName
from audit.transaction import after_commit, transactional
from audit.writer import record

GO_ON = "Go on."
MAX_UNREAD = 20


def crew(run_id: str) -> QuerySet[Conversation]:
    """The run and all below it, oldest first."""
    return Conversation.objects.filter(run__in=runs.crew(run_id)).select_related("run__seat").order_by("run_id")


def say(run_id: str, text: str) -> None:
    """The model reads it before its next turn. A finished run goes on."""
    _say(run_id, conversations.checked_text(text, "text", conversations.get(run_id).run.seat))


@transactional
def set_model(run_id: str, reference: str) -> None:
    """Its next turn asks that model, with the same history. A turn under way ends with the old one."""
    conversation, model = conversations.get(run_id), providers.model(reference)
    if reference == conversation.model:
        return
    if not cost_limits.can_hold(model) and cost_limits.must_hold(model, lineage.of(conversation.run)):
        cost_limits.require_price(model)
    conversations.add(run_id, Role.NOTE, f"You changed the model from {conversation.model} to {reference}.")
    if not cost_limits.can_hold(model):
        conversations.add(run_id, Role.NOTE, cost_limits.explanation(model))
    # What was learnt of the old model, and any wait for its provider, say nothing of this one.
    conversations.change(conversation, model=reference, window=None, text_only=False, due=None, delay="", attempts=0)
    _note(conversation.run, EventName.SETTINGS_CHANGED, f"change a run's model to {reference}", model=reference)
    dispatch.advance(run_id)


@transactional
def pause(run_id: str) -> None:
    """The run and its children begin nothing new. What has begun, or waits for approval, goes on."""
    conversation = conversations.get(run_id)
    if conversation.run.ended:
        raise Conflict("finished", "The run has ended, so there is nothing to pause.")
    for member in crew(run_id).filter(run__ended=None):
        conversations.change(member, paused=True)
    _note(conversation.run, EventName.RUN_PAUSED, "pause a run")


@transactional
def resume(run_id: str) -> None:
    """Lift a pause, or take up a run that has ended where it left off."""
    conversation = conversations.get(run_id)
    if conversation.run.ended:
        _reopen(conversation)
        last = conversation.messages.exclude(role=Role.NOTE).latest("id")
        if last.role == Role.MODEL and not conversation.inbox:
            conversations.change(conversation, inbox=[GO_ON])
    for member in crew(run_id).filter(run__ended=None):
        conversations.change(member, paused=False, due=None, delay="")
        dispatch.advance(member.run_id)
    _note(conversation.run, EventName.RUN_RESUMED, "resume a run")


@transactional
def delete(run_id: str) -> None:
    """Remove a crew's transcripts and its actions' working data, undo included. The audit keeps its events."""
    run = conversations.transcript_of(run_id).run
    if not run.built_in:
        return _delete_transcript(run)
    if run.parent_id:
        raise Conflict("child_run", f"A child goes with the run that started it. Delete {lineage.of(run).runs[-1].id}.")
    members = list(crew(run_id))
    names = [member.run_id for member in members]
    evidence = Action.objects.filter(run__in=names)
    if not run.ended or any(member.holds for member in members) or evidence.filter(status__in=UNFINISHED).exists():
        raise Conflict("unfinished", "The run is still at work. Cancel it, and delete it once it has stopped.")
    for action in evidence.only("id"):
        after_commit(partial(remove_tree, action.folder))
    evidence.only("id").delete()
    Account.objects.filter(id__in=names).delete()
    for name in reversed(names):
        Run.objects.filter(id=name).delete()
    _note(run, EventName.RUN_DELETED, "delete a run", runs=names)
    return None


def _delete_transcript(run: Run) -> None:
    """A launched run itself stays, since its draft refers to it."""
    if not run.ended:
        raise Conflict("unfinished", "The program is still running. End it, and then delete its transcript.")
    Conversation.objects.filter(run=run).delete()
    _note(run, EventName.RUN_DELETED, "delete a run's transcript", runs=[run.id])


@transactional
def _say(run_id: str, text: str) -> None:
    conversation = conversations.get(run_id)
    if len(conversation.inbox) >= MAX_UNREAD:
        raise Conflict("inbox_full", f"The run has {MAX_UNREAD} messages unread. Wait for its next turn.")
    conversations.change(conversation, inbox=[*conversation.inbox, text])
    _note(conversation.run, EventName.RUN_MESSAGED, "add a message to a run", characters=len(text))
    if conversation.run.ended:
        resume(run_id)
    dispatch.advance(run_id)


def _reopen(conversation: Conversation) -> None:
    run = conversation.run
    if run.parent_id:
        raise Conflict("child_run", f"A child ends for good once it has reported. Go on with {run.parent_id} instead.")
    conversations.require_active(run.seat)
    Run.objects.filter(id=run.id).update(ended=None)
    conversations.change(conversation, output=None, error=None, card="", attempts=0, failing="", repeats=0)
    # The provider may have been set up differently since.
    conversations.change(conversation, window=None, text_only=False)
    # The operator stopped the run to keep these from happening.
    for call in tool_calls.unanswered(conversation):
        if tool_calls.action_of(call) is None:
            tool_calls.answer(conversation, call, tool_calls.DROPPED)


def _note(run: Run, event: EventName, summary: str, **details: object) -> None:
    record(event, actor=Actor.OPERATOR, seat=run.seat.name, run=run.id, payload={"summary": summary, **details})
    pubsub.publish(Topic.RUNS)
    pubsub.publish(Topic.SEATS)
