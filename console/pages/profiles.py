"""The views for a seat's profile (its model, instructions and budgets), and for the providers in Settings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from agents.core import seats
from agents.crews import instructions, profiles, providers
from agents.crews.limits import DAY_BUDGET, RUN_BUDGET, Amounts, Price, chosen
from agents.crews.models import Kind
from agents.errors import Conflict
from console.api import profiles as rest
from console.api import providers as rest_providers
from console.pages import forms, revisions
from console.pages.replies import done
from console.pages.runs import limits
from vault import store


def _revision(name: str) -> str:
    seat = seats.get(name)
    stored = profiles.of(seat)
    budgets = (stored.run_budget, stored.day_budget, seat.outside_actions)
    return revisions.of(stored.model, stored.instructions, stored.skills, stored.delegates, *budgets)


def _limit_fields(budget: Amounts, default: Amounts) -> list[tuple[str, str, str]]:
    """Each measure, with the limit that the operator set, and the one that holds without it."""
    own = {measure: f"{limit:.15g}" for measure, limit in chosen(budget, default).items()}
    return [(measure, own.get(measure, ""), f"{limit:,.0f}") for measure, limit in default.items()]


def profile(request: HttpRequest, name: str) -> HttpResponse:
    stored = profiles.of(seats.get(name))
    context = {
        "run_limits": _limit_fields(stored.run_budget, RUN_BUDGET),
        "day_limits": _limit_fields(stored.day_budget, DAY_BUDGET),
        "revision": _revision(name),
        "seat": seats.get(name),
        "profile": rest.profile_reply(name),
        "others": seats.listed().exclude(name=name).values_list("name", flat=True),
        "providers": providers.listed(),
        "skills_folder": instructions.skills_folder(),
    }
    return render(request, "runs/profile.html", context)


@require_POST
@revisions.required(_revision)
def change(request: HttpRequest, name: str) -> HttpResponse:
    form = request.POST
    fields = {
        **{field: form.get(field, "").strip() for field in ("model", "instructions")},
        **{field: form.getlist(field) for field in ("skills", "delegates")},
        **{field: limits(form, field) for field in ("run_budget", "day_budget")},
        "outside_actions": form.get("outside_actions") or 0,
    }
    rest.change(name, forms.checked(rest.ProfileIn, fields))
    return done("Saved.")


@require_POST
def trust(request: HttpRequest, name: str) -> HttpResponse:
    profiles.trust(name, request.POST.get("digest", ""))
    return done()


def provider_section(request: HttpRequest) -> HttpResponse:
    context = {
        "providers": [rest_providers.provider_reply(provider) for provider in providers.listed()],
        "kinds": list(Kind),
        "secrets": store.listing(),
        "sent": providers.SENT,
    }
    return render(request, "runs/providers.html", context)


@require_POST
def save_provider(request: HttpRequest) -> HttpResponse:
    fields = {field: request.POST.get(field, "").strip() or None for field in rest_providers.ProviderIn.model_fields}
    rest_providers.save(request.POST.get("name", "").strip(), forms.checked(rest_providers.ProviderIn, fields))
    return done("Saved.")


@require_POST
def test_provider(request: HttpRequest, name: str) -> HttpResponse:
    body = forms.checked(rest_providers.TrialIn, {"model": request.POST.get("model", "").strip()})
    trial = rest_providers.test_provider(request, name, body)
    if trial["error"]:
        raise Conflict(**trial["error"])
    return done(f"It answered: {trial['reply']}")


@require_POST
def set_price(request: HttpRequest, name: str) -> HttpResponse:
    amounts = {field: amount for field in Price.model_fields if (amount := request.POST.get(field))}
    providers.set_price(f"{name}/{request.POST.get('model', '').strip()}", forms.checked(Price, amounts))
    return done("Saved.")


@require_POST
def remove_price(request: HttpRequest, name: str) -> HttpResponse:
    providers.set_price(f"{name}/{request.POST.get('model', '')}", None)
    return done("Removed.")


@require_POST
def remove_provider(request: HttpRequest, name: str) -> HttpResponse:
    providers.remove(name)
    return done("Removed.")


urlpatterns = [
    path("seats/<name>/profile", profile, name="seats-profile"),
    path("seats/<name>/profile/change", change, name="seats-profile-change"),
    path("seats/<name>/profile/trust", trust, name="seats-profile-trust"),
    path("providers", provider_section, name="settings-providers"),
    path("new-provider", save_provider, name="settings-provider-save"),
    path("providers/<name>/test", test_provider, name="settings-provider-test"),
    path("providers/<name>/price", set_price, name="settings-provider-price"),
    path("providers/<name>/price/remove", remove_price, name="settings-provider-price-remove"),
    path("providers/<name>/remove", remove_provider, name="settings-provider-remove"),
]
