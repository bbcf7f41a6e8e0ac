"""The pages that list and create built-in runs and schedules."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.core import seats
from agents.crews import providers, schedules
from agents.crews.limits import RUN_BUDGET
from agents.crews.models import Profile
from agents.models import Run
from agents.states import SeatStatus
from console.api import runs as rest
from console.api import schedules as rest_schedules
from console.pages import forms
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
    return render(request, "runs/new.html", _choices(request) | {"limits": RUN_BUDGET})


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    form = request.POST
    fields = _task(form) | {"budget": limits(form, "budget"), "read_only": "read_only" in form}
    return go(reverse("runs-one", args=[rest.start(forms.checked(rest.RunIn, fields)).id]))


def schedule_list(request: HttpRequest) -> HttpResponse:
    window = Window.of(request, schedules.listed(), "id", ROWS)
    return render(request, "runs/schedules.html", {"window": window})


def new_schedule(request: HttpRequest) -> HttpResponse:
    return render(request, "runs/new_schedule.html", _choices(request) | {"zones": schedules.zones()})


@require_POST
def create_schedule(request: HttpRequest) -> HttpResponse:
    when = {name: request.POST.get(name, "").strip() for name in ("cron", "timezone")}
    rest_schedules.create(forms.checked(rest_schedules.ScheduleIn, _task(request.POST) | when))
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
    """The fields of runs/limits.html that were filled in."""
    return {measure: amount for measure in RUN_BUDGET if (amount := form.get(f"{budget}.{measure}", "").strip())}


def _task(form: QueryDict) -> Json:
    return {name: form.get(name, "").strip() for name in ("seat", "task", "model")}


def _choices(request: HttpRequest) -> dict[str, Any]:
    models = dict(Profile.objects.values_list("seat__name", "model"))
    active = seats.listed().filter(status=SeatStatus.ACTIVE).values_list("name", flat=True)
    return {
        "seats": {name: models.get(name, "") for name in active},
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
    path("schedules/<schedule_id>/pause", pause_schedule, {"paused": True}, name="runs-pause-schedule"),
    path("schedules/<schedule_id>/resume", pause_schedule, {"paused": False}, name="runs-resume-schedule"),
    path("schedules/<schedule_id>/remove", remove_schedule, name="runs-remove-schedule"),
]
