"""Creates, changes, pauses and retires seats. A seat's token is returned once, and only its hash is stored."""

import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from agents import extras, tokens
from agents.confine import workspaces
from agents.confine.egress.hosts import parse_private_host
from agents.confine.sandbox import toolchains, worktrees
from agents.core import pubsub, runs
from agents.core.pubsub import Topic
from agents.core.runners import Runner
from agents.errors import Conflict, Invalid, NotFound
from agents.models import Seat
from agents.states import Actor, SeatStatus
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def listed(retired: bool = False) -> QuerySet[Seat]:
    seats = Seat.objects.exclude(status=SeatStatus.PROPOSED).order_by("name")
    return seats if retired else seats.exclude(status=SeatStatus.RETIRED)


def get(name: str) -> Seat:
    seat = Seat.objects.filter(name=name).first()
    if seat is None:
        raise NotFound("no_such_seat", f"There is no seat called {name[:64]!r}. See `seatwarden seat list`.")
    return seat


def require_known(names: Iterable[str]) -> None:
    """For the `seats` that something is to serve."""
    known = list(listed().values_list("name", flat=True))
    if unknown := sorted(set(names) - set(known)):
        close = get_close_matches(unknown[0][:64], known, n=1)
        advice = f"Did you mean {close[0]}?" if close else "Create the seat first."
        raise Invalid("no_such_seat", f"seats: there is no seat called {unknown[0][:64]!r}. {advice}")


def of_token(token: str) -> Seat | None:
    return Seat.objects.filter(token_hash=tokens.hashed(token)).first()


def create(name: str, **choices: Any) -> tuple[Seat, str]:
    """`choices` are the settings that the operator can choose, such as workspace, runner and preset."""
    if not NAME.fullmatch(name):
        raise Invalid("bad_name", "name: use up to 64 letters, digits, dots, dashes and underscores, such as builder.")
    token = tokens.new(tokens.SEAT)
    seat = Seat(name=name, token_hash=tokens.hashed(token))
    columns = _checked(choices)
    return _create(seat, columns, "create"), token


def propose(seat: Seat, workspace: str | None) -> Seat:
    """Store a seat that a host asks for. It can do nothing until it is admitted."""
    seat.status = SeatStatus.PROPOSED.value
    return _create(seat, _checked({"workspace": workspace}), "propose")


@transactional
def admit(name: str) -> Seat:
    seat = get(name)
    return _set_status(seat, SeatStatus.ACTIVE, EventName.SEAT_CHANGED, "admit") if seat.proposed else seat


def change(name: str, **choices: Any) -> Seat:
    return _change(name, _checked(choices))


def add_toolchains(seat: Seat, folders: Sequence[str]) -> Seat:
    """A folder that no seat may see, such as one in another seat's workspace, is left out."""
    for folder in folders:
        if folder not in seat.toolchains:
            with suppress(Invalid):
                seat = change(seat.name, toolchains=[*seat.toolchains, folder])
    return seat


@transactional
def pause(name: str) -> Seat:
    """New actions are denied, and so are approved ones that have not begun."""
    return _set_status(_in_use(name), SeatStatus.PAUSED, EventName.SEAT_PAUSED, "pause")


@transactional
def resume(name: str) -> Seat:
    return _set_status(_in_use(name), SeatStatus.ACTIVE, EventName.SEAT_RESUMED, "resume")


@transactional
def retire(name: str) -> Seat:
    """End the seat for good. Its history stays, and so its name stays taken."""
    seat = _in_use(name)
    for run in seat.runs.filter(ended=None):
        runs.end(run)
    seat.token_hash = None
    return _set_status(seat, SeatStatus.RETIRED, EventName.SEAT_RETIRED, "retire")


@transactional
def rotate_token(name: str) -> str:
    seat, token = _in_use(name), tokens.new(tokens.SEAT)
    seat.token_hash = tokens.hashed(token)
    _save(seat, EventName.TOKEN_ROTATED, "rotate the token of")
    return token


@transactional
def _create(seat: Seat, columns: dict[str, Any], verb: str) -> Seat:
    # Names are folder names too, and some file systems ignore case.
    if taken := Seat.objects.filter(name__iexact=seat.name).first():
        raise Conflict(
            "name_taken", f"There is a seat called {taken.name} already ({taken.status}). Pick another name."
        )
    return _apply(seat, columns, EventName.SEAT_CREATED, verb)


@transactional
def _change(name: str, columns: dict[str, Any]) -> Seat:
    seat = _in_use(name)
    columns = {column: value for column, value in columns.items() if getattr(seat, column) != value}
    if "chosen_workspace" in columns or "runner" in columns:
        # What was granted or requested was meant for the place that the seat is leaving.
        for run in seat.runs.filter(ended=None):
            runs.end(run, Actor.CONSOLE)
    if "memory" in columns or "code_mode" in columns:
        # Its list of tools changes.
        pubsub.publish(Topic.CONNECTORS)
    return _apply(seat, columns, EventName.SEAT_CHANGED, "change") if columns else seat


def _apply(seat: Seat, columns: dict[str, Any], event: EventName, verb: str) -> Seat:
    for column, value in columns.items():
        setattr(seat, column, value)
    if seat.runner and (seat.chosen_workspace or seat.toolchains or seat.host):
        message = "runner: its --root and --toolchain flags choose the folders there, and a host's seat stays with it."
        raise Invalid("bad_runner", f"{message} Leave the workspace and toolchains empty.")
    if columns.get("runner") and not Runner.objects.filter(name=seat.runner, revoked=None).exists():
        raise Invalid(
            "bad_runner", f"runner: none called {seat.runner[:64]!r} is paired. List them with `runner list`."
        )
    if seat.mask and not seat.mask_key:
        seat.mask_key = secrets.token_hex()
    if not seat.chosen_workspace:
        seat.workspace.mkdir(parents=True, exist_ok=True)
    return _save(seat, event, verb, workspace=seat.place, changes=columns)


def _set_status(seat: Seat, status: SeatStatus, event: EventName, verb: str) -> Seat:
    if seat.status == status:
        return seat
    seat.status = status.value
    return _save(seat, event, verb)


def _save(seat: Seat, event: EventName, verb: str, **details: object) -> Seat:
    seat.save()
    actor = Actor.SEAT if seat.proposed else Actor.OPERATOR
    record(event, actor=actor, seat=seat.name, payload={"summary": f"{verb} seat {seat.name}", **details})
    pubsub.publish(Topic.SEATS)
    return seat


def _in_use(name: str) -> Seat:
    seat = get(name)
    if seat.status == SeatStatus.RETIRED:
        raise Conflict("retired", f"The seat {name} is retired and cannot change. Create a new seat.")
    return seat


def _checked(choices: dict[str, Any]) -> dict[str, Any]:
    """The operator's choices as a seat's columns."""
    columns = dict(choices)
    keys = [Path(key) for key in (settings.KEY_FILE, store.status().key_file) if key]
    chosen = [
        Path(folder) for folder in listed().exclude(chosen_workspace="").values_list("chosen_workspace", flat=True)
    ]
    if columns.pop("workspace", None):
        workspace = workspaces.check(choices["workspace"], settings.HOME)
        if any(key.is_relative_to(workspace) for key in keys):
            raise Invalid(
                "bad_workspace", "workspace: it holds the master key file. Move the key, or pick another folder."
            )
        chosen.append(workspace)
        columns |= {"chosen_workspace": str(workspace), "git_folder": worktrees.git_folder(workspace)}
    elif "workspace" in choices:
        columns |= {"chosen_workspace": "", "git_folder": ""}
    if "runner" in choices:
        columns["runner"] = choices["runner"] or ""
    if choices.get("code_mode"):
        extras.CODE.require()
    if choices.get("mask"):
        extras.PERSONAL.require()
        columns["mask"] = sorted(set(choices["mask"]))
    if "private_hosts" in choices:
        columns["private_hosts"] = sorted({str(parse_private_host(host)) for host in choices["private_hosts"]})
    if "toolchains" in choices:
        private = [settings.HOME, *keys, *chosen]
        columns["toolchains"] = [toolchains.validate_folder(folder, private) for folder in choices["toolchains"]]
    if "variables" in choices:
        columns["variables"] = toolchains.validate_variables(choices["variables"])
        if store.redactor().data(columns["variables"]) != columns["variables"]:
            raise Invalid(
                "bad_variables", "variables: one looks like a secret, and any command could print it. Use the vault."
            )
    return columns
