"""A limit in dollars that the operator chose either holds or is refused. It cannot hold if the price is unknown.

The default limits refuse nothing, or no unlisted model could run; a run is told when they do not apply.
"""

from agents.core.lineage import Lineage
from agents.crews import prices
from agents.crews.limits import DAY_BUDGET, RUN_BUDGET, UNPRICED, Amounts, Measure
from agents.crews.models import Account, Kind, Profile
from agents.crews.providers import Model
from agents.errors import Failed, Invalid

NO_PRICE = "no_price"


def chosen_for_runs(profile: Profile) -> bool:
    return _is_chosen(profile.run_budget, RUN_BUDGET)


def chosen_for_days(profile: Profile) -> bool:
    return _is_chosen(profile.day_budget, DAY_BUDGET)


def can_hold(model: Model) -> bool:
    """OpenRouter says what each reply cost, whatever the model."""
    return model.provider.kind == Kind.OPENROUTER or prices.is_known(model)


def require_price(model: Model) -> None:
    if not can_hold(model):
        raise Invalid(NO_PRICE, f"model: {explanation(model)}")


def check_turn(model: Model, line: Lineage) -> None:
    """For a turn of unknown price. The price may have gone, or a limit come, since the run began."""
    accounts = Account.objects.filter(id__in=[run.id for run in line.runs])
    if can_hold(model) and not accounts.get(id=line.runs[0].id).spent.get(UNPRICED):
        return
    profiles = Profile.objects.filter(seat__in=line.seats)
    if accounts.filter(cost_chosen=True).exists() or any(map(chosen_for_days, profiles)):
        raise Failed(NO_PRICE, explanation(model))


def explanation(model: Model) -> str:
    name = f"{model.provider.name}/{model.name}"
    return (
        f"The price of {name} is not known, so a limit in dollars cannot hold. Give it in Settings, or with "
        f"`seatwarden provider price {name} --input N --output N`; 0 if it is free."
    )


def _is_chosen(budget: Amounts, default: Amounts) -> bool:
    # The profile page saves every measure, also those that it filled in with their defaults.
    filled_in = budget.keys() == default.keys() and budget[Measure.COST] == default[Measure.COST]
    return Measure.COST in budget and not filled_in
