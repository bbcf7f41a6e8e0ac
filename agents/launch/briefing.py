"""The few lines that tell the operator what a launched program can reach."""

import os
from pathlib import Path

from agents.confine.credentials.values import credential_values
from agents.confine.draft.store import Store
from agents.core import policy_versions
from agents.launch import catalog
from agents.launch.entry import Arguments, Key
from agents.launch.models import Launch
from agents.policy import unbound
from vault import store

DOCKER_FILES = (
    "Dockerfile",
    "Containerfile",
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
)
NO_DOCKER = (
    "This project uses Docker, which is not available inside. Start its services yourself, and open each with "
    "`seatwarden seat change {seat} --private-host 127.0.0.1:PORT`."
)
MAX_NAMED = 6


def reach(launch: Launch) -> dict[str, str]:
    seat = launch.run.seat
    secrets = [f"{each.name} to {', '.join(each.hosts)}" for each in store.listing(seat.name) if each.hosts]
    lines = {
        "files": f"a private copy of {_short(launch.draft.workspace)}; nothing reaches yours until you land it",
        "also reads": _some([_short(each) for each in seat.toolchains if not _is_within(each, seat.toolchains)]),
        "network": "what your rules allow; a new host, a push or any other write waits for you",
        "private hosts": _some(seat.private_hosts),
        "secrets": _some(secrets) + "; it uses them and never sees them" if secrets else "",
    }
    return {label: text for label, text in lines.items() if text}


def notes(launch: Launch) -> list[str]:
    draft, seat = launch.draft, launch.run.seat
    found = Store(draft.folder).origin.notes()
    found += credential_values(Path(draft.workspace)).warnings
    if any(os.path.exists(Path(draft.workspace, name)) for name in DOCKER_FILES):
        found.append(NO_DOCKER.format(seat=seat.name))
    if note := unbound.note_on(rule for rule in policy_versions.in_force().rules if rule.covers_seat(seat.name)):
        found.append(note)
    entry = catalog.find(launch.program)
    known = entry.arguments if entry else Arguments()
    if launch.task and not (known.task or known.type_task if launch.has_terminal else known.batch):
        found.append(f"No entry says how {launch.program} takes a task, so it is in the variable SEATWARDEN_TASK.")
    return found


def lacking(launch: Launch) -> tuple[Key, ...]:
    """Its entry's keys, if the seat may use none of them."""
    keys = entry.keys if (entry := catalog.find(launch.program)) else ()
    usable = {each.name for each in store.listing(launch.run.seat.name) if each.hosts} if keys else set()
    return () if any(key.variable in usable for key in keys) else keys


def _is_within(folder: str, others: list[str]) -> bool:
    return any(str(parent) in others for parent in Path(folder).parents)


def _short(path: str) -> str:
    return f"~/{Path(path).relative_to(Path.home())}" if Path(path).is_relative_to(Path.home()) else path


def _some(names: list[str]) -> str:
    more = f", and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return "; ".join(names[:MAX_NAMED]) + more
