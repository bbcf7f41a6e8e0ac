"""The REST routes for launching a program in a draft, reading its screen and typing to it."""

from datetime import datetime
from typing import Annotated, Literal

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.drafts import live
from agents.drafts.terminal import Size
from agents.errors import NotFound
from agents.fleet import control
from agents.launch import briefing, catalog, launches, running, starting
from agents.launch.entry import Entry, Key
from agents.launch.models import Launch
from console.web.schemas import Json, Page, RequestBody, page

router = Router()

MAX_TEXT_LENGTH = 100_000

Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern="^[^\\x00]*$")]


class TerminalIn(RequestBody):
    rows: int = Field(default=Size().rows, ge=1, le=1000)
    columns: int = Field(default=Size().columns, ge=1, le=2000)
    true_colour: bool = False


class LaunchIn(RequestBody):
    repository: Text = Field("", description="The full path of a repository, or of a folder in it to start in.")
    program: Text = Field("", description="A name on the PATH, or a path. With a draft, by default its last one.")
    arguments: list[Text] = []
    task: Text = ""
    seat: Text = Field("", description="By default, one that is made for the program in this repository.")
    draft: Text = Field("", description="The id of a draft to resume. By default, a new one.")
    search_path: Text | None = Field(None, description="The PATH on which to find programs; by default the console's.")
    terminal: TerminalIn | None = Field(TerminalIn(), description="With null, it gets pipes.")
    awaits_viewer: bool = Field(False, description="Hold its output back until a client attaches.")


class LaunchOut(BaseModel):
    id: str
    seat: str
    run: str
    draft: str
    workspace: str
    program: str
    command: list[str]
    task: str
    status: Literal["running", "frozen", "ended"]
    has_terminal: bool
    attached: bool
    exit_code: int | None = Field(description="Null while it runs, and if the console stopped first.")
    started: datetime
    ended: datetime | None


class ProgramOut(BaseModel):
    name: str
    title: str
    keys: list[Key] = Field(description="It needs one of these in the vault, or a sign-in made inside.")
    sign_in: str


class StartedOut(LaunchOut):
    reach: dict[str, str] = Field(description="What it can reach, in words.")
    notes: list[str]
    lacking: list[Key] = Field(description="Its entry's keys, if the seat may use none of them.")


class ScreenOut(BaseModel):
    text: str = Field(description="With secrets masked. After the end, what it showed last.")


class InputIn(RequestBody):
    text: Text = Field("", description="A message. It is pasted, and Enter follows.")
    keys: Text = Field("", description="Typed as they are, after the text: \\u0003 is Ctrl-C.")


def launch_reply(launch: Launch) -> Json:
    found, draft = running.find(launch.id), live.find(launch.draft_id)
    named = {
        "seat": launch.run.seat.name,
        "run": launch.run_id,
        "draft": launch.draft_id,
        "workspace": launch.draft.workspace,
        "status": "ended" if launch.ended else "frozen" if draft and draft.frozen else "running",
        "attached": bool(found and found.terminal.is_watched),
    }
    return {name: getattr(launch, name) for name in LaunchOut.model_fields if name not in named} | named


def program_reply(name: str, entry: Entry) -> Json:
    return {"name": name, "title": entry.title, "keys": entry.keys, "sign_in": entry.sign_in}


def start(body: LaunchIn) -> tuple[Launch, list[str]]:
    wanted = starting.Request(
        folder=body.repository,
        command=[body.program, *body.arguments] if body.program else (),
        task=body.task,
        seat=body.seat,
        draft=body.draft,
        path=body.search_path,
        size=Size(body.terminal.rows, body.terminal.columns) if body.terminal else None,
        true_colour=bool(body.terminal and body.terminal.true_colour),
        awaits_viewer=body.awaits_viewer,
    )
    return control.start(wanted)


@router.post("/launches", response={201: StartedOut})
def start_launch(request: HttpRequest, body: LaunchIn) -> Status[Json]:
    """Start a program in a draft. It runs on until it ends or the console does."""
    launch, notes = start(body)
    lacking = briefing.lacking(launch)
    told = {"reach": briefing.reach(launch), "notes": [*notes, *briefing.notes(launch)], "lacking": lacking}
    return Status(201, launch_reply(launch) | told)


@router.get("/launches", response=Page[LaunchOut])
def list_launches(request: HttpRequest, cursor: str = "", draft: str = "", unfinished: bool = False) -> Json:
    """Newest first."""
    found = launches.listed().filter(draft=draft) if draft else launches.listed()
    return page(found.filter(ended=None) if unfinished else found, "-id", cursor, launch_reply)


@router.get("/launches/{launch_id}", response=LaunchOut)
def read_launch(request: HttpRequest, launch_id: str) -> Json:
    return launch_reply(launches.get(launch_id))


@router.get("/launches/{launch_id}/screen", response=ScreenOut)
def read_launch_screen(request: HttpRequest, launch_id: str) -> Json:
    return {"text": running.screen_of(launches.get(launch_id))}


@router.post("/launches/{launch_id}/input", response={204: None})
def type_to_launch(request: HttpRequest, launch_id: str, body: InputIn) -> Status[None]:
    running.send(launches.get(launch_id), body.text, body.keys)
    return Status(204, None)


@router.post("/launches/{launch_id}/stop", response=LaunchOut)
def stop_launch(request: HttpRequest, launch_id: str) -> Json:
    """End the program and its run. Its draft stays."""
    running.end(launches.get(launch_id))
    return launch_reply(launches.get(launch_id))


@router.get("/programs", response=Page[ProgramOut])
def list_programs(request: HttpRequest) -> Json:
    """The programs that have an entry. Any other can be launched too."""
    return {
        "items": [program_reply(name, entry) for name in catalog.names() if (entry := catalog.find(name))],
        "next": None,
    }


@router.get("/programs/{name}", response=ProgramOut)
def read_program(request: HttpRequest, name: str) -> Json:
    if entry := catalog.find(name):
        return program_reply(catalog.name_of(name), entry)
    raise NotFound("no_entry", "That program has no entry. It can be launched without one.")
