"""Refuses a model whose price is unknown wherever a limit in dollars has to hold.

A limit that the operator chose always has to. The default limits have to at a provider that may charge for each token.
Any other model runs without a price, and its run is told that they do not apply.
"""

from agents.confine.egress import ranges
from agents.confine.egress.urls import parse_url
from agents.core.lineage import Lineage
from agents.crews import prices
from agents.crews.limits import DAY_BUDGET, RUN_BUDGET, UNPRICED, Measure, chosen
from agents.crews.models import Account, Kind, Profile, Provider
from agents.crews.providers import Model
from agents.errors import Failed, Invalid

NO_PRICE = "no_price"

_PRIVATE_DOMAINS = (".local", ".lan", ".internal", ".home.arpa", ".ts.net")


def chosen_for_runs(profile: Profile) -> bool:
    return Measure.COST in chosen(profile.run_budget, RUN_BUDGET)


def chosen_for_days(profile: Profile) -> bool:
    return Measure.COST in chosen(profile.day_budget, DAY_BUDGET)


def can_hold(model: Model) -> bool:
    """OpenRouter says what each reply cost, whatever the model."""
    return model.provider.kind == Kind.OPENROUTER or prices.is_known(model)


def may_charge(provider: Provider) -> bool:
    """Ollama and Codex are free or paid by the month, and a server on the operator's own network is taken as free."""
    if provider.kind in (Kind.OLLAMA, Kind.CODEX):
        return False
    host = parse_url(provider.url).host
    if host.addresses:
        return any(map(ranges.is_public, host.addresses))
    return "." in host.name and not host.name.endswith(_PRIVATE_DOMAINS)


def require_price(model: Model) -> None:
    if not can_hold(model):
        raise Invalid(NO_PRICE, f"model: {explanation(model)}")


def check_turn(model: Model, line: Lineage) -> None:
    """For a turn of unknown price. The price may have gone, or a limit come, since the run began."""
    if can_hold(model) and not Account.objects.get(id=line.runs[0].id).spent.get(UNPRICED):
        return
    if must_hold(model, line):
        raise Failed(NO_PRICE, explanation(model))


def must_hold(model: Model, line: Lineage) -> bool:
    """Whether a limit in dollars rules out a turn of unknown price."""
    accounts = Account.objects.filter(id__in=[run.id for run in line.runs])
    profiles = Profile.objects.filter(seat__in=line.seats)
    is_chosen = accounts.filter(cost_chosen=True).exists() or any(map(chosen_for_days, profiles))
    return is_chosen or (may_charge(model.provider) and not can_hold(model))


def explanation(model: Model) -> str:
    name = f"{model.provider.name}/{model.name}"
    return (
        f"The price of {name} is not known, so a limit in dollars cannot hold. Give it in Settings, or with "
        f"`seatwarden provider price {name} --input N --output N`; 0 if it is free."
    )
