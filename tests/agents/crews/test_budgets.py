import threading
from datetime import UTC, datetime, time

import pytest

from agents.crews import cost_limits
from agents.crews.models import Provider
from tests.support.consoles import until
from tests.support.models import Broken, Say, call, in_order

READ = call("files_read", path="a.txt")


@pytest.fixture
def one_day():
    """A day's budget starts afresh at midnight."""
    until(lambda: datetime.now(UTC).time() < time(23, 59, 30))


def delegating(count, child):
    lead = in_order(call("agents_delegate", children=[{"task": "child"}] * count), Say("Done."))
    return lambda asked: (child if asked.task == "child" else lead)(asked)


def test_every_limit_is_on_by_default_and_cost_follows_the_price_list(crews, seat):
    run = crews.finish(seat, in_order(Say("Done.", tokens=(1_000_000, 100_000))))
    assert {"turns", "seconds", "tokens", "cost", "actions"} <= run["budget"].keys()
    assert run["spent"]["cost"] == pytest.approx(3.5)


def test_an_unknown_price_is_unknown_and_not_zero(crews, seat, console):
    crews.provide("openai-compatible")
    run = crews.finish(seat)
    assert (run["spent"]["cost"], run["spent"]["tokens"]) == (None, 110)
    assert next(each for each in console.items("/spend") if each["seat"] == seat.name)["total"]["cost"] is None


def test_a_limit_in_dollars_is_refused_until_the_model_has_a_price(crews, seat, console, model):
    crews.provide("openai-compatible")
    run = {"seat": seat.name, "task": "Go.", "model": crews.model, "budget": {"cost": 10}}
    profile = {"model": crews.model, "day_budget": {"cost": 5}}
    refusals = [console.api.post("/runs", json=run), console.api.patch(f"/seats/{seat.name}/profile", json=profile)]
    assert [(each.status_code, "provider price" in each.text) for each in refusals] == [(422, True)] * 2

    console.cli("provider", "price", crews.model, "--input", 2, "--output", 10)
    crews.provide("openai-compatible", context_tokens=64_000)
    crews.start(seat, in_order(Say("", READ.calls, tokens=(1_000_000, 100_000)), READ), budget={"cost": 1})

    card = crews.card("budget.raise")
    assert (crews.read({"id": card["run"]})["spent"]["cost"], len(model.requests)) == (3, 1)
    console.cli("provider", "price", crews.model, "--remove")
    console.approve(card)
    assert (crews.end_of({"id": card["run"]})["error"]["code"], len(model.requests)) == ("no_price", 1)


@pytest.mark.parametrize("kind", ["openai", "anthropic", "openai-compatible"])
def test_the_default_limits_refuse_a_paid_model_with_no_price(seat, console, kind):
    console.call("PUT", "/providers/paid", {"kind": kind, "url": "https://models.invalid/v1"})
    refused = console.api.post("/runs", json={"seat": seat.name, "task": "Go.", "model": "paid/unlisted"})
    console.call("DELETE", "/providers/paid")
    assert (refused.status_code, refused.json()["code"]) == (422, "no_price")


@pytest.mark.parametrize("host", ["localhost:1234", "[::1]", "192.168.1.9:8080", "100.64.0.7", "gpu", "gpu.local"])
def test_a_server_on_the_operators_own_network_needs_no_price(host):
    assert not cost_limits.may_charge(Provider(kind="openai-compatible", url=f"http://{host}/v1"))


def test_a_limit_pauses_the_run_and_approving_the_card_raises_it(crews, seat, console, model):
    run = crews.start(seat, in_order(READ, READ, Say("Done.")), budget={"turns": 2})
    crews.reach(run, "paused")
    card = crews.card()
    assert (card["preview"]["summary"], len(model.requests)) == ("raise this run's budget to 4 turns", 2)
    console.approve(card)
    assert crews.end_of(run)["status"] == "succeeded"


@pytest.mark.parametrize(("budget", "turns"), [({"cost": 0.001}, 0), ({"tokens": 500}, 0), ({"actions": 1}, 2)])
def test_a_limit_is_checked_before_spending_and_denying_the_card_stops_the_run(
    crews, seat, console, model, budget, turns
):
    run = crews.start(seat, in_order(READ), budget=budget)
    console.answer(crews.card(), "deny")
    ended = crews.end_of(run)
    assert (ended["error"]["code"], len(model.requests)) == ("over_budget", turns)
    assert all(ended["spent"][measure] <= limit for measure, limit in budget.items())


def test_no_rule_or_grant_answers_a_budget_card(crews, seat, console):
    console.set_policy('[[rule]]\nname = "all"\ndecision = "allow"\ntool = "*"')
    crews.start(seat, in_order(READ), budget={"turns": 1})
    assert console.answer(crews.card("budget.raise"), scope="run").status_code == 409


def test_the_budget_of_a_day_counts_all_runs_of_the_seat(crews, seat, one_day):
    crews.profile(seat, day_budget={"turns": 1})
    assert crews.finish(seat)["status"] == "succeeded"
    crews.start(seat)
    assert crews.card()["preview"]["summary"] == "raise today's budget to 2 turns"


def test_children_side_by_side_cannot_overspend_and_share_one_card(crews, seat, console, model):
    held = threading.Event()
    run = crews.start(seat, delegating(8, in_order(Say("Done.", hold=held))), budget={"turns": 4})
    until(lambda: sum(child["status"] == "waiting" for child in crews.children(run)) == 5)
    held.set()
    until(lambda: sum(child["status"] == "paused" for child in crews.children(run)) == 5)
    (card,) = console.items("/approvals")
    assert len(model.requests) == 4
    console.approve(card, args=card["args"] | {"to": 10})
    assert crews.end_of(run)["spent"]["turns"] == 10


def test_repeating_a_failing_call_pauses_the_run(crews, seat, model):
    crews.start(seat, in_order(call("files_read", path="missing.txt")))
    assert "repeating a failing call" in crews.card()["preview"]["summary"]
    assert len(model.requests) == 3


@pytest.mark.parametrize(("budget", "turns"), [("day_budget", 50), ("run_budget", 50), ("day_budget", None)])
def test_a_card_goes_when_its_limit_is_changed_in_the_profile(crews, seat, console, one_day, budget, turns):
    crews.profile(seat, **{budget: {"turns": 1}})
    run = crews.start(seat, in_order(READ, READ, Say("Done.")))
    card = crews.card()
    crews.profile(seat, **{budget: {"turns": turns}})
    assert seat.wait(card)["error"]["code"] == "limit_changed"
    assert crews.end_of(run)["status"] == "succeeded"


def test_a_limit_that_a_run_was_started_with_does_not_follow_the_profile(crews, seat, console):
    run = crews.start(seat, in_order(READ), budget={"turns": 1})
    card = crews.card()
    crews.profile(seat, run_budget={"turns": 50, "actions": 7})
    limits = crews.read(run)["budget"]
    assert (limits["turns"], limits["actions"], crews.card()["id"]) == (1, 7, card["id"])


def test_raising_a_days_limit_on_one_card_lets_the_other_runs_go_on(crews, seat, console, one_day):
    crews.profile(seat, day_budget={"turns": 1})
    crews.finish(seat)
    runs = [crews.start(seat), crews.start(seat)]
    card = crews.cards(2)[0]
    console.approve(card, args=card["args"] | {"to": 9})
    assert [crews.end_of(run)["status"] for run in runs] == ["succeeded"] * 2


def test_what_a_cut_off_turn_may_have_cost_counts_against_the_limit(crews, seat, console):
    cut = Broken(Say("Half of it"))
    run = crews.start(seat, lambda asked: cut, budget={"cost": 0.25})
    facts = {fact["label"]: fact["text"] for fact in crews.card()["preview"]["facts"]}
    spent = crews.read(run)["spent"]
    assert 0 < spent["cost"] < 0.05 < spent["unconfirmed_cost"]
    assert facts["Cut-off turns may have used"] == f"up to ${spent['unconfirmed_cost']:.2f} more"


def test_an_outside_agent_has_a_budget_only_once_the_operator_sets_one(crews, seat, console, one_day):
    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"
    crews.profile(seat, outside_actions=1)
    first, second, third = (seat.act("files.read", path="a.txt") for _ in range(3))
    assert (first["status"], second["error"]["code"], third["status"]) == ("succeeded", "over_budget", "denied")
    (card,) = console.items("/approvals")
    console.approve(card)
    seat.wait(card)
    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"
