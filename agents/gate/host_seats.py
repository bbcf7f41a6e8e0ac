"""Connects and disconnects hosts (agent programs on hooks), and creates a seat for each repository they work in.

A machine's token can only propose a seat. The seat becomes active when the operator approves it.
"""

import itertools
import posixpath
import re
from contextlib import suppress

from django.db.models import QuerySet

from agents import tokens
from agents.advice.file_facts import FileFacts
from agents.advice.seat_tokens import seat_token
from agents.advice.tools import TAKE_SEAT
from agents.confine.sandbox import discovery
from agents.core import lifecycle, pubsub, runs, seats
from agents.core.principal import Principal
from agents.core.pubsub import Topic
from agents.errors import Invalid, NotFound, TooMany
from agents.gate import advised
from agents.models import Action, Connection, Run, Seat
from agents.states import Actor, Mode, SeatStatus, Status
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

MAX_PROPOSED = 100


@transactional
def connect(host: str, machine: str, mode: Mode, local: bool, token: str = "") -> str:
    """The machine's token: the one that it has, unless that or any seat's derived from it has been replaced."""
    connection = Connection.objects.filter(host=host, machine=machine).first() or Connection(host=host, machine=machine)
    own = list(_seats_of(connection))
    intact = all(seat.token_hash == _seat_hash(token, seat.repository) for seat in own)
    if not (intact and tokens.matches(token, connection.token_hash)):
        token = tokens.new(tokens.MACHINE)
    elif (connection.mode, connection.local) == (mode, local):
        return token
    connection.mode, connection.local, connection.token_hash = mode.value, local, tokens.hashed(token)
    connection.save()
    for seat in own:
        Seat.objects.filter(id=seat.id).update(mode=mode.value, token_hash=_seat_hash(token, seat.repository))
        if mode is Mode.CONFINED and seat.mode != mode:
            _equip(seat)
    _note(connection, EventName.HOST_CONNECTED, "connect")
    return token


@transactional
def disconnect(host: str, machine: str) -> None:
    """Its seats stay, with their rules and history, and no token opens them until it connects again."""
    connection = Connection.objects.filter(host=host, machine=machine).first()
    if connection is None:
        raise NotFound("not_connected", f"{host} is not connected on that machine. `connect --list` shows what is.")
    for run in Run.objects.filter(seat__in=_seats_of(connection), ended=None).select_related("seat"):
        runs.end(run)
    _seats_of(connection).update(token_hash=None)
    _note(connection, EventName.HOST_DISCONNECTED, "disconnect")
    connection.delete()


def of_token(token: str) -> Connection | None:
    return Connection.objects.filter(token_hash=tokens.hashed(token)).first()


@transactional
def propose(connection: Connection, token: str, repository: str, fit: bool) -> Seat:
    """The repository's seat, which is stored as proposed if there is none. `fit` is false for a home folder."""
    if seat := _seats_of(connection).filter(repository=repository).first():
        return seat
    if _seats_of(connection).filter(status=SeatStatus.PROPOSED).count() >= MAX_PROPOSED:
        raise TooMany("too_many_seats", f"{MAX_PROPOSED} seats are proposed already. Admit or retire some of them.")
    seat = Seat(
        name=_free_name(connection, repository),
        token_hash=_seat_hash(token, repository),
        host=connection.host,
        machine=connection.machine,
        mode=connection.mode,
        repository=repository,
    )
    # A folder that is no fit workspace, such as the home folder, still gets a seat. Every path is then outside it.
    with suppress(Invalid):
        seat = seats.propose(seat, repository if connection.local and fit else None)
        return _equip(seat) if seat.mode == Mode.CONFINED else seat
    return seats.propose(seat, None)


def ask_for_seat(principal: Principal) -> Action:
    """The proposed seat's card, or its end: once that is approved, the seat is admitted."""
    seat = principal.seat
    args = {"repository": seat.repository, "host": seat.host, "machine": seat.machine, "mode": Mode(seat.mode).caveat}
    args |= {"toolchains": ", ".join(seat.toolchains)} if seat.toolchains else {}
    call = advised.HostCall(TAKE_SEAT, args, "", FileFacts(root="", cwd="", private=[]))
    # In the standing run, so that all the conversations in one repository share the card.
    action = advised.consult(Principal(seat, runs.start(seat, ""), principal.installation), call)
    assert isinstance(action, Action)
    if action.status == Status.RUNNING:
        _admit(action)
    return action


@transactional
def _admit(action: Action) -> None:
    seats.admit(action.seat.name)
    lifecycle.move(action, Status.SUCCEEDED, EventName.ACTION_SUCCEEDED)


def _equip(seat: Seat) -> Seat:
    """The host's own shell had the operator's toolchains, so the one that replaces it needs them too."""
    return seats.add_toolchains(seat, discovery.discover(seat.workspace)) if seat.chosen_workspace else seat


def _seats_of(connection: Connection) -> QuerySet[Seat]:
    return Seat.objects.filter(host=connection.host, machine=connection.machine).exclude(status=SeatStatus.RETIRED)


def _seat_hash(token: str, repository: str) -> str:
    return tokens.hashed(seat_token(token, repository))


def _free_name(connection: Connection, repository: str) -> str:
    parts = (connection.host, posixpath.basename(repository), "" if connection.local else connection.machine)
    stem = re.sub(r"[^A-Za-z0-9._]+", "-", "-".join(parts))[:56].strip("-")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not Seat.objects.filter(name__iexact=name).exists())


def _note(connection: Connection, event: EventName, verb: str) -> None:
    details = {"host": connection.host, "machine": connection.machine, "mode": connection.mode}
    summary = f"{verb} {connection.host} on {connection.machine}"
    record(event, actor=Actor.OPERATOR, payload={"summary": summary, **details})
    pubsub.publish(Topic.SEATS)
