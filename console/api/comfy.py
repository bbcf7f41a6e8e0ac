"""The REST routes for ComfyUI: setting, starting and stopping its server, and pinning its workflows."""

from typing import Literal

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.comfy import graphs, manage, process
from agents.comfy.models import DEFAULT_TIMEOUT_SECONDS, DEFAULT_URL, RUN, Sidecar, Workflow
from agents.confine.stopping import NEVER_STOPPED
from agents.states import Actor
from console.web.schemas import Json, Page, RequestBody, page

router = Router()


class ComfyIn(RequestBody):
    url: str = DEFAULT_URL
    command: list[str] = Field([], description="What starts it. With none, you start and stop it yourself.")
    cwd: str = Field("", description="The folder in which the command runs.")
    secret: str = Field("", description="The name in the vault of a bearer token, for a proxy in front of it.")
    api_secret: str = Field("", description="The name in the vault of a Comfy account's key, for API nodes.")
    seats: list[str] = Field([], description="With none, it serves every seat.")


class ComfyOut(ComfyIn):
    state: Literal["stopped", "starting", "running", "external"] = Field(
        description="`external` is a server that answers there, and that the console did not start."
    )
    output: str = Field(description="The last lines that its command printed.")


class WorkflowIn(RequestBody):
    workflow: Json = Field(description="As ComfyUI exports it in API format.")
    inputs: dict[str, graphs.Input] = Field({}, max_length=50, description="What an agent may set, by name.")
    description: str = Field("", max_length=1000, description="What it makes, for the agent.")
    timeout_seconds: int = Field(DEFAULT_TIMEOUT_SECONDS, ge=1, le=7200, description="With its time in the queue.")


class WorkflowOut(BaseModel):
    name: str
    tool: str
    description: str
    digest: str
    timeout_seconds: int
    inputs: dict[str, graphs.Input]
    values: Json = Field(description="Those that can become inputs, by `NODE.FIELD`.")


def sidecar_reply(sidecar: Sidecar) -> Json:
    settings = {name: getattr(sidecar, name) for name in ComfyIn.model_fields}
    return settings | {"state": process.state(sidecar), "output": process.output()}


def workflow_reply(workflow: Workflow) -> Json:
    stored = {name: getattr(workflow, name) for name in ("name", "description", "digest", "timeout_seconds", "inputs")}
    return stored | {"tool": RUN + workflow.name, "values": graphs.settable(workflow.graph)}


@router.get("/comfy", response=ComfyOut)
def get_comfy(request: HttpRequest) -> Json:
    return sidecar_reply(manage.current())


@router.put("/comfy", response=ComfyIn)
def put_comfy(request: HttpRequest, body: ComfyIn) -> Json:
    manage.save(sidecar := Sidecar(**body.model_dump()))
    return body.model_dump() | {"url": sidecar.url}


@router.delete("/comfy", response={204: None})
def remove_comfy(request: HttpRequest) -> Status[None]:
    manage.remove()
    return Status(204, None)


@router.post("/comfy/{step}", response=ComfyOut)
def control_comfy(request: HttpRequest, step: Literal["start", "stop"]) -> Json:
    """A start is answered once the server listens."""
    sidecar = manage.current()
    if step == "start":
        process.start(sidecar, Actor.OPERATOR, NEVER_STOPPED)
    else:
        process.stop_own(sidecar, Actor.OPERATOR)
    return sidecar_reply(sidecar)


@router.get("/comfy-workflows", response=Page[WorkflowOut])
def list_workflows(request: HttpRequest, cursor: str = "") -> Json:
    return page(Workflow.objects.all(), "name", cursor, workflow_reply)


@router.put("/comfy-workflows/{name}", response=WorkflowOut)
def pin_workflow(request: HttpRequest, name: str, body: WorkflowIn) -> Json:
    return workflow_reply(manage.pin(name, body.workflow, body.inputs, body.description, body.timeout_seconds))


@router.delete("/comfy-workflows/{name}", response={204: None})
def unpin_workflow(request: HttpRequest, name: str) -> Status[None]:
    manage.unpin(name)
    return Status(204, None)
