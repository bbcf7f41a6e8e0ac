"""The pages that list and create built-in runs and schedules, and change schedules."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.core import runners, seats
from agents.crews import providers, schedules
from agents.crews.limits import RUN_BUDGET
from agents.crews.models import Profile
from agents.models import Run
from agents.states import SeatStatus
from console.api import runs as rest
from console.api import schedules as rest_schedules
from console.pages import forms, revisions
from console.pages.frame import Nav
from console.pages.paging import Window
from console.pages.replies import done, go
from console.web.schemas import Json

NAV = Nav("Runs", "runs", "r")
ROWS = 25


def index(request: HttpRequest) -> HttpResponse:
    window = Window.of(request, Run.objects.filter(built_in=True, parent=None).select_related("seat"), "-id", ROWS)
    return render(request, "runs/index.html", {"window": window, "runs": map(rest.run_reply, window.rows)})


def new(request: HttpRequest) -> HttpResponse:
    blank = [(measure, "", "the seat's") for measure in RUN_BUDGET]
    return render(request, "runs/new.html", _choices(request) | {"limits": blank})


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    form = request.POST
    fields = _typed(form, "seat", "task", "model") | {
        "budget": limits(form, "budget"),
        "read_only": "read_only" in form,
    }
    return go(reverse("runs-one", args=[rest.start(forms.checked(rest.RunIn, fields)).id]))


def schedule_list(request: HttpRequest) -> HttpResponse:
    window = Window.of(request, schedules.listed(), "id", ROWS)
    return render(request, "runs/schedules.html", {"window": window})


def new_schedule(request: HttpRequest) -> HttpResponse:
    return render(request, "runs/schedule.html", _choices(request) | {"zones": schedules.zones()})


@require_POST
def create_schedule(request: HttpRequest) -> HttpResponse:
    rest_schedules.create(forms.checked(rest_schedules.ScheduleIn, _typed(request.POST, "seat", *schedules.EDITABLE)))
    return go(reverse("runs-schedules"))


def _revision(schedule_id: str) -> str:
    schedule = schedules.get(schedule_id)
    return revisions.of(*(getattr(schedule, name) for name in schedules.EDITABLE))


def edit_schedule(request: HttpRequest, schedule_id: str) -> HttpResponse:
    context = {"revision": _revision(schedule_id), "schedule": schedules.get(schedule_id)}
    return render(
        request, "runs/schedule.html", context | {"zones": schedules.zones(), "providers": providers.listed()}
    )


@require_POST
@revisions.required(_revision)
def change_schedule(request: HttpRequest, schedule_id: str) -> HttpResponse:
    body = forms.checked(rest_schedules.ScheduleChanges, _typed(request.POST, *schedules.EDITABLE))
    schedules.change(schedule_id, **body.model_dump(exclude_none=True))
    return go(reverse("runs-schedules"))


@require_POST
def pause_schedule(request: HttpRequest, schedule_id: str, paused: bool) -> HttpResponse:
    schedules.set_paused(schedule_id, paused)
    return done()


@require_POST
def remove_schedule(request: HttpRequest, schedule_id: str) -> HttpResponse:
    schedules.remove(schedule_id)
    return done("Removed.")


def limits(form: QueryDict, budget: str) -> Json:
    """The fields of runs/limits.html. One that is empty stands for its default."""
    return {measure: form.get(f"{budget}.{measure}", "").strip() or None for measure in RUN_BUDGET}


def _typed(form: QueryDict, *names: str) -> Json:
    # A browser sends each line break as CRLF.
    return {name: form.get(name, "").strip().replace("\r\n", "\n") for name in names}


def _choices(request: HttpRequest) -> dict[str, Any]:
    models = dict(Profile.objects.values_list("seat__name", "model"))
    active = seats.listed().filter(status=SeatStatus.ACTIVE)
    faults = runners.faults(active)
    return {
        "seats": {
            seat.name: f"runner {faults[seat.id]}" if seat.id in faults else models.get(seat.name) for seat in active
        },
        "chosen": request.GET.get("seat", ""),
        "providers": providers.listed(),
    }


urlpatterns = [
    path("runs", index, name="runs"),
    path("new-run", new, name="runs-new"),
    path("new-run/start", start, name="runs-start"),
    path("schedules", schedule_list, name="runs-schedules"),
    path("new-schedule", new_schedule, name="runs-new-schedule"),
    path("new-schedule/create", create_schedule, name="runs-create-schedule"),
    path("schedules/<schedule_id>", edit_schedule, name="runs-edit-schedule"),
    path("schedules/<schedule_id>/change", change_schedule, name="runs-change-schedule"),
    path("schedules/<schedule_id>/pause", pause_schedule, {"paused": True}, name="runs-pause-schedule"),
    path("schedules/<schedule_id>/resume", pause_schedule, {"paused": False}, name="runs-resume-schedule"),
    path("schedules/<schedule_id>/remove", remove_schedule, name="runs-remove-schedule"),
]
