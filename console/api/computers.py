"""The REST routes for a run's screen and screenshots, and for a seat's computer options."""

from datetime import datetime
from typing import Literal, Self

from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, ConfigDict, Field, model_validator

from agents.computer import evidence, options
from agents.computer.models import Options
from agents.core import runs, seats
from agents.gate import takeover
from agents.gate.takeover import Screen
from agents.models import Action
from agents.tools.computer.base import Shortcut, Text
from agents.tools.computer_access import HEIGHT, WIDTH, Gesture
from console.web.schemas import Json, Page, RequestBody, page

router = Router()

MAX_SCROLL_PIXELS = 10_000
_IMAGE = {"responses": {200: {"description": "A JPEG.", "content": {"image/jpeg": {}}}}}


class OptionsIn(RequestBody):
    keep_logins: bool | None = Field(None, description="Keep the browser's cookies in the vault between runs.")
    apps: list[str] | None = Field(None, description="The programs for its desktop. With none, it has no desktop.")


class OptionsOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    keep_logins: bool
    apps: list[str]


class GestureIn(RequestBody):
    kind: Literal["click", "scroll", "type", "press"]
    x: int = Field(0, ge=0, lt=WIDTH)
    y: int = Field(0, ge=0, lt=HEIGHT)
    pixels: int = Field(0, ge=-MAX_SCROLL_PIXELS, le=MAX_SCROLL_PIXELS, description="How far to scroll down.")
    text: Text = ""
    key: Shortcut | None = None

    @model_validator(mode="after")
    def _has_its_key(self) -> Self:
        if (self.kind == "press") != bool(self.key):
            raise ValueError("`key` goes with the kind `press`, and with no other")
        return self


class DialogAnswerIn(RequestBody):
    id: str = Field(description="That of the screen's `dialog`.")
    accept: bool
    text: Text | None = Field(None, description="For a prompt. Without it, the prompt gets the text that it proposes.")


class ScreenshotOut(BaseModel):
    action: str
    summary: str
    created: datetime


def jpeg(image: bytes) -> HttpResponse:
    return HttpResponse(image, content_type="image/jpeg", headers={"Cache-Control": "no-store"})


def _screenshot_reply(action: Action) -> Json:
    return {"action": action.id, "summary": action.summary, "created": action.created}


@router.get("/seats/{name}/computer", response=OptionsOut)
def read_options(request: HttpRequest, name: str) -> Options:
    return options.of(seats.get(name))


@router.patch("/seats/{name}/computer", response=OptionsOut)
def change_options(request: HttpRequest, name: str, body: OptionsIn) -> Options:
    """Turning `keep_logins` off deletes the logins that were kept."""
    return options.change(seats.get(name), body.keep_logins, body.apps)


@router.get("/runs/{run_id}/screen", response=Screen)
def read_screen(request: HttpRequest, run_id: str) -> Screen:
    return takeover.screen(run_id)


@router.get("/runs/{run_id}/screen/frame", openapi_extra=_IMAGE)
def read_frame(request: HttpRequest, run_id: str) -> HttpResponse:
    """The screen as it is now."""
    return jpeg(takeover.frame(run_id))


@router.post("/runs/{run_id}/screen/take", response=Screen)
def take_over(request: HttpRequest, run_id: str) -> Screen:
    """Until it is handed back, the agent can neither act on the screen nor look at it."""
    takeover.take(run_id)
    return takeover.screen(run_id)


@router.post("/runs/{run_id}/screen/release", response=Screen)
def hand_back(request: HttpRequest, run_id: str) -> Screen:
    """This also answers the run's calls for help."""
    takeover.hand_back(run_id)
    return takeover.screen(run_id)


@router.post("/runs/{run_id}/screen/gestures", response={204: None})
def operate(request: HttpRequest, run_id: str, body: GestureIn) -> HttpResponse:
    """Use the mouse or keyboard after taking over. Nothing of it is recorded."""
    takeover.operate(run_id, Gesture(body.kind, body.x, body.y, body.pixels, body.key or body.text))
    return HttpResponse(status=204)


@router.post("/runs/{run_id}/screen/dialog", response={204: None})
def answer_dialog(request: HttpRequest, run_id: str, body: DialogAnswerIn) -> HttpResponse:
    """Answer the dialog that a page has opened during a takeover. Nothing of it is recorded."""
    takeover.answer_dialog(run_id, body.id, body.accept, body.text)
    return HttpResponse(status=204)


@router.get("/runs/{run_id}/screenshots", response=Page[ScreenshotOut])
def list_screenshots(request: HttpRequest, run_id: str, cursor: str = "") -> Json:
    """Newest first."""
    return page(evidence.of_run(runs.get(run_id).id), "-id", cursor, _screenshot_reply)


@router.get("/actions/{action_id}/screenshot", openapi_extra=_IMAGE)
def read_screenshot(request: HttpRequest, action_id: str) -> HttpResponse:
    """The screen after the action. It is refused unless its hash is the one in the audit."""
    return jpeg(evidence.verified(action_id))


@router.get("/approvals/{action_id}/element", openapi_extra=_IMAGE)
def read_element(request: HttpRequest, action_id: str) -> HttpResponse:
    """The page of a pending browser action, with its element outlined."""
    return jpeg(evidence.highlighted_screenshot(action_id))
