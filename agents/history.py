"""Recent actions as policy saw them, for trying other rules on. Nothing here runs an action or changes policy.

Each is judged with its seat's present preset and without its run's grants, so that only the rules make a difference.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import orjson
from django.db.models import Q, TextField
from django.db.models.functions import Cast

from agents import policies
from agents.models import Action
from agents.policy import rules, suggestions
from agents.policy.decisions import Decision, Preset, Request, Verdict
from agents.policy.judge import decide
from agents.policy.replay import Difference, replay
from agents.policy.rules import Policy
from agents.policy.touches import Effect, Kind, Touch
from agents.states import Status
from vault import store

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


@dataclass(frozen=True)
class Suggestion:
    seat: str
    toml: str
    prompts_saved: int
    replay: Replay


def try_policy(toml: str, last: int = RECENT) -> Replay:
    """What this text would have decided otherwise than the policy in force. It is checked as it would be on saving."""
    proposed = policies.check(toml)
    examined = 0

    def past() -> Iterator[tuple[str, Request]]:
        nonlocal examined
        for action, request, _ in islice(_newest_first(), last):
            examined += 1
            yield action, request

    shifts, listed = _tally(replay(past(), policies.in_force(), proposed))
    return _replay(examined, shifts, listed)


def suggest() -> list[Suggestion]:
    """Rules for what the operator keeps approving, each with its replay. Those that save most come first."""
    policy = policies.in_force()
    recent = list(islice(_newest_first(), RECENT))
    answers = [suggestions.Answer(action, request, said) for action, request, said in recent if said is not None]
    found = suggestions.suggest(policy, answers)
    # A suggestion only allows, and only for its seat, so no other action can come out differently.
    held_back: dict[str, list[tuple[str, Request]]] = {suggestion.seat: [] for suggestion in found}
    for action, request, _ in recent:
        if request.seat in held_back and decide(policy, request).verdict != Verdict.ALLOW:
            held_back[request.seat].append((action, request))

    def with_replay(suggestion: suggestions.Suggestion[str]) -> Suggestion:
        widened = Policy(policy.rules + rules.parse(suggestion.toml).rules)
        shifts, listed = _tally(replay(held_back[suggestion.seat], policy, widened))
        return Suggestion(suggestion.seat, suggestion.toml, len(suggestion.saved), _replay(len(recent), shifts, listed))

    # A rule that names a secret could not be saved.
    return [with_replay(suggestion) for suggestion in found if not store.redactor().spans(suggestion.toml)]


def _newest_first() -> Iterator[tuple[str, Request, bool | None]]:
    """Each action's id and request, and whether the operator approved it: None if they gave no answer."""
    # As text, which spares the redactor's second pass over what is never shown.
    documents = [Cast(name, TextField()) for name in ("touches", "args", "approval")]
    columns = ("id", "seat__name", "seat__preset", "tool", "run__name", "taint", "advised")
    rest = newest = Action.objects.order_by("-id").values_list(*columns, _LET_THROUGH, *documents)
    while batch := list(rest[:BATCH]):
        for action, seat, preset, tool, run, taint, advised, let_through, touches, args, approval in batch:
            if touched := _touches(touches):
                request = Request(
                    seat, Preset(preset), tool, orjson.loads(args), touched, run, taint, advised=bool(advised)
                )
                approved = orjson.loads(approval)["decision"] == "approve" if approval else let_through or None
                yield action, request, approved
        rest = newest.filter(id__lt=batch[-1][0])


def _touches(stored: str) -> tuple[Touch, ...]:
    return tuple(
        Touch(
            **each | {"kind": Kind(each["kind"]), "effect": Effect(each["effect"]), "aliases": tuple(each["aliases"])}
        )
        for each in orjson.loads(stored)
    )


def _tally(differences: Iterable[Difference[str]]) -> tuple[list[Shift], list[Difference[str]]]:
    counts: Counter[tuple[Verdict, Verdict]] = Counter()
    listed: list[Difference[str]] = []
    for difference in differences:
        counts[difference.before.verdict, difference.after.verdict] += 1
        if len(listed) < LISTED:
            listed.append(difference)
    return [Shift(before, after, count) for (before, after), count in counts.most_common()], listed


def _replay(examined: int, shifts: list[Shift], listed: list[Difference[str]]) -> Replay:
    previews = dict(Action.objects.filter(id__in=[each.id for each in listed]).values_list("id", "preview"))
    changes = [
        Change(each.id, each.request.seat, previews[each.id]["summary"], _ruled(each.before), _ruled(each.after))
        for each in listed
        if each.id in previews
    ]
    return Replay(examined, sum(shift.count for shift in shifts), shifts, changes)


def _ruled(decision: Decision) -> Ruled:
    return Ruled(decision.verdict, decision.rule)
