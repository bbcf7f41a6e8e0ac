"""Budget cards at the turn of the day, in this process, where the day can be chosen."""

from datetime import date

from agents.core import principal, seats
from agents.crews import budgets
from agents.gate import admission, approvals
from agents.loop import recovery
from agents.models import Seat


def test_the_card_for_a_days_budget_goes_at_midnight_and_the_seat_works_again(home, monkeypatch):
    _, token = seats.create("builder")
    Seat.objects.update(outside_actions=1)

    def status_of_a_call():
        return admission.submit(principal.of_token(token, ""), admission.Call("files.list", {})).status

    monkeypatch.setattr(budgets, "today", lambda: date(2030, 1, 1))
    assert [status_of_a_call(), status_of_a_call()] == ["queued", "denied"]
    recovery.wake_ready()
    (card,) = approvals.pending()

    monkeypatch.setattr(budgets, "today", lambda: date(2030, 1, 2))
    recovery.wake_ready()

    card.refresh_from_db()
    assert (card.status, card.error["message"]) == ("cancelled", "A new day has begun, so this needs no answer.")
    assert status_of_a_call() == "queued"
