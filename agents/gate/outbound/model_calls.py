"""Follows one model call of a launched run through the proxy: its budget before it leaves, and its record after.

Each piece of the reply is read and passed on at once. The last is passed on only when the call has been recorded.
"""

import time
from collections.abc import Callable

from agents import ids
from agents.confine.egress.messages import Headers
from agents.core import actions, lineage, pubsub
from agents.core.pubsub import Topic
from agents.crews.budget_cards import RAISE_TOOL, was_withdrawn
from agents.crews.budgets import Shortfall
from agents.errors import Problem, Refused, Uncertain
from agents.gate import admission
from agents.gate.admission import Call
from agents.gate.outbound import cards
from agents.gate.outbound.cards import Patience
from agents.gate.outbound.open_hosts import REFUSAL_SECONDS
from agents.gate.outbound.run_access import RunAccess
from agents.gate.outbound.threads import with_database
from agents.model_calls import activity, under_way
from agents.model_calls.call import ModelCall
from agents.model_calls.spending import Reservation
from agents.states import UNFINISHED, Status
from agents.tools.base import Json, Outcome
from agents.tools.network.claims import Watcher
from vault.redactor import Redactor
from vault.stream import WordStream

OVER_BUDGET = "over_budget"


class _Unending(Patience):
    """It waits for as long as the program does, since few programs try again after a refusal."""

    def check(self, wish: str) -> None:
        self.require_client()


class BudgetCards:
    """Asks the operator to raise a run's limits."""

    def __init__(self, run_access: Callable[[], RunAccess]) -> None:
        self._run_access = run_access
        # The last request that was not granted, and until when a program's retries get that answer without a card.
        self._refused: tuple[Json, float] = ({}, 0.0)

    def ask(self, shortfall: Shortfall, patience: Patience) -> None:
        request, measure = with_database(shortfall.request), shortfall.measure
        if self._refused[0] != request or time.monotonic() > self._refused[1]:
            card = with_database(admission.submit, self._run_access().principal, Call(RAISE_TOOL, request))
            card = cards.wait(card, UNFINISHED, patience)
            with_database(actions.mark_delivered, card)
            if card.status == Status.SUCCEEDED or was_withdrawn(card):
                return
            self._refused = (request, time.monotonic() + REFUSAL_SECONDS)
        limit = measure.show(shortfall.account.limits[measure])
        raise Refused(OVER_BUDGET, f"This call could pass the limit of {limit}, which the operator has not raised.")


class CallWatcher(Watcher):
    def __init__(self, call: ModelCall, run_access: RunAccess, redactor: Redactor) -> None:
        self._call, self._line, self._run_id = call, lineage.of(run_access.principal.run), run_access.principal.run.id
        self._id = ids.new()
        self._reservation = Reservation(self._id)
        self._words, self._words_shown = WordStream(redactor), 0
        # Only one call at a time shows its words as they come.
        self._is_shown = False
        self._has_begun = self._is_recorded = False

    def wait_for_budget(self, budget_cards: BudgetCards, client_left: Callable[[], bool]) -> None:
        patience = _Unending(client_left)
        while (answer := with_database(self._reservation.make, self._line, self._call.most)) is not True:
            if isinstance(answer, Shortfall):
                budget_cards.ask(answer, patience)
            else:
                patience.require_client()
                time.sleep(cards.LOOK_SECONDS)

    def begin(self) -> None:
        with_database(under_way.begin, self._id, self._run_id, *self._call.if_cut_short())
        self._has_begun = True
        self._call.began = time.monotonic()
        if not self._call.is_aside:
            self._is_shown = activity.begin_call(self._run_id, self._id)

    def head(self, status: int, headers: Headers) -> None:
        self.status = self._call.status = status

    def data(self, chunk: bytes) -> None:
        reply = self._call.reader.reply
        self._call.reader.feed(chunk)
        if reply.finished:
            self._record()
        elif self._is_shown and (new := reply.words[self._words_shown :]):
            self._words_shown += len(new)
            if safe := self._words.feed("".join(new)):
                pubsub.publish(Topic.WORDS, text=safe, run=self._run_id)

    def end(self, complete: bool) -> Outcome:
        self._call.reader.close()
        self._record("" if complete or self._call.reader.reply.finished else "The reply broke off.")
        return super().end(complete)

    def close(self, problem: Problem | None) -> None:
        try:
            # Only then may the request have reached the provider.
            if isinstance(problem, Uncertain) and problem.code != "unsettled" and not self._is_recorded:
                self._record("No reply came.")
            elif self._has_begun and not self._is_recorded:
                with_database(under_way.forget, self._id)
        finally:
            self._let_go()

    def _record(self, problem: str = "") -> None:
        if record := self._call.to_record(limits_cost=self._reservation.limits_cost, problem=problem):
            with_database(self._call.write, self._id, record, self._line)
            activity.note_change(self._run_id)
        self._is_recorded = True
        self._let_go()

    def _let_go(self) -> None:
        self._reservation.release()
        activity.end_call(self._run_id, self._id)
        if self._is_shown:
            self._is_shown = False
            pubsub.publish(Topic.WORDS, run=self._run_id)
