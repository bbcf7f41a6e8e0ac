"""Reads and changes a seat's profile: the model, instructions, skills, delegates and budgets of its built-in runs.

Only the operator changes a profile.
"""

from typing import Any

from agents.core import fast_queries, pubsub, seats
from agents.core.pubsub import Topic
from agents.crews import budgets, cost_limits, instructions, providers
from agents.crews.limits import Budget
from agents.crews.models import Profile
from agents.errors import Conflict, Invalid
from agents.models import Seat
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store


def of(seat: Seat) -> Profile:
    found = fast_queries.select((Profile,), "crews_profile WHERE seat_id = %s", [seat.id])
    return found[0] if found else Profile(seat=seat)


def change(name: str, **choices: Any) -> Profile:
    """`choices` are any of model, instructions, skills, delegates, run_budget, day_budget and outside_actions."""
    if choices.get("model"):
        providers.model(choices["model"])
    if store.redactor().spans(choices.get("instructions", "")):
        raise Invalid("bad_instructions", "instructions: they seem to hold a secret. Keep that in the vault.")
    for field, known in (("skills", instructions.skills()), ("delegates", [seat.name for seat in seats.listed()])):
        if unknown := set(choices.get(field, ())) - set(known):
            there = ", ".join(known) or "none yet"
            raise Invalid(f"bad_{field}", f"{field}: {min(unknown)[:64]!r} is not known. There are: {there}.")
    _check_cost_limit(of(seats.get(name)), choices)
    return _change(name, choices)


def trust(name: str, digest: str) -> Profile:
    """Let runs use the AGENTS.md that has this digest. An empty one withdraws the trust."""
    guide = instructions.guide(seats.get(name))
    if digest and (guide is None or guide.digest != digest):
        raise Conflict("stale_digest", "AGENTS.md has changed since you saw it. Read it again, then trust it.")
    return _change(name, {"trusted_digest": digest})


def _check_cost_limit(profile: Profile, choices: dict[str, Any]) -> None:
    if not choices.keys() & {"model", "run_budget", "day_budget"}:
        return
    for field in choices.keys() & {"run_budget", "day_budget"}:
        setattr(profile, field, choices[field].applied_to(getattr(profile, field)))
    model = choices.get("model", profile.model)
    if model and (cost_limits.chosen_for_runs(profile) or cost_limits.chosen_for_days(profile)):
        cost_limits.require_price(providers.model(model))


@transactional
def _change(name: str, choices: dict[str, Any]) -> Profile:
    allowed_before = seats.get(name).outside_actions
    seat = seats.change(name, **{field: choices[field] for field in choices.keys() & {"outside_actions"}})
    profile, changes = of(seat), {}
    run_budget_before = profile.run_budget
    for field in choices.keys() - {"outside_actions"}:
        before, choice = getattr(profile, field), choices[field]
        after = choice.applied_to(before) if isinstance(choice, Budget) else choice
        if after != before:
            changes[field] = after
            setattr(profile, field, after)
    if changes:
        profile.save()
        payload = {"summary": f"change seat {name}", "changes": changes}
        record(EventName.SEAT_CHANGED, actor=Actor.OPERATOR, seat=name, payload=payload)
        pubsub.publish(Topic.SEATS)
    if "day_budget" in changes or seat.outside_actions != allowed_before:
        budgets.set_today(seat, profile.day_budget)
    if "run_budget" in changes:
        budgets.set_under_way(seat, run_budget_before, profile.run_budget)
    return profile
