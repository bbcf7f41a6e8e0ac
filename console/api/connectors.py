"""The REST routes for setting up connectors, and for reviewing and trusting their tools."""

import json
from datetime import datetime
from typing import Annotated, Literal

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.connectors import catalog, health, link_registry, manage, trust
from agents.connectors.catalog import Access, Entry, State
from agents.connectors.definitions import Kind
from agents.connectors.models import DEFAULT_TIMEOUT_SECONDS, Connector
from agents.connectors.sandbox import summary
from agents.connectors.transport import MAX_TIMEOUT_SECONDS
from agents.tools.files.diffs import unified
from console.web.schemas import Json, Page, RequestBody
from vault import store

router = Router()

Text = Annotated[str, Field(max_length=65_536)]


class ConnectorChoices(RequestBody):
    """A credential in any of these is moved to the vault. `{{secret:NAME}}` stands for one that is there already."""

    url: Text = Field("", description="A streamable HTTP endpoint.")
    headers: dict[str, Text] = Field({}, max_length=100)
    command: list[Text] = Field([], max_length=1000, description="A program that speaks MCP on stdio.")
    env: dict[str, Text] = Field({}, max_length=100)
    cwd: Text = Field("", description="The command's working folder. With none, a private one.")
    seats: list[str] = Field([], max_length=100, description="With none, it serves every seat.")
    timeout_seconds: int = Field(DEFAULT_TIMEOUT_SECONDS, ge=1, le=MAX_TIMEOUT_SECONDS)
    confined: bool = Field(True, description="If false, the command runs as you, outside the sandbox.")
    folders: list[Text] = Field([], max_length=100, description="It may write these, beside those that it names.")
    read_only_folders: list[Text] = Field([], max_length=100, description="It may only read these.")
    hosts: list[Text] = Field([], max_length=100, description="It may reach these. `*` is every public host.")
    approved_hosts: list[Text] = Field([], max_length=10_000, description="Those that you allowed on cards.")
    real_keys: bool = Field(False, description="The sandbox gets its keys' values, in place of placeholders.")


class ConnectorIn(ConnectorChoices):
    name: str
    reuse: bool = Field(
        False, description="If one has these settings and keys, return that. A name that is taken gets a number."
    )


class TrustIn(RequestBody):
    digest: str = Field(default="", description="The connector's `digest` as you saw it. Nothing else is then trusted.")
    access: dict[str, Access] = Field(
        default={}, description="By tool. A new or changed one that is not named is a write."
    )
    leave_out: list[str] = Field(default=[], description="Tools that are held until a later `access` names them.")


class HealthOut(BaseModel):
    status: health.Connection
    problem: str
    detail: str = Field(description="The upstream's own words.")
    revision: str
    checked: datetime | None


class SandboxOut(BaseModel):
    """All that a confined command may touch: what it was given, and what it was found to need."""

    reads: list[str]
    writes: list[str]
    hosts: list[str]
    notes: list[str] = Field(description="What it names and was not given, and why.")
    refused: dict[str, str] = Field(description="Hosts that it has tried since it started, each with the reason.")


class ConnectorSummaryOut(BaseModel):
    name: str
    url: str
    headers: dict[str, str]
    command: list[str]
    env: dict[str, str]
    cwd: str
    seats: list[str]
    timeout_seconds: int
    confined: bool
    folders: list[str]
    read_only_folders: list[str]
    hosts: list[str]
    approved_hosts: list[str]
    real_keys: bool
    sandbox: SandboxOut | None = Field(description="None for a URL, and for an unconfined command.")
    health: HealthOut
    trusted: int = Field(description="How many tools.")
    held: int = Field(description="How many tools, prompts and resources.")
    created: datetime


class ConnectorToolOut(BaseModel):
    name: str
    kind: Literal["tool", "prompt", "resource", "template"]
    alias: str = Field(description="Its name over MCP, once it has been trusted.")
    state: State
    declined: bool = Field(description="You left it out, so it is trusted only if you class it by name.")
    access: Access
    proposal: Access = Field(description="What the upstream says of it.")
    definition: Json
    diff: str = Field(description="From the trusted definition to the one that is offered now.")
    fault: str = Field(description="Why it cannot be called, if that is so.")


class ConnectorOut(ConnectorSummaryOut):
    digest: str
    tools: list[ConnectorToolOut]
    content: list[ConnectorToolOut] = Field(description="Its prompts, resources and resource templates.")


class SignInOut(BaseModel):
    url: str = Field(description="Open it in a browser on this machine.")


def summary_reply(connector: Connector) -> Json:
    entries = catalog.entries(connector)
    chosen = store.redactor().data({name: getattr(connector, name) for name in manage.SETTINGS})
    return dict(chosen) | {
        "name": connector.name,
        "sandbox": store.redactor().data(summary.of(connector)),
        "health": vars(link_registry.health(connector)),
        "trusted": sum(entry.state is State.TRUSTED and entry.kind is Kind.TOOL for entry in entries),
        "held": sum(entry.held for entry in entries),
        "created": connector.created,
    }


def connector_reply(connector: Connector) -> Json:
    replies = [_tool_reply(entry) for entry in catalog.entries(connector)]
    tools = [reply for reply in replies if reply["kind"] is Kind.TOOL]
    content = [reply for reply in replies if reply["kind"] is not Kind.TOOL]
    return summary_reply(connector) | {"digest": trust.digest(connector), "tools": tools, "content": content}


def create(body: ConnectorIn) -> Connector:
    return (manage.adopt if body.reuse else manage.add)(**body.model_dump(exclude={"reuse"}))


def _tool_reply(entry: Entry) -> Json:
    newest = (entry.offer or entry.pin)["definition"]
    changed = entry.state is State.CHANGED
    return {
        "name": entry.name,
        "kind": entry.kind,
        "alias": entry.alias,
        "declined": entry.declined,
        "state": entry.state,
        "access": entry.access,
        "proposal": trust.proposal(entry),
        "definition": newest,
        "diff": unified(_spelled(entry.definition), _spelled(newest), store.redactor()) if changed else "",
        "fault": "" if changed else entry.fault,
    }


def _spelled(definition: Json) -> str:
    return json.dumps(definition, indent=2, sort_keys=True, ensure_ascii=False) + "\n"


@router.get("/connectors", response=Page[ConnectorSummaryOut])
def list_connectors(request: HttpRequest, cursor: str = "") -> Json:
    connectors = catalog.current().connectors.values()
    return {"items": [summary_reply(connector) for connector in connectors if connector.name > cursor], "next": None}


@router.post("/connectors", response={201: ConnectorOut})
def add_connector(request: HttpRequest, body: ConnectorIn) -> Status[Json]:
    return Status(201, connector_reply(create(body)))


@router.get("/connectors/{name}", response=ConnectorOut)
def read_connector(request: HttpRequest, name: str) -> Json:
    return connector_reply(catalog.get(name))


@router.patch("/connectors/{name}", response=ConnectorOut)
def change_connector(request: HttpRequest, name: str, body: ConnectorChoices) -> Json:
    return connector_reply(manage.change(name, **body.model_dump(exclude_unset=True)))


@router.delete("/connectors/{name}", response={204: None})
def remove_connector(request: HttpRequest, name: str) -> Status[None]:
    manage.remove(name)
    return Status(204, None)


@router.post("/connectors/{name}/check", response=ConnectorOut)
def check_connector(request: HttpRequest, name: str) -> Json:
    return connector_reply(manage.check(name))


@router.post("/connectors/{name}/trust", response=ConnectorOut)
def trust_connector(request: HttpRequest, name: str, body: TrustIn = TrustIn()) -> Json:  # noqa: B008
    return connector_reply(trust.trust(name, body.access, body.digest, body.leave_out))


@router.post("/connectors/{name}/sign-in", response=SignInOut)
def sign_in_to_connector(request: HttpRequest, name: str) -> Json:
    return {"url": manage.begin_sign_in(name, f"http://{request.get_host()}")}
