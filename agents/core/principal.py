"""Loads the seat, run and installation state that the gate needs to judge a call.

For a token or an action they are read in one query, so they describe a single moment.
"""

from dataclasses import dataclass

from agents import tokens
from agents.core import actions, fast_queries, policy_versions, runs
from agents.errors import NotFound
from agents.models import Action, Installation, Run, Seat
from agents.policy.rules import Policy
from agents.states import SeatStatus

_SEAT = "agents_seat CROSS JOIN agents_installation"
_BY_TOKEN = f"""{_SEAT} LEFT JOIN agents_run
    ON agents_run.seat_id = agents_seat.id AND agents_run.name = %s AND agents_run.ended IS NULL
        AND NOT agents_run.built_in
    WHERE agents_seat.token_hash = %s"""
_BY_ACTION = f"""{_SEAT} JOIN agents_run ON agents_run.seat_id = agents_seat.id
    JOIN agents_action ON agents_action.run_id = agents_run.id WHERE agents_action.id = %s"""
_BY_RUN = f"{_SEAT} JOIN agents_run ON agents_run.seat_id = agents_seat.id WHERE agents_run.id = %s"


@dataclass(frozen=True)
class Principal:
    seat: Seat
    run: Run
    installation: Installation
    # An unsaved policy, in place of the one in force. Only a trial has one, and a trial never acts.
    proposed: Policy | None = None

    @property
    def policy(self) -> Policy:
        return self.proposed or policy_versions.compiled(self.installation.policy_version)

    @property
    def barred(self) -> str:
        """Why the seat may do nothing at all just now, if that is so."""
        if self.installation.stopped:
            return "The operator has stopped every seat. Wait until they resume."
        if self.seat.status != SeatStatus.ACTIVE:
            return f"The seat is {self.seat.status}. Ask the operator about it."
        return ""


def of_token(token: str, run_name: str) -> Principal | None:
    """The principal for the seat that holds this token, in the run of that name, which is started if need be."""
    # The index compares hashes, so its timing says nothing about any token.
    found = fast_queries.select((Seat, Run, Installation), _BY_TOKEN, [run_name, tokens.hashed(token)])
    if found is None:
        return None
    seat, run, installation = found
    run = run or runs.start(seat, run_name)
    fast_queries.attach(run, seat=seat)
    return Principal(seat, run, installation)


def of_action(action_id: str) -> tuple[Action, Principal]:
    found = fast_queries.select((Action, Seat, Run, Installation), _BY_ACTION, [action_id])
    if found is None:
        raise actions.missing()
    action, seat, run, installation = found
    fast_queries.attach(action, seat=seat, run=run)
    fast_queries.attach(run, seat=seat)
    return action, Principal(seat, run, installation)


def of_run(run_id: str) -> Principal:
    found = fast_queries.select((Seat, Run, Installation), _BY_RUN, [run_id])
    if found is None:
        raise NotFound("no_such_run", "There is no such run. See `seatwarden run list`.")
    seat, run, installation = found
    fast_queries.attach(run, seat=seat)
    return Principal(seat, run, installation)


def of_seat(seat: Seat, run_name: str = "") -> Principal:
    """The principal that a call would have now. No run is started."""
    return Principal(seat, runs.current(seat, run_name), Installation.objects.get())
