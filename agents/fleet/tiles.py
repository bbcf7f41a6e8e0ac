"""What the dashboard shows of each launched agent. An agent is a draft with the programs that were launched in it.

It takes a fixed number of queries however many agents there are, and reads none of their files.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import Count, F, Q
from django.utils import timezone

from agents.confine.credentials.values import last_seen
from agents.crews.call_text import one_line
from agents.crews.limits import total
from agents.crews.models import Account, Conversation
from agents.crews.spending import Spend
from agents.drafts import live
from agents.drafts.models import Draft, DraftStatus
from agents.fleet import attention, diff_sizes, prompts, recap
from agents.fleet.diff_sizes import DiffSize
from agents.gate import approvals
from agents.launch import launches
from agents.launch.models import Launch
from agents.model_calls import activity
from agents.models import Seat
from vault import store

MAX_RUNNING = 200
MAX_ENDED = 24
MAX_TITLE_LENGTH = 200
# After this, an agent that has ended and does not wait for the operator is found on the Reviews page.
ENDED_SHOWN_FOR = timedelta(hours=8)


class State(StrEnum):
    PENDING = "pending"
    ASK = "ask"
    WORKING = "working"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"

    @property
    def label(self) -> str:
        return {State.ASK: "Waiting for you", State.SUCCEEDED: "Finished"}.get(self, self.capitalize())


_IDLE = {activity.State.FINISHED: State.SUCCEEDED, activity.State.FAILED: State.FAILED}


@dataclass(frozen=True)
class Tile:
    # The draft's latest launch, and the first task that it was given.
    launch: Launch
    task: str
    state: State
    cards: int
    doing: str
    since: datetime
    # In all of the draft's launches.
    runs: list[str]
    spent: Spend
    diff: DiffSize | None

    @property
    def draft(self) -> Draft:
        return self.launch.draft

    @property
    def seat(self) -> Seat:
        return self.launch.run.seat

    @property
    def title(self) -> str:
        return " ".join((self.task or " ".join(self.launch.command))[:MAX_TITLE_LENGTH].split())

    @property
    def ending(self) -> str:
        return _ending(self.launch)


def current() -> list[Tile]:
    """Those that run or have just ended. They keep their places, oldest first, so that none moves under the pointer."""
    latest = launches.listed().filter(draft__run=F("run")).defer("draft__summary").order_by("-id")
    is_recent = Q(ended__gt=timezone.now() - ENDED_SHOWN_FOR) | Q(unseen=True) | Q(draft__submitted__isnull=False)
    ended = latest.filter(is_recent, ended__isnull=False, draft__status=DraftStatus.OPEN.value)[:MAX_ENDED]
    return of(sorted([*latest.filter(ended=None)[:MAX_RUNNING], *ended], key=lambda each: each.draft_id))


def of(latest: Sequence[Launch]) -> list[Tile]:
    if not latest:
        return []
    runs: defaultdict[str, list[str]] = defaultdict(list)
    tasks: dict[str, str] = {}
    all_launches = Launch.objects.filter(draft__in=[each.draft_id for each in latest]).order_by("id")
    for draft, run, task in all_launches.values_list("draft", "run", "task"):
        runs[draft].append(run)
        tasks[draft] = tasks.get(draft) or task
    # A task that was typed to the program is known from its first model call.
    typed = Conversation.objects.filter(run__in=all_launches.values("run")).order_by("run")
    for draft, task in typed.values_list("run__launch__draft", "task"):
        tasks[draft] = tasks.get(draft) or task
    spent = dict(Account.objects.filter(id__in=all_launches.values("run")).values_list("id", "spent"))
    waiting = approvals.pending().filter(run__in=[each.run_id for each in latest]).order_by()
    cards = dict(waiting.values_list("run").annotate(Count("id")))
    # A program's last line is its own farewell, which says nothing of the work.
    said = recap.last_words([each.run_id for each in latest if each.exit_code == 0])

    def tile(launch: Launch) -> Tile:
        own, pending = runs[launch.draft_id], cards.get(launch.run_id, 0)
        state, doing, since = _now(launch, pending, said.get(launch.run_id, ""))
        spend = Spend.of(total(*(spent.get(run, {}) for run in own)))
        size = diff_sizes.of(launch.draft) if launch.draft.status == DraftStatus.OPEN else None
        return Tile(launch, tasks[launch.draft_id], state, pending, doing, since, own, spend, size)

    return list(map(tile, latest))


def _now(launch: Launch, cards: int, said: str) -> tuple[State, str, datetime]:
    redactor = last_seen(launch.run.seat.workspace).added_to(store.redactor())
    if launch.ended:
        is_over = State.SUCCEEDED if launch.exit_code == 0 else State.FAILED
        state = State.STOPPED if _was_stopped(launch) else is_over
        last = "" if state == State.STOPPED else prompts.last_line(launch.screen, redactor)
        return state, one_line(said, activity.MAX_DOING_LENGTH) or last or _ending(launch), launch.ended
    seen, draft = attention.of(launch.id) or attention.Observation(launch), live.find(launch.draft_id)
    model = seen.activity
    if model.state is activity.State.STARTING:
        doing, since = prompts.last_line(seen.tail, redactor), seen.printed_at
    else:
        doing, since = model.doing, model.since
    if draft and draft.frozen:
        return State.PAUSED, doing, since
    idle = _IDLE.get(model.state, State.ASK)
    return State.PENDING if cards else idle if seen.waits_since else State.WORKING, doing, since


def _was_stopped(launch: Launch) -> bool:
    """A program that ends by itself does so before its run."""
    return launch.exit_code is None or bool(launch.ended and launch.run.ended and launch.run.ended < launch.ended)


def _ending(launch: Launch) -> str:
    if _was_stopped(launch):
        return "It was stopped."
    return f"It ended with the exit code {launch.exit_code}." if launch.exit_code else "It has finished."
