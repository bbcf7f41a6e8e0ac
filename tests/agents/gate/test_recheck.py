"""What comes between an approval and its worker. In this process no worker picks up what is queued."""

from agents.core import actions, principal, seats
from agents.gate import admission, approvals, worker
from agents.models import Seat
from agents.states import SeatStatus


def test_a_pause_after_the_approval_stops_the_action(home):
    seat, token = seats.create("builder")
    card = admission.submit(principal.of_token(token, ""), admission.Call("files.create", {"path": "a", "text": ""}))
    approvals.approve(card.id, approvals.Answer(card.digest))
    Seat.objects.update(status=SeatStatus.PAUSED)

    worker.execute(card.id)

    assert (actions.get(card.id).error["code"], (seat.workspace / "a").exists()) == ("paused", False)
