"""Finds launches, and records their start and end together with those of their runs."""

from django.db.models import QuerySet
from django.utils import timezone

from agents.core import pubsub, runs
from agents.core.pubsub import Topic
from agents.errors import NotFound
from agents.launch import home_changes
from agents.launch.models import Launch
from agents.states import Actor
from audit.transaction import transactional


def listed() -> QuerySet[Launch]:
    return Launch.objects.select_related("run__seat", "draft__seat")


def get(launch_id: str) -> Launch:
    launch = listed().filter(id=launch_id).first()
    if launch is None:
        raise NotFound("no_such_launch", "There is no such launched program. See `seatwarden launch --list`.")
    return launch


def of_run(run_id: str) -> Launch | None:
    return listed().filter(run=run_id).first()


def end(launch: Launch, exit_code: int | None) -> None:
    if launch.draft_id:
        home_changes.end(launch.draft)
    _record_end(launch, exit_code)


@transactional
def _record_end(launch: Launch, exit_code: int | None) -> None:
    launch.ended, launch.exit_code = timezone.now(), exit_code
    Launch.objects.filter(id=launch.id).update(ended=launch.ended, exit_code=exit_code)
    runs.end(launch.run, Actor.CONSOLE, exit_code=exit_code)
    pubsub.publish(Topic.DRAFTS)


@transactional
def set_unseen(launch: Launch, unseen: bool) -> None:
    Launch.objects.filter(id=launch.id).update(unseen=unseen)
    pubsub.publish(Topic.AGENTS)
