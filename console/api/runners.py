"""The REST routes for runners, which are other machines that execute a seat's file and shell actions."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.core.runners import Runner
from agents.remote import manage, orders, polling
from console.web.schemas import Json, Page, RequestBody, page

router = Router()


class AddressIn(RequestBody):
    address: str = Field(max_length=300, description="host or host:port, as seen from the console.")


class RunnerIn(AddressIn):
    name: str
    code: str = Field(max_length=20, description="The six digits that the runner printed.")


class OfferOut(BaseModel):
    root: str
    write: bool
    shell: bool
    network: bool


class RunnerOut(BaseModel):
    name: str
    status: Literal["online", "offline", "revoked"]
    trouble: str = Field(description="Why the last visit failed, if it did.")
    address: str
    offer: OfferOut | None = Field(description="What it was started with, when last reached.")
    seats: list[str]
    certificate: str = Field(description="The SHA-256 of the pinned certificate.")
    epoch: int
    receipts: int = Field(description="How far its chain of receipts has been checked.")
    broken: str = Field(description="What is wrong with the chain, if anything is.")
    paired: datetime
    revoked: datetime | None
    acknowledged: datetime | None = Field(description="When the runner confirmed its revocation.")


def runner_reply(runner: Runner) -> Json:
    reply = {name: getattr(runner, name) for name in RunnerOut.model_fields if name != "seats"}
    return reply | {"seats": [seat.name for seat in manage.pinned(runner)]}


@router.get("/runners", response=Page[RunnerOut])
def list_runners(request: HttpRequest, cursor: str = "") -> Json:
    return page(manage.listed(), "name", cursor, runner_reply)


@router.post("/runners", response={201: RunnerOut})
def pair_runner(request: HttpRequest, body: RunnerIn) -> Status[Json]:
    return Status(201, runner_reply(manage.pair(body.name, body.address, body.code)))


@router.get("/runners/{name}", response=RunnerOut)
def read_runner(request: HttpRequest, name: str) -> Json:
    return runner_reply(orders.find(name))


@router.patch("/runners/{name}", response=RunnerOut)
def move_runner(request: HttpRequest, name: str, body: AddressIn) -> Json:
    return runner_reply(manage.move(name, body.address))


@router.delete("/runners/{name}", response={204: None})
def remove_runner(request: HttpRequest, name: str) -> Status[None]:
    """It must be revoked, and have no seats."""
    manage.remove(name)
    return Status(204, None)


@router.post("/runners/{name}/check", response=RunnerOut)
def check_runner(request: HttpRequest, name: str) -> Json:
    """Visit the runner now, without waiting for the next round."""
    return runner_reply(polling.visit(name))


@router.post("/runners/{name}/revoke", response=RunnerOut)
def revoke_runner(request: HttpRequest, name: str) -> Json:
    return runner_reply(manage.revoke(name))
