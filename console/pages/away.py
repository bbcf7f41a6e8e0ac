"""The dashboard's summary after an absence: first what needs the operator, then what happened."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from agents.core import actions, runners, seats
from agents.crews import schedules
from agents.crews.models import Conversation
from agents.drafts import reviews
from agents.fleet import attention
from agents.gate import approvals
from agents.maintenance import retention
from agents.reports import absence
from console.pages import presence
from console.pages.replies import done


@dataclass(frozen=True)
class Need:
    text: str
    url: str


def summary() -> dict[str, Any] | None:
    left = presence.left()
    if left is None:
        return None
    happened, needs, spent = absence.since(left.time), list(_needs()), left.spent_since()
    if not (needs or spent.turns or any(found.count for found in vars(happened).values())):
        return None
    is_partial = timezone.now() - left.time > retention.LIFETIME
    return {"since": left.time, "needs": needs, "spent": spent, "is_partial": is_partial, **vars(happened)}


def section(request: HttpRequest) -> HttpResponse:
    return render(request, "seats/away.html", {"away": summary()})


@require_POST
def dismiss(request: HttpRequest) -> HttpResponse:
    presence.dismiss()
    return done()


def _needs() -> Iterator[Need]:
    paused = Conversation.objects.filter(paused=True, run__ended=None, run__parent=None)
    for count, noun, state, url in (
        (approvals.pending().count(), "card", "to answer", reverse("approvals")),
        (actions.unsettled().count(), "unknown outcome", "to settle", reverse("approvals-unknown")),
        (reviews.waiting().count(), "draft", "to review", reverse("reviews")),
        (attention.count(), "agent", "waiting for you", f"{reverse('seats')}#agents"),
        (paused.count(), "run", "paused", reverse("runs")),
        (len(runners.faults(seats.listed())), "seat", "without a runner", reverse("runners")),
        (
            schedules.listed().exclude(skipped="").exclude(due=None).count(),
            "schedule",
            "skipped",
            reverse("runs-schedules"),
        ),
    ):
        if count:
            yield Need(f"{count:,} {noun}{pluralize(count)} {state}", url)
