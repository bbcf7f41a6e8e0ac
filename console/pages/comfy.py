"""The section of Settings for ComfyUI, and the pictures that its workflows gave back."""

import base64
import json
import shlex

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.comfy import graphs, manage
from agents.comfy.models import DEFAULT_URL, Sidecar, Workflow
from agents.core import actions, result_text
from agents.errors import Invalid, NotFound
from console.api import comfy as rest
from console.pages import forms, revisions
from console.pages.replies import done
from console.web import bodies
from vault import store


def _revision() -> str:
    return revisions.of(list(Sidecar.objects.values()))


def section(request: HttpRequest) -> HttpResponse:
    sidecar = Sidecar.objects.first()
    context = {
        "sidecar": sidecar and rest.sidecar_reply(sidecar),
        "command": shlex.join(sidecar.command) if sidecar else "",
        "default_url": DEFAULT_URL,
        "revision": _revision(),
        "secrets": store.listing(),
        "workflows": map(rest.workflow_reply, Workflow.objects.order_by("name")),
    }
    return render(request, "comfy/section.html", context)


@require_POST
@revisions.required(_revision)
def save(request: HttpRequest) -> HttpResponse:
    fields = {name: request.POST.get(name, "").strip() for name in rest.ComfyIn.model_fields}
    try:
        command = shlex.split(fields["command"])
    except ValueError:
        raise Invalid("bad_command", "command: close its quotation marks.") from None
    lists = {"command": command, "seats": fields["seats"].replace(",", " ").split()}
    rest.put_comfy(request, forms.checked(rest.ComfyIn, fields | lists))
    return done("Saved.")


@require_POST
def control(request: HttpRequest, start: bool) -> HttpResponse:
    rest.control_comfy(request, "start" if start else "stop")
    return done("ComfyUI is running." if start else "ComfyUI is stopped.")


@require_POST
def remove(request: HttpRequest) -> HttpResponse:
    manage.remove()
    reply = done("Removed.")
    # The form for its settings is still filled in.
    reply["HX-Refresh"] = "true"
    return reply


@require_POST
def pin(request: HttpRequest) -> HttpResponse:
    form, upload = request.POST, request.FILES.get("workflow")
    fields = {
        "workflow": graphs.read(upload.read(graphs.MAX_FILE_BYTES + 1) if upload else b"{}"),
        "inputs": graphs.inputs_in(forms.lines(form.get("inputs", ""))),
        "description": form.get("description", "").strip(),
        "timeout_seconds": form.get("timeout_seconds", ""),
    }
    body = bodies.validate(rest.WorkflowIn, bodies.parse(json.dumps(fields).encode()))
    return done(f"Pinned as the tool {rest.pin_workflow(request, form.get('name', '').strip(), body)['tool']}.")


@require_POST
def unpin(request: HttpRequest, name: str) -> HttpResponse:
    manage.unpin(name)
    return done("Unpinned.")


def picture(request: HttpRequest, action_id: str, number: int) -> HttpResponse:
    for image in result_text.pictures(actions.get(action_id))[number : number + 1]:
        return HttpResponse(base64.b64decode(image["data"]), content_type=image["mimeType"])
    raise NotFound("no_such_picture", "The action has no such picture, or its result has expired.")


urlpatterns = [
    path("settings/comfy", section, name="settings-comfy"),
    path("settings/comfy/save", save, name="settings-comfy-save"),
    path("settings/comfy/start", control, {"start": True}, name="settings-comfy-start"),
    path("settings/comfy/stop", control, {"start": False}, name="settings-comfy-stop"),
    path("settings/comfy/remove", remove, name="settings-comfy-remove"),
    path("settings/comfy/pin", pin, name="settings-comfy-pin"),
    path("settings/comfy/workflows/<name>/unpin", unpin, name="settings-comfy-unpin"),
    path("actions/<action_id>/pictures/<int:number>", picture, name="seats-picture"),
]
