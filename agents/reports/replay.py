"""Replays recent actions against a proposed policy, and suggests rules from past approvals.

Nothing here runs an action or changes policy. Each action is judged with its seat's current preset and without its
run's grants, so that only the rules make a difference.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from agents.core import lineage, policy_versions
from agents.fields import parsed
from agents.gate import policy_edits
from agents.models import Action, Seat
from agents.policy import coverage, rules, suggestions, unbound
from agents.policy.decisions import Decision, Preset, Request, Verdict
from agents.policy.judge import decide
from agents.policy.replay import Difference, replay
from agents.policy.rules import Policy
from agents.policy.touches import Touch
from agents.states import Status
from vault import store
from vault.redactor import masks

RECENT = 20_000
LISTED = 50
BATCH = 1000

# An observed seat is not gated, so what it went on to do was let through at the host's own prompt.
_LET_THROUGH = Q(observed=True, verdict=Verdict.ASK, status=Status.SUCCEEDED)


@dataclass(frozen=True)
class Ruled:
    verdict: Verdict
    rule: str


@dataclass(frozen=True)
class Shift:
    before: Verdict
    after: Verdict
    count: int


@dataclass(frozen=True)
class Change:
    action: str
    seat: str
    summary: str
    before: Ruled
    after: Ruled


@dataclass(frozen=True)
class Replay:
    examined: int
    changed: int
    shifts: list[Shift]
    changes: list[Change]  # The newest, at most `LISTED`.
    note: str = ""  # Names the rules on command text, which do not bind a launched agent.


@dataclass(frozen=True)
class Suggestion:
    seat: str
    toml: str
    covers: list[str]
    prompts_saved: int
    replay: Replay


def try_policy(toml: str, last: int = RECENT) -> Replay:
    """What this text would have decided otherwise than the policy in force. It is checked as it would be on saving."""
    proposed, recent = policy_edits.check(toml), _newest(last)
    found = _summed_up(replay(_requests(recent), policy_versions.in_force(), proposed), recent.count())
    return replace(found, note=unbound.note_on(proposed.rules))


def suggest() -> list[Suggestion]:
    """Rules for what the operator keeps approving, each with its replay. Those that save most come first."""
    policy, recent = policy_versions.in_force(), _newest(RECENT)
    found = suggestions.suggest(policy, _answers(recent))
    examined = recent.count()

    @functools.cache
    def held_back(seat: str) -> list[tuple[str, Request]]:
        """A suggestion only allows, and only for its seat, so no other action can come out differently."""
        past = _requests(recent.filter(seat__name=seat))
        return [(action, request) for action, request in past if decide(policy, request).verdict != Verdict.ALLOW]

    def with_replay(suggestion: suggestions.Suggestion[str]) -> Suggestion:
        added = rules.parse(suggestion.toml).rules
        widened = Policy(policy.rules + added)
        replayed = _summed_up(replay(held_back(suggestion.seat), policy, widened), examined)
        return Suggestion(suggestion.seat, suggestion.toml, coverage.describe(added), len(suggestion.saved), replayed)

    # A rule that names a secret could not be saved, and one that names its mask would match nothing.
    return [with_replay(each) for each in found if not masks(store.redactor().text(each.toml))]


def _newest(count: int) -> QuerySet[Action]:
    newest_first = Action.objects.order_by("-id")
    beyond = newest_first.values_list("id", flat=True)[count : count + 1].first()
    return newest_first.filter(id__gt=beyond or "")


def _answers(actions: QuerySet[Action]) -> Iterator[suggestions.Answer[str]]:
    answered = actions.filter(Q(approval__isnull=False) | _LET_THROUGH)
    approvals = answered.values_list("id", "approval")
    approved = {action: not approval or approval["decision"] == "approve" for action, approval in approvals}
    for action, request in _requests(answered):
        if action in approved:
            yield suggestions.Answer(action, request, approved[action])


def _requests(newest_first: QuerySet[Action]) -> Iterator[tuple[str, Request]]:
    # As text, which spares the redactor's second pass over what is never shown.
    documents = [Cast(name, TextField()) for name in ("touches", "args")]
    columns = ("id", "seat__name", "seat__preset", "tool", "run__name", "taint", "advised")
    roots = functools.cache(lambda name: lineage.root_of(Seat.objects.get(name=name)))
    rest = rows = newest_first.values_list(*columns, *documents)
    while batch := list(rest[:BATCH]):
        for action, seat, preset, tool, run, taint, advised, touches, args in batch:
            # The floor refused it before there was anything to judge, or it has been erased.
            if not (touched := _touches(touches)):
                continue
            asked = (seat, Preset(preset), tool, orjson.loads(args), touched, run, taint)
            yield action, Request(*asked, advised=advised, workspace=roots(seat))
        rest = rows.filter(id__lt=batch[-1][0])


def _touches(stored: str) -> tuple[Touch, ...]:
    return tuple(map(Touch.from_json, parsed(stored)))


def _summed_up(differences: Iterable[Difference[str]], examined: int) -> Replay:
    counts: Counter[tuple[Verdict, Verdict]] = Counter()
    listed: list[Difference[str]] = []
    for difference in differences:
        counts[difference.before.verdict, difference.after.verdict] += 1
        if len(listed) < LISTED:
            listed.append(difference)
    shifts = [Shift(before, after, count) for (before, after), count in counts.most_common()]
    previews = dict(Action.objects.filter(id__in=[each.id for each in listed]).values_list("id", "preview"))
    changes = [
        Change(each.id, each.request.seat, previews[each.id]["summary"], _ruled(each.before), _ruled(each.after))
        for each in listed
        if each.id in previews
    ]
    return Replay(examined, counts.total(), shifts, changes)


def _ruled(decision: Decision) -> Ruled:
    return Ruled(decision.verdict, decision.rule)
