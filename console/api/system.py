"""The REST routes for the console's status, the stop switch, the proxy and the operator token."""

from django.conf import settings
from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.core import actions, installation
from agents.gate import approvals
from console.local import operator_token
from console.web import tunnel
from console.web.schemas import Json, RequestBody
from vault import store

router = Router()


class StatusOut(BaseModel):
    stopped: bool
    sealed: bool = Field(description="While the vault is sealed, no action is executed.")
    pending: int
    unknown: int = Field(description="How many actions have an unknown outcome that you have yet to settle.")
    policy_version: int
    proxy: str
    tunnel: str = Field(description="The address at which the pages also answer, if any.")


class ProxyIn(RequestBody):
    url: str = Field(description="http://host:port, or empty to connect directly.")


class OperatorTokenOut(BaseModel):
    token: str


@router.get("/status", response=StatusOut)
def read_status(request: HttpRequest) -> Json:
    now = installation.current()
    stored = {"stopped": now.stopped, "policy_version": now.policy_version, "proxy": now.proxy}
    waiting = {"pending": approvals.pending().count(), "unknown": actions.unsettled().count()}
    return stored | waiting | {"sealed": store.sealed(), "tunnel": tunnel.address()}


@router.post("/stop", response=StatusOut)
def stop_everything(request: HttpRequest) -> Json:
    """Pause every seat, and cancel all that is pending or running. It lasts until `resume`, also across restarts."""
    installation.stop_everything()
    return read_status(request)


@router.post("/resume", response=StatusOut)
def resume(request: HttpRequest) -> Json:
    installation.resume()
    return read_status(request)


@router.put("/proxy", response=StatusOut)
def set_proxy(request: HttpRequest, body: ProxyIn) -> Json:
    installation.set_proxy(body.url)
    return read_status(request)


@router.post("/token/rotate", response=OperatorTokenOut)
def rotate_operator_token(request: HttpRequest) -> Json:
    """The old token, every sign-in and every open socket end at once."""
    tunnel.require_local(request, "rotate the operator token")
    token = operator_token.generate(settings.HOME)
    installation.set_operator_token(token)
    return {"token": token}
