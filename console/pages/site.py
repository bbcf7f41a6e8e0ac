"""The list of all pages: their routes, their menu entries and their banners. A new page is added here."""

from typing import Any

from django.urls import path
from django.views.generic import RedirectView

from agents import progress
from agents.core import actions, installation
from agents.drafts.reviews import waiting
from agents.fleet import attention
from agents.gate import approvals as cards
from console.pages import (
    action_detail,
    approval_answers,
    approvals,
    audit,
    chat,
    comfy,
    computers,
    connectors,
    fleet,
    frame,
    logins,
    memory,
    policy,
    profiles,
    push,
    review_answers,
    reviews,
    run_changes,
    runners,
    runs,
    scanners,
    seats,
    settings,
    signin,
    timeline,
    transcripts,
    vault,
    wasm,
    workers,
)

ROUTES = [
    *approval_answers.urlpatterns,
    *approvals.urlpatterns,
    *audit.urlpatterns,
    *chat.urlpatterns,
    *comfy.urlpatterns,
    *computers.urlpatterns,
    *connectors.urlpatterns,
    *fleet.urlpatterns,
    *frame.urlpatterns,
    *logins.urlpatterns,
    *memory.urlpatterns,
    *policy.urlpatterns,
    *profiles.urlpatterns,
    *push.urlpatterns,
    *review_answers.urlpatterns,
    *reviews.urlpatterns,
    *run_changes.urlpatterns,
    *runners.urlpatterns,
    *runs.urlpatterns,
    *scanners.urlpatterns,
    *seats.urlpatterns,
    *settings.urlpatterns,
    *signin.urlpatterns,
    *action_detail.urlpatterns,
    *timeline.urlpatterns,
    *transcripts.urlpatterns,
    *vault.urlpatterns,
    *wasm.urlpatterns,
    *workers.urlpatterns,
    # The list of seats is the front page, and this is where someone who shortens a seat's address ends up.
    *(path(address, RedirectView.as_view(pattern_name="seats")) for address in ("seats", "seats/")),
]
MENU = [
    seats.NAV,
    approvals.NAV,
    reviews.NAV,
    runs.NAV,
    audit.NAV,
    policy.NAV,
    vault.NAV,
    connectors.NAV,
    runners.NAV,
    settings.NAV,
]
BANNERS = [audit.banners, connectors.banners, policy.banners, runners.banners, vault.banners, workers.banners]


def frame_state() -> dict[str, Any]:
    """What the frame around every page shows."""
    return {
        "menu": MENU,
        "banners": [banner for banners in BANNERS for banner in banners()],
        "pending": cards.pending().count(),
        "unknown": actions.unsettled().count(),
        "submitted": waiting().count(),
        "asking": attention.count(),
        "tasks": progress.shown(),
        "stopped": installation.current().stopped,
    }
