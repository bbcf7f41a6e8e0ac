"""The quantities that a budget limits (turns, time, tokens, cost, actions), and the defaults for a run and a day."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from agents.crews.usage import Usage

Amounts = dict[str, float]

MAX_LIMIT = 10**12
MAX_PRICE = 10**6
# Beside the measures in an account: how many turns had no known price.
UNPRICED = "unpriced"
# How many of those were paid by a subscription.
SUBSCRIBED = "subscribed"
# What turns that were cut off may have cost beyond what they were seen to use. Only limits count it.
UNCONFIRMED = {"cost": "unconfirmed_cost", "tokens": "unconfirmed_tokens"}


class Measure(StrEnum):
    TURNS = "turns"
    SECONDS = "seconds"
    TOKENS = "tokens"
    COST = "cost"
    ACTIONS = "actions"
    REPEATS = "repeats"  # of one failing call, with nothing between

    def show(self, amount: float) -> str:
        if self != Measure.COST:
            return self._count(amount)
        return f"${amount:,.{2 if amount >= 0.1 or amount == round(amount, 2) else 4}f}"

    def _count(self, amount: float) -> str:
        return f"{amount:,.0f} {self.removesuffix('s') if amount == 1 else self}"


class Budget(BaseModel):
    """A limit that is left out stays as it is. One that is null goes back to its default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    turns: int | None = Field(default=None, gt=0, le=MAX_LIMIT)
    seconds: int | None = Field(
        default=None, gt=0, le=MAX_LIMIT, description="Of work by models and tools, not of waiting."
    )
    tokens: int | None = Field(default=None, gt=0, le=MAX_LIMIT)
    cost: float | None = Field(default=None, gt=0, le=MAX_LIMIT, description="In US dollars.")
    actions: int | None = Field(default=None, gt=0, le=MAX_LIMIT)

    def limits(self) -> Amounts:
        return self.model_dump(exclude_none=True)

    def applied_to(self, limits: Amounts) -> Amounts:
        return {name: limit for name, limit in limits.items() if name not in self.model_fields_set} | self.limits()


class Price(BaseModel):
    """In US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0, le=MAX_PRICE)
    output: float = Field(ge=0, le=MAX_PRICE)
    cached_input: float | None = Field(default=None, ge=0, le=MAX_PRICE, description="By default, as other input.")


RUN_BUDGET = Budget(turns=250, seconds=2 * 3600, tokens=10_000_000, cost=10, actions=500).limits()
DAY_BUDGET = Budget(turns=2_500, seconds=24 * 3600, tokens=100_000_000, cost=50, actions=5_000).limits()
MAX_REPEATS = 3


def total(*parts: Amounts) -> Amounts:
    return {name: sum(part.get(name, 0) for part in parts) for part in parts for name in part}


def of_turn(usage: Usage, cost: float | None, seconds: float) -> Amounts:
    return {
        Measure.TURNS.value: 1,
        Measure.SECONDS.value: seconds,
        Measure.TOKENS.value: usage.input_tokens + usage.output_tokens,
        # Named even if unknown, so that the limit holds against what the provider has said of earlier turns.
        Measure.COST.value: cost or 0,
        UNPRICED: int(cost is None),
    }


def of_cut_off(most: Amounts, seen: Amounts) -> Amounts:
    """A turn whose provider never said what it charged: `most` was set aside for it, and it was `seen` to use less."""
    unseen = {name: max(0, most[measure] - seen.get(measure, 0)) for measure, name in UNCONFIRMED.items()}
    return {name: amount for name, amount in most.items() if name not in UNCONFIRMED} | seen | unseen


def counted(spent: Amounts) -> Amounts:
    """What counts against limits."""
    return total(spent, {measure: spent.get(name, 0) for measure, name in UNCONFIRMED.items()})


def chosen(budget: Amounts, default: Amounts) -> Amounts:
    """The limits that the operator set. A stored budget with every measure may only repeat the defaults."""
    filled_in = budget.keys() == default.keys()
    return {measure: limit for measure, limit in budget.items() if not (filled_in and limit == default[measure])}
