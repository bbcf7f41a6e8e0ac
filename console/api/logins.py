"""The REST routes for a seat's kept logins. None returns a cookie's name or value."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from agents.computer import site_logins
from agents.core import seats
from console.web.schemas import Json, Page, RequestBody

router = Router()


class LoginsIn(RequestBody):
    sites: list[Annotated[str, Field(max_length=2000)]] = Field(
        min_length=1, max_length=50, description="Hosts. Each stands for itself and its `www.`, and for no other."
    )
    profile: str = Field("", max_length=1000, description="The profile's full path, if the machine has several.")


class LoginOut(BaseModel):
    site: str
    cookies: int


class CopiedLoginsOut(BaseModel):
    profile: str
    copied: list[LoginOut]
    related: list[str] = Field(description="Parent domains and subdomains whose cookies were not copied.")


@router.get("/seats/{name}/logins", response=Page[LoginOut])
def list_logins(request: HttpRequest, name: str) -> Json:
    return {"items": site_logins.listing(seats.get(name)), "next": None}


@router.post("/seats/{name}/logins", response=CopiedLoginsOut)
def copy_logins(request: HttpRequest, name: str, body: LoginsIn) -> Json:
    """Copy them from a Chrome profile on the console's machine. It turns `keep_logins` on and closes its browsers."""
    return site_logins.copy_from_chrome(seats.get(name), body.sites, body.profile)


@router.delete("/seats/{name}/logins/{path:site}", response={204: None})
def forget_login(request: HttpRequest, name: str, site: str) -> HttpResponse:
    """This closes the seat's browsers."""
    site_logins.forget(seats.get(name), site)
    return HttpResponse(status=204)
