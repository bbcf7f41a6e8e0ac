"""Publishes change notifications to listeners in this process, after the change has been committed.

A notification can be missed, so listeners must treat the database as the source of truth.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum

from agents import progress
from agents.models import Action
from audit.transaction import after_commit


class Topic(StrEnum):
    ACTIVITY = "activity"  # an action moved
    APPROVALS = "approvals"  # an action began or ceased to need the operator
    OUTPUT = "output"  # a running action printed something
    SEATS = "seats"  # a seat, run or grant changed, or the stop switch
    RUNS = "runs"  # a built-in run moved on, or a schedule or provider changed
    WORDS = "words"  # a model wrote something, in a reply that is not yet whole; with no text, the turn is over
    DRAFTS = "drafts"  # one was made, submitted, landed or discarded, or its processes changed
    AGENTS = "agents"  # a launched program began or ceased to need the operator
    SCREENS = "screens"  # a launched program printed something, or may have changed its draft
    PROGRESS = "progress"  # a long task went on, or ended
    POLICY = "policy"
    VAULT = "vault"
    CONNECTORS = "connectors"
    WORKERS = "workers"  # one came or went
    RUNNERS = "runners"
    SIGNINS = "signins"  # one ended, or the operator token changed


@dataclass(frozen=True)
class Notice:
    topic: Topic
    action: Action | None = None
    text: str = ""
    run: str = ""


# Called on the committing thread, so each must return at once.
listeners: list[Callable[[Notice], None]] = []


def publish(topic: Topic, action: Action | None = None, text: str = "", run: str = "") -> None:
    notice = Notice(topic, action, text, run)

    def tell_listeners() -> None:
        for listener in listeners:
            listener(notice)

    after_commit(tell_listeners)


def showing_progress(title: str, workspace: str, draft: str) -> AbstractContextManager[None]:
    return progress.running(progress.Task(title, workspace, draft), lambda: publish(Topic.PROGRESS))
