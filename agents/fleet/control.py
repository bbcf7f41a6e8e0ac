"""Starts launched agents, and gives them the operator's messages. One that has ended is started again for that."""

import os
from functools import partial

from agents.core import own_ports
from agents.drafts.models import Draft
from agents.errors import Conflict, NotFound
from agents.gate.outbound.session import Session
from agents.launch import launches, running, starting
from agents.launch.models import Launch


def start(request: starting.Request) -> tuple[Launch, list[str]]:
    return starting.start(request, own_ports.console(), partial(Session, live=True))


def latest(draft_id: str) -> Launch:
    launch = launches.listed().filter(draft=draft_id).order_by("-id").first()
    if launch is None:
        raise NotFound("no_such_launch", "No program was launched in such a draft. Pick an agent on the dashboard.")
    return launch


def say(draft: Draft, text: str) -> None:
    launch = latest(draft.id)
    if not running.find(launch.id):
        resume(draft, text)
    elif launch.has_terminal:
        running.send(launch, text)
    else:
        raise Conflict(
            "no_terminal", "The program has no terminal to type to. Stop it or let it end, and send this again."
        )


def resume(draft: Draft, task: str = "") -> None:
    start(starting.Request(draft=draft.id, task=task, path=search_path(draft.seat.toolchains)))


def search_path(toolchains: list[str]) -> str:
    """A console that runs as a service has a short PATH, so the folders that earlier launches found are added."""
    folders = (each for folder in toolchains for each in (folder, f"{folder}/bin"))
    return ":".join(dict.fromkeys([*os.environ.get("PATH", "").split(":"), *folders]))
