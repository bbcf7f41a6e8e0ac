"""The list of all pages: their routes, their menu entries and their banners. A new page is added here."""

from typing import Any

from agents.core import installation
from agents.gate import approvals as cards
from console.pages import (
    action_detail,
    approvals,
    audit,
    computers,
    connectors,
    frame,
    policy,
    profiles,
    push,
    runners,
    runs,
    seats,
    settings,
    signin,
    timeline,
    transcripts,
    vault,
    workers,
)

ROUTES = [
    *approvals.urlpatterns,
    *audit.urlpatterns,
    *computers.urlpatterns,
    *connectors.urlpatterns,
    *frame.urlpatterns,
    *policy.urlpatterns,
    *profiles.urlpatterns,
    *push.urlpatterns,
    *runners.urlpatterns,
    *runs.urlpatterns,
    *seats.urlpatterns,
    *settings.urlpatterns,
    *signin.urlpatterns,
    *action_detail.urlpatterns,
    *timeline.urlpatterns,
    *transcripts.urlpatterns,
    *vault.urlpatterns,
    *workers.urlpatterns,
]
MENU = [seats.NAV, approvals.NAV, runs.NAV, audit.NAV, policy.NAV, vault.NAV, connectors.NAV, runners.NAV, settings.NAV]
BANNERS = [audit.banners, connectors.banners, policy.banners, runners.banners, vault.banners, workers.banners]


def frame_state() -> dict[str, Any]:
    """What the frame around every page shows."""
    return {
        "menu": MENU,
        "banners": [banner for banners in BANNERS for banner in banners()],
        "pending": cards.pending().count(),
        "stopped": installation.current().stopped,
    }
