"""Rules for what the operator keeps approving. They name only what was approved.

Alone or together, they allow nothing that the operator has denied.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic

from agents.errors import Conflict, Invalid
from agents.policy.coverage import runs_script
from agents.policy.decisions import Request, Verdict
from agents.policy.judge import decide
from agents.policy.replay import Id
from agents.policy.rule_generation import MAX_CHANGES, Allowance, allowances, write
from agents.policy.rules import Policy, parse
from agents.policy.touches import Kind

MIN_APPROVALS = 3
MAX_PER_SEAT = 10


@dataclass(frozen=True)
class Answer(Generic[Id]):
    id: Id
    request: Request
    approved: bool


@dataclass(frozen=True)
class Suggestion(Generic[Id]):
    seat: str
    toml: str
    saved: tuple[Id, ...]  # the prompts that it would have saved; no two suggestions count the same one


@dataclass(frozen=True)
class _Prompt(Generic[Id]):
    id: Id
    request: Request
    wanted: frozenset[Allowance]


def suggest(policy: Policy, answers: Iterable[Answer[Id]]) -> list[Suggestion[Id]]:
    """Those that save the most prompts come first."""
    approved: dict[str, list[_Prompt[Id]]] = defaultdict(list)
    denied: dict[str, list[Request]] = defaultdict(list)
    for answer in answers:
        request = answer.request
        if answer.approved and _is_unbounded(request):
            continue
        if answer.approved:
            with suppress(Conflict):
                wanted = allowances(policy, request)
                approved[request.seat].append(_Prompt(answer.id, replace(request, grants=frozenset()), wanted))
        elif not _allows(policy, request):
            denied[request.seat].append(request)
    suggestions = [found for seat in approved for found in _for_seat(policy, seat, approved[seat], denied[seat])]
    return sorted(suggestions, key=lambda suggestion: -len(suggestion.saved))


def _for_seat(policy: Policy, seat: str, prompts: list[_Prompt[Id]], denied: list[Request]) -> Iterator[Suggestion[Id]]:
    with_all = policy
    room = MAX_PER_SEAT
    # A rule for several targets is tried only for the prompts that rules for one leave over.
    for likeness in (_same_target, _same_place):
        for wanted in _most_wanted(prompts, likeness):
            if not room:
                break
            toml = write(with_all, seat, wanted)
            try:
                rules = parse(toml).rules
            except Invalid:
                continue
            together, alone = Policy(with_all.rules + rules), Policy(policy.rules + rules)
            if any(_allows(together, request) for request in denied):
                continue
            left = [prompt for prompt in prompts if not _allows(alone, prompt.request)]
            if len(prompts) - len(left) >= MIN_APPROVALS:
                unsaved = {prompt.id for prompt in left}
                yield Suggestion(seat, toml, tuple(prompt.id for prompt in prompts if prompt.id not in unsaved))
                with_all, prompts, room = together, left, room - 1


def _allows(policy: Policy, request: Request) -> bool:
    return decide(policy, request).verdict is Verdict.ALLOW


def _is_unbounded(request: Request) -> bool:
    """Whether it runs a script that, once rewritten, no limit on its changes would hold."""
    outside = request.advised or any(touch.kind is Kind.URL for touch in request.touches)
    return request.tool == "shell.run" and outside and runs_script(str(request.args.get("command", "")))


def _most_wanted(prompts: list[_Prompt[Id]], likeness: Callable[[Allowance], Allowance]) -> Iterator[list[Allowance]]:
    """All that each group of like prompts wanted, the largest group first."""
    groups: dict[frozenset[Allowance], list[_Prompt[Id]]] = defaultdict(list)
    for prompt in prompts:
        groups[frozenset(map(likeness, prompt.wanted))].append(prompt)
    for group in sorted(groups.values(), key=len, reverse=True):
        wanted = {allowance for prompt in group for allowance in prompt.wanted}
        changes = tuple(sorted({glob for allowance in wanted for glob in allowance.changes}))
        deletes = tuple(sorted({glob for allowance in wanted for glob in allowance.deletes}))
        merged = {replace(a, changes=changes, deletes=deletes) if a.changes or a.deletes else a for a in wanted}
        if len(group) >= MIN_APPROVALS and len(merged) + len(changes) + len(deletes) <= MAX_CHANGES:
            yield list(merged)


def _same_target(allowance: Allowance) -> Allowance:
    return replace(allowance, changes=(), deletes=())


def _same_place(allowance: Allowance) -> Allowance:
    """Paths and URLs are alike if they are in one folder."""
    folder = allowance.glob if allowance.kind is Kind.COMMAND else allowance.glob.rpartition("/")[0]
    return replace(_same_target(allowance), glob=folder)
