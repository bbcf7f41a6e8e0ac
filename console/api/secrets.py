"""The REST routes for secrets. A value can be stored, and no route returns one."""

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import Field

from agents.secrets import manage
from console.web.schemas import Json, Page, RequestBody
from vault import store
from vault.store import Secret

router = Router()


class BindingsIn(RequestBody):
    """What is left out stays as it was."""

    hosts: list[str] | None = Field(None, description="`host` or `host:port`. With none, it is sent nowhere.")
    seats: list[str] | None = Field(None, description="With none, it serves every seat.")


class SecretIn(BindingsIn):
    value: str


@router.get("/secrets", response=Page[Secret])
def list_secrets(request: HttpRequest) -> Json:
    return {"items": store.listing(), "next": None}


@router.get("/secrets/{name}", response=Secret)
def read_secret(request: HttpRequest, name: str) -> Secret:
    return manage.get(name)


@router.put("/secrets/{name}", response=Secret)
def set_secret(request: HttpRequest, name: str, body: SecretIn) -> Secret:
    """Store a secret, or rotate it to a new value."""
    return manage.store(name, body.value, body.hosts, body.seats)


@router.patch("/secrets/{name}", response=Secret)
def rebind_secret(request: HttpRequest, name: str, body: BindingsIn) -> Secret:
    return manage.rebind(name, body.hosts, body.seats)


@router.delete("/secrets/{name}", response={204: None})
def delete_secret(request: HttpRequest, name: str, unmask: bool = False) -> Status[None]:
    """Its values stay masked. `unmask` removes them for good, also if the secret was deleted earlier."""
    manage.delete(name, unmask=unmask)
    return Status(204, None)
