"""The detail page of one action.

It shows the action's audit events and, for as long as the working data is kept, its diff and result.
"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from pydantic import BaseModel, NonNegativeInt

from agents.core import result_text
from agents.errors import Conflict, NotFound
from agents.maintenance import retention
from agents.models import Action
from agents.scripts.tool import TOOL as RUN_SCRIPT
from agents.tools.preview import file_page
from audit import paths, search
from console.pages import forms
from console.pages.event_text import Step, step
from console.pages.json_preview import outline


class _Place(BaseModel):
    start: NonNegativeInt
    version: str


def story(request: HttpRequest, action_id: str) -> HttpResponse:
    steps = [step(event) for event in search.events_of_action(action_id)]
    action = Action.objects.select_related("seat").defer("exact_args", "touches").filter(id=action_id).first()
    if not steps and action is None:
        raise NotFound("no_such_action", "The audit holds no such action. If retention is on, look in its archives.")
    context: dict[str, Any] = {"id": action_id, "steps": steps, "kept_days": retention.LIFETIME.days}
    named = (each.path for told in steps for each in paths.named_by(told.event["tool"] or "", told.event["payload"]))
    context["paths"] = [name for name in dict.fromkeys(named) if not name.startswith(".git/")]
    return render(request, "audit/story.html", context | (_from_working_data(action) if action else _from_audit(steps)))


def files(request: HttpRequest, action_id: str) -> HttpResponse:
    """A later page of the preview's files. It is never taken from another version than the earlier ones were."""
    place = forms.checked(_Place, request.GET.dict())
    action = Action.objects.only("digest", "preview").filter(id=action_id, digest=place.version).first()
    if not (action and (page := file_page(action.preview["files"], place.start)).files):
        raise Conflict("stale_digest", "The action has changed, or its files are no longer kept. Load the page again.")
    return render(request, "parts/files.html", {"action": action, "page": page})


def _from_working_data(action: Action) -> dict[str, Any]:
    # A rehearsal's preview shows the command's output already.
    shown = [passage["text"] for passage in action.preview["passages"]]
    result = {key: value for key, value in (action.result or {}).items() if value not in shown}
    if action.tool == RUN_SCRIPT.name:
        # Its calls are listed apart, and most of its fields are usually empty.
        said = ("printed", "value", "traceback", "notes")
        result = {key: result[key] for key in said if result.get(key) not in (None, "", [])}
    if kinds := ", ".join(picture["mimeType"] for picture in result_text.pictures(action)):
        result["images" if "images" in result else "image"] = kinds
    return {
        "action": action,
        "seat": action.seat.name,
        "run": action.run_id,
        "tool": action.tool,
        "status": action.status,
        "mode": action.mode,
        "arguments": outline(action.args),
        "result": outline(result),
    }


def _from_audit(steps: list[Step]) -> dict[str, Any]:
    first = steps[0].event
    request = first["payload"] or {}
    return {name: first[name] for name in ("seat", "run", "tool")} | {
        "summary": request.get("summary", f"use {first['tool']}"),
        "status": next((each.status for each in reversed(steps) if each.status), ""),
        "mode": request.get("mode"),
        "expired": True,
    }


urlpatterns = [
    path("actions/<action_id>", story, name="audit-action"),
    path("actions/<action_id>/files", files, name="actions-files"),
]
