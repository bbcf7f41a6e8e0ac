"""Rules for what the operator keeps approving. Alone or together, they allow nothing that the operator has denied."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic

from agents.errors import Conflict, Invalid
from agents.policy.decisions import Request, Verdict
from agents.policy.drafts import Allowance, allowances, write
from agents.policy.judge import decide
from agents.policy.replay import Id
from agents.policy.rules import Policy, parse
from agents.policy.touches import Kind

MIN_APPROVALS = 3
MAX_PER_SEAT = 10

# Only where the second word is known to be a subcommand: "rm build *" would allow the removal of anything.
_SUBCOMMAND = re.compile(r"(?:cargo|git|go|make|npm|pip|pnpm|uv|yarn) (?!(?:run|exec|dlx|x) )[a-z][\w-]*(?= |$)")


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
    # A wider rule is tried only for the prompts that exact ones leave over.
    for shape in (frozenset, _widened):
        for wanted, count in Counter(shape(prompt.wanted) for prompt in prompts).most_common():
            if count < MIN_APPROVALS or not room:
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


def _widened(wanted: frozenset[Allowance]) -> frozenset[Allowance]:
    return frozenset(replace(allowance, glob=_wider_glob(allowance)) for allowance in wanted)


def _wider_glob(allowance: Allowance) -> str:
    """One step wider: the files of the same folder, or the same subcommand with any arguments."""
    folder = allowance.glob.rpartition("/")[0]
    if allowance.kind is Kind.PATH and folder and not folder.startswith("/"):
        return f"{folder}/*"
    if allowance.kind is Kind.COMMAND and (subcommand := _SUBCOMMAND.match(allowance.glob)):
        return f"{subcommand[0]} *"
    return allowance.glob
