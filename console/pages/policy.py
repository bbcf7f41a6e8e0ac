"""The pages for editing, testing and reviewing the policy.

An edit is saved only after its diff and replay were shown, and only over the version that the editor was opened on.
"""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST
from pydantic import BaseModel

from agents.core import policy_versions, seats
from agents.errors import Invalid
from agents.gate import policy_edits
from agents.models import PolicyVersion
from agents.reports import replay
from console.api.policy import CheckIn, Version, check_policy, list_versions
from console.pages import forms
from console.pages.frame import Banner, Nav
from console.pages.replies import go
from console.web import bodies
from console.web.problems import HttpProblem

NAV = Nav("Policy", "policy", "p")


class Address(BaseModel):
    version: Version | None = None
    cursor: Version = 0


class PolicyEdit(BaseModel):
    toml: str
    opened: Version  # The version that was in force when the editor was opened.


def banners() -> list[Banner]:
    flawed = policy_edits.flaws(policy_versions.current())
    return [Banner("A rule of the policy does not do what it says.", "wait", "policy", "Review")] if flawed else []


def editor(request: HttpRequest) -> HttpResponse:
    current, version = policy_versions.current(), bodies.validate(Address, request.GET.dict()).version
    names = seats.listed().values_list("name", flat=True)
    context = {
        "current": current,
        "loaded": current if version is None else policy_versions.get(version),
        "seats": names,
    }
    return render(request, "policy/editor.html", context | {"flaws": policy_edits.flaws(current)})


@require_POST
def review(request: HttpRequest) -> HttpResponse:
    draft, current = bodies.validate(PolicyEdit, request.POST.dict()), policy_versions.current()
    opened = _as_edited(policy_versions.get(draft.opened))
    context = {"current": current, "diff": policy_versions.diff(opened, draft.toml)}
    if draft.opened != current.version:
        meanwhile = policy_versions.diff(opened, _as_edited(current))
        return render(request, "policy/outdated.html", context | {"meanwhile": meanwhile})
    return render(request, "policy/review.html", context | {"replay": replay.try_policy(draft.toml)})


@require_POST
def save(request: HttpRequest) -> HttpResponse:
    draft = bodies.validate(PolicyEdit, request.POST.dict())
    policy_edits.save(draft.toml, based_on=draft.opened)
    return go(reverse("policy"))


@require_POST
def try_action(request: HttpRequest) -> HttpResponse:
    call = request.POST.dict() | {"args": _typed_arguments(request.POST.get("args", ""))}
    current, edited = policy_versions.current(), request.POST.get("toml", "").replace("\r\n", "\n")
    # A saved text stays in force with flaws for which a new one would be refused.
    unsaved = "toml" in request.POST and edited != _as_edited(current)
    asked = forms.checked(CheckIn, call | {"toml": edited if unsaved else None, "rehearse": "rehearse" in call})
    return render(request, "policy/decision.html", check_policy(request, asked) | {"unsaved": unsaved})


def suggestions(request: HttpRequest) -> HttpResponse:
    return render(request, "policy/suggestions.html", {"suggestions": replay.suggest()})


def versions(request: HttpRequest) -> HttpResponse:
    asked, current = bodies.validate(Address, request.GET.dict()), policy_versions.current()
    shown = current if asked.version is None else policy_versions.get(asked.version)
    context = {
        "current": current,
        "shown": shown,
        "diff": policy_versions.changes_in(shown.version),
        "versions": list_versions(request, asked.cursor),
    }
    return render(request, "policy/history.html", context)


def _typed_arguments(text: str) -> object:
    with suppress(HttpProblem):
        if isinstance(args := bodies.parse(text.strip().encode() or b"{}"), dict):
            return args
    raise Invalid("bad_body", 'args: write them as a JSON object, such as {"command": "ls"}.')


def _as_edited(policy: PolicyVersion) -> str:
    """A browser's text area turns every line end into a line feed."""
    return policy.toml.replace("\r\n", "\n")


urlpatterns = [
    path("policy", editor, name="policy"),
    path("policy/review", review, name="policy-review"),
    path("policy/save", save, name="policy-save"),
    path("policy/try", try_action, name="policy-try"),
    path("policy/suggestions", suggestions, name="policy-suggestions"),
    path("policy/history", versions, name="policy-history"),
]
