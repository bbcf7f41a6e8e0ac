"""The sweep's steps for built-in runs: releases turns whose worker died, and wakes runs that missed a wake-up."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from agents.crews import budget_cards, budgets
from agents.crews.models import Conversation
from agents.loop import model_call
from agents.models import Action, Run
from agents.queue import dispatch, in_flight
from agents.states import UNFINISHED, SeatStatus
from audit.transaction import transactional
from vault import store

# A run that moved more recently than this has its wake-up on the way.
QUIET = timedelta(seconds=1)


def release_lost() -> None:
    for run_id in list(Conversation.objects.filter(holds__isnull=False).values_list("run_id", flat=True)):
        if not in_flight.is_held(run_id):
            _release(run_id)


def wake_ready() -> None:
    budget_cards.withdraw_before(budgets.today())
    now = timezone.now()
    unfinished = Action.objects.filter(status__in=UNFINISHED)
    ready = Conversation.objects.filter(
        Q(due__lte=now) | Q(due=None, updated__lt=now - QUIET),
        ~Exists(unfinished.filter(run=OuterRef("run"))),
        ~Exists(unfinished.filter(id=OuterRef("card"))),
        ~Exists(Run.objects.filter(parent=OuterRef("run"), ended=None)) | ~Q(card="") | Q(due__lte=now),
        run__in=Run.objects.filter(ended=None, built_in=True, seat__status=SeatStatus.ACTIVE),
        holds=None,
        paused=False,
    )
    for run_id in () if store.sealed() else list(ready.values_list("run_id", flat=True)):
        if not in_flight.is_held(run_id):
            dispatch.advance(run_id)


@transactional
def _release(run_id: str) -> None:
    # Asked again while no claim can commit.
    if not in_flight.is_held(run_id):
        model_call.release(run_id, {}, cut_off=True)
