"""The REST routes for browsers' sign-ins, and for the tunnel through which a phone signs in."""

from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from console.web import signins, tunnel
from console.web.schemas import Json, Page, RequestBody

router = Router()


class LinkOut(BaseModel):
    path: str
    seconds: int


class TunnelIn(RequestBody):
    url: str = Field(description="https://host[:port], or empty to turn the tunnel off.")


class TunnelOut(BaseModel):
    url: str


class TunnelLinkOut(BaseModel):
    url: str
    seconds: int


@router.post("/signin-links", response=LinkOut)
def create_signin_link(request: HttpRequest) -> Json:
    tunnel.require_local(request, "make a sign-in link")
    return {"path": signins.new_link(), "seconds": signins.LINK_SECONDS}


@router.get("/signins", response=Page[signins.Browser])
def list_signins(request: HttpRequest) -> Json:
    """One item for each browser that is signed in, the last used first."""
    return {"items": signins.browsers(), "next": None}


@router.delete("/signins/{browser_id}", response={204: None})
def end_signin(request: HttpRequest, browser_id: str) -> HttpResponse:
    """Sign the browser out. Its open pages close at once."""
    signins.end(browser_id)
    return HttpResponse(status=204)


@router.get("/tunnel", response=TunnelOut)
def read_tunnel(request: HttpRequest) -> Json:
    return {"url": tunnel.address()}


@router.put("/tunnel", response=TunnelOut)
def set_tunnel(request: HttpRequest, body: TunnelIn) -> Json:
    """Any change ends the sign-ins that were made through the tunnel."""
    tunnel.require_local(request, "change this address")
    tunnel.set_address(body.url)
    return read_tunnel(request)


@router.post("/tunnel/signin-links", response=TunnelLinkOut)
def create_tunnel_link(request: HttpRequest) -> Json:
    """A link that signs in once, and only through the tunnel."""
    tunnel.require_local(request, "make a sign-in link")
    return {"url": tunnel.new_link(), "seconds": signins.LINK_SECONDS}
