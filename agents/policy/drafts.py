"""Rules made from an approval. A rule is offered or saved only once it is seen to allow the action it came from."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import tomlkit

from agents.errors import Conflict, Invalid
from agents.policy.decisions import Request, Verdict
from agents.policy.globs import escape
from agents.policy.judge import Finding, Ground, decide, examine
from agents.policy.rules import Policy, parse
from agents.policy.touches import Effect, Kind, Touch

# A longer glob is left out of a rule's name, not cut: half of a secret would get past the redactor.
LONGEST_GLOB_IN_NAME = 60


@dataclass(frozen=True, order=True)
class Allowance:
    """What a rule must say to allow one touch."""

    tool: str
    kind: Kind
    glob: str  # empty for a tool with no finer target
    advised: bool
    even_if_tainted: bool


def draft(policy: Policy, request: Request) -> str:
    """The narrowest rules that would let this seat do the same again without asking."""
    toml = write(policy, request.seat, allowances(policy, request))
    try:
        _require_allow(Policy(policy.rules + parse(toml).rules), request)
    except Invalid as problem:
        raise _no_rule("A rule has no way to name this action.") from problem
    return toml


def append(policy_toml: str, rules_toml: str, request: Request) -> str:
    """The policy's text with these rules at its end."""
    # Read alone first, so that a complaint counts lines as the operator sees them on the card.
    if not parse(rules_toml).rules:
        raise Invalid("bad_policy", "line 1: There is no rule to save. Write one, or approve once.")
    parts = (policy_toml.rstrip(), rules_toml.removeprefix("\ufeff").strip())
    toml = "\n\n".join(filter(None, parts)) + "\n"
    _require_allow(parse(toml), request)
    return toml


def allowances(policy: Policy, request: Request) -> frozenset[Allowance]:
    """What new rules would have to allow. Raises `Conflict` where none could."""
    findings = _findings_open_to_rules(policy, request)
    asking = [finding.touch for finding in findings if finding.asks]
    if not asking:
        raise Conflict("no_rule", "Policy already allows this action, so it needs no rule. Approve it once.")
    commands = [finding for finding in findings if finding.touch.kind is Kind.COMMAND]
    if commands and any(touch.effect is Effect.CHANGE for touch in asking):
        # A command changes other paths each time, and a rule on the command covers them all.
        asking = [touch for touch in asking if touch.effect is not Effect.CHANGE]
        asking += [finding.touch for finding in commands if finding.ground is not Ground.RULE_ALLOWS]
    if any(touch.opaque or not touch.target for touch in asking):
        raise _no_rule("What this line runs cannot be known from its text, so no allow rule would match it.")
    return frozenset(
        Allowance(
            touch.tool,
            touch.kind,
            _glob(touch),
            advised=request.advised and touch.kind is Kind.COMMAND,
            even_if_tainted=bool(request.taint) and touch.outward,
        )
        for touch in asking
    )


def write(policy: Policy, seat: str, wanted: Iterable[Allowance]) -> str:
    """As few rules as say exactly this, under names that the policy does not use yet."""
    globs: dict[Allowance, list[str]] = defaultdict(list)
    for allowance in sorted(wanted):
        globs[replace(allowance, glob="")] += filter(None, [allowance.glob])
    taken = {rule.name for rule in policy.rules}
    tables = []
    for shared, match in globs.items():
        name = _free_name(f"{seat}: {_subject(shared.tool, match)}", taken)
        taken.add(name)
        table = {
            "name": name,
            "decision": Verdict.ALLOW.value,
            "tool": escape(shared.tool),
            "match": match,
            "seats": [seat],
            "advised": shared.advised,
            "even_if_tainted": shared.even_if_tainted,
        }
        tables.append({key: value for key, value in table.items() if value})
    return tomlkit.dumps({"rule": tables})


def _glob(touch: Touch) -> str:
    if touch.kind is Kind.TOOL:
        return ""
    scope, _, name = touch.scope.partition(":")
    if scope == "host" and "://" in touch.target:
        return escape(f"{touch.target.partition('://')[0]}://{name}/") + "*"
    if scope == "prefix" and f"{touch.target} ".startswith(f"{name} "):
        return escape(name) + " *"
    return escape(touch.target)


def _subject(tool: str, match: list[str]) -> str:
    shown = ", ".join(match)
    return f"{tool} {shown}" if 0 < len(shown) <= LONGEST_GLOB_IN_NAME and shown.isprintable() else tool


def _free_name(name: str, taken: set[str]) -> str:
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([name], numbered) if candidate not in taken)


def _findings_open_to_rules(policy: Policy, request: Request) -> list[Finding]:
    # A rule outlasts the run, so it must not lean on the run's grants.
    request = replace(request, grants=frozenset())
    decision = decide(policy, request)
    if decision.verdict is Verdict.DENY:
        raise Conflict("no_rule", f"Policy would deny this action, so no rule was saved. {decision.reason}")
    findings = examine(policy, request)
    for finding in findings:
        if finding.ground is Ground.FLOOR_ASKS:
            raise _no_rule(f"{finding.detail} That is always asked, whatever the rules say.")
        if finding.ground is Ground.RULE_ASKS:
            raise _no_rule(f'The ask rule "{finding.rule}" would still win over an allow rule, until you change it.')
        if not finding.touch.scope and (finding.asks or finding.touch.kind is Kind.COMMAND):
            raise _no_rule("This action is high-risk, so it gets no standing allowance.")
    return findings


def _require_allow(policy: Policy, request: Request) -> None:
    if asking := [finding.touch for finding in _findings_open_to_rules(policy, request) if finding.asks]:
        hint = " In a tainted run it needs even_if_tainted = true." if request.taint and asking[0].outward else ""
        reason = decide(policy, replace(request, grants=frozenset())).reason
        raise Conflict("no_rule", f"The rule would not allow this action. {reason}{hint} Widen it, or approve once.")


def _no_rule(cause: str) -> Conflict:
    return Conflict("no_rule", f"{cause} Approve it without saving a rule.")
