"""Authenticates a bearer token as the operator's or a seat's."""

from agents.core import installation, principal, seats
from agents.core.principal import Principal
from agents.launch import mcp_relay
from agents.models import Seat
from console.web import signins
from console.web.problems import HttpProblem, no_token

RUN_HEADER = "seatwarden-run"


def identify(token: str) -> Seat | None:
    """The seat, or None for the operator. Anyone else is refused."""
    if installation.is_operator(token):
        return None
    if seat := seats.of_token(token):
        return seat
    if run := mcp_relay.run_of(token):
        return principal.of_run(run).seat
    if token:
        signins.note_refusal("bearer token")
    raise no_token()


def caller(token: str) -> Seat:
    """The seat, for a request that must not start a run. The operator is refused as on any seat's route."""
    return identify(token) or require_seat(token, "").seat


def require_operator(token: str) -> None:
    if identify(token):
        raise HttpProblem(403, "operator_only", "Only the operator may do this. A seat's token can only take actions.")


def require_seat(token: str, run_name: str) -> Principal:
    if run := mcp_relay.run_of(token):
        return principal.of_run(run)
    if found := principal.of_token(token, run_name):
        return found
    identify(token)
    raise HttpProblem(403, "seat_only", "Actions are taken by seats. Make one with `seatwarden seat create NAME`.")
