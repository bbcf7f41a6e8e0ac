"""The REST routes for runs.

Any run can be ended or undone. A built-in run can also be started, messaged, changed, paused, resumed and deleted.
"""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from agents.core import runs, seats, traffic
from agents.crews import conversations, states
from agents.crews.limits import Budget
from agents.crews.models import Account, Message, Role
from agents.crews.spending import Spend
from agents.crews.states import RunStatus
from agents.gate import undo
from agents.launch import launches
from agents.loop import controls
from agents.model_calls import activity
from agents.model_calls.activity import State
from agents.models import Run
from console.live import partial_replies
from console.web.schemas import ActionOut, ErrorOut, Json, Page, RequestBody, action_reply, page

router = Router()

_LAUNCHED_STATUS = {State.STARTING: RunStatus.RUNNING, State.WORKING: RunStatus.RUNNING}
_LAUNCHED_REASONS = {
    State.STARTING: "It has made no model call yet.",
    State.WAITING: "It waits for your approval to {}.",
    State.ASKED: "It asks: {}",
    State.FINISHED: "It has finished its turn.",
}


class RunIn(RequestBody):
    seat: str
    task: str
    model: str | None = Field(None, description="As provider/model. By default, the seat's.")
    budget: Budget = Budget()
    read_only: bool = Field(False, description="It may change and send nothing, whatever its seat may.")


class TextIn(RequestBody):
    text: str


class ModelIn(RequestBody):
    model: str = Field(description="As provider/model.")


class Position(BaseModel):
    cursor: int = Field(0, ge=0, lt=2**63)


class RunOut(BaseModel):
    """The fields from `status` on are null for a run that is neither built in nor launched."""

    id: str
    seat: str
    name: str
    taint: str
    started: datetime
    ended: datetime | None
    parent: str | None
    read_only: bool
    status: RunStatus | None = None
    reason: str | None = Field(None, description="Why it is waiting, paused or failed.")
    task: str | None = None
    model: str | None = None
    draft: str | None = Field(None, description="What the model has written so far of its next message.")
    output: str | None = None
    error: ErrorOut | None = None
    spent: Spend | None = Field(None, description="With its children. `cost` is null if a price is unknown.")
    budget: dict[str, float] | None = None


class MessageOut(BaseModel):
    id: int
    role: Role
    text: str | None = Field(description="Null for a call that has no result yet.")
    tool: str
    args: Json | str | None
    action_id: str
    failed: bool
    created: datetime


class HostOut(BaseModel):
    host: str
    requests: int = Field(description="Requests where the proxy reads them, and connections where it does not.")
    sent: int = Field(description="Bytes.")
    received: int = Field(description="Bytes.")
    last: datetime


def run_reply(run: Run) -> Json:
    columns = ("id", "name", "taint", "started", "ended", "read_only")
    reply = {name: getattr(run, name) for name in columns} | {"seat": run.seat.name, "parent": run.parent_id}
    if not run.built_in:
        return reply | _of_launched(run) if runs.is_launched(run) else reply
    conversation, account = conversations.get(run.id), Account.objects.get(id=run.id)
    reply |= {name: getattr(conversation, name) for name in ("task", "model", "output", "error")}
    reply |= {"ended": conversation.run.ended, "spent": Spend.of(account.spent), "budget": account.limits}
    return reply | vars(states.of(conversation)) | {"draft": partial_replies.of(run.id)}


def _of_launched(run: Run) -> Json:
    conversation, now = conversations.transcript_of(run.id), activity.of(run)
    account = Account.objects.filter(id=run.id).first() or Account()
    status, launch = _LAUNCHED_STATUS.get(now.state, RunStatus.WAITING), launches.of_run(run.id)
    if run.ended:
        status = {0: RunStatus.SUCCEEDED, None: RunStatus.CANCELLED}.get(
            launch.exit_code if launch else None, RunStatus.FAILED
        )
    return {
        "status": status,
        "reason": _LAUNCHED_REASONS.get(now.state, "{}").format(now.doing),
        "task": (launch and launch.task) or conversation.task,
        "model": conversation.model,
        "draft": partial_replies.of(run.id),
        "spent": Spend.of(account.spent),
        "budget": account.limits,
    }


def start(body: RunIn) -> Run:
    plan = conversations.plan(seats.get(body.seat), body.task, body.model or "", body.budget.limits())
    return conversations.start(plan, read_only=body.read_only)


@router.post("/runs", response={201: RunOut})
def start_run(request: HttpRequest, body: RunIn) -> Status[Json]:
    """Give a seat a task. The reply comes at once; read the run until it has ended."""
    return Status(201, run_reply(start(body)))


@router.get("/runs", response=Page[RunOut])
def list_runs(request: HttpRequest, seat: str = "", cursor: str = "") -> Json:
    """Newest first."""
    found = seats.get(seat).runs.all() if seat else Run.objects.select_related("seat")
    return page(found, "-id", cursor, run_reply)


@router.get("/runs/{run_id}", response=RunOut)
def read_run(request: HttpRequest, run_id: str) -> Json:
    return run_reply(runs.get(run_id))


@router.patch("/runs/{run_id}", response=RunOut)
def change_run(request: HttpRequest, run_id: str, body: ModelIn) -> Json:
    """Change the model that a built-in run asks from its next turn on."""
    controls.set_model(run_id, body.model)
    return run_reply(runs.get(run_id))


@router.delete("/runs/{run_id}", response={204: None})
def delete_run(request: HttpRequest, run_id: str) -> Status[None]:
    """Remove the transcripts and working data of a run and its children. Their audit events stay."""
    controls.delete(run_id)
    return Status(204, None)


@router.get("/runs/{run_id}/hosts", response=Page[HostOut])
def list_hosts(request: HttpRequest, run_id: str, cursor: str = "") -> Json:
    """The hosts that the run's commands have reached, by name."""
    found = traffic.of(runs.get(run_id).id)
    return page(found, "host", cursor, lambda each: {name: getattr(each, name) for name in HostOut.model_fields})


@router.get("/runs/{run_id}/crew", response=Page[RunOut])
def list_crew(request: HttpRequest, run_id: str, cursor: str = "") -> Json:
    """The run and all below it, oldest first."""
    crew = controls.crew(conversations.transcript_of(run_id).run_id)
    return page(crew, "run_id", cursor, lambda each: run_reply(each.run))


@router.get("/runs/{run_id}/messages", response=Page[MessageOut])
def list_messages(request: HttpRequest, run_id: str, position: Query[Position]) -> Json:
    """The transcript, oldest first. Any message's id serves as a cursor."""
    messages = Message.objects.filter(conversation=conversations.transcript_of(run_id).run_id)
    messages = messages.only(*MessageOut.model_fields)
    return page(
        messages, "id", position.cursor, lambda each: {name: getattr(each, name) for name in MessageOut.model_fields}
    )


@router.post("/runs/{run_id}/messages", response=RunOut)
def add_message(request: HttpRequest, run_id: str, body: TextIn) -> Json:
    """The model reads it before its next turn. A finished run goes on."""
    controls.say(run_id, body.text)
    return run_reply(runs.get(run_id))


@router.post("/runs/{run_id}/pause", response=RunOut)
def pause_run(request: HttpRequest, run_id: str) -> Json:
    controls.pause(run_id)
    return run_reply(runs.get(run_id))


@router.post("/runs/{run_id}/resume", response=RunOut)
def resume_run(request: HttpRequest, run_id: str) -> Json:
    """Lift a pause, or take up a run that has ended."""
    controls.resume(run_id)
    return run_reply(runs.get(run_id))


@router.post("/runs/{run_id}/end", response=RunOut)
def end_run(request: HttpRequest, run_id: str) -> Json:
    """Its grants end, and what it has unfinished is cancelled, children included."""
    runs.end(runs.get(run_id))
    return run_reply(runs.get(run_id))


@router.post("/runs/{run_id}/undo", response=Page[ActionOut])
def undo_run(request: HttpRequest, run_id: str) -> Json:
    return {"items": [action_reply(action) for action in undo.undo_run(run_id)], "next": None}
