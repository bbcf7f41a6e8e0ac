"""Generates the narrowest allow rules for an approved action, and appends rules to the policy's text.

A rule is offered or saved only after a check that it allows the action it was made for.
"""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import tomlkit

from agents.errors import Conflict, Invalid
from agents.policy import tool_folders
from agents.policy.coverage import PLAIN_READ
from agents.policy.decisions import Request, Verdict
from agents.policy.globs import escape
from agents.policy.judge import Finding, Ground, decide, judge_touches
from agents.policy.rules import Policy, load, parse
from agents.policy.touches import Effect, Kind, Touch

# A longer glob is left out of a rule's name, not cut: half of a secret would get past the redactor.
MAX_GLOB_IN_NAME_LENGTH = 60
MAX_CHANGES = 200


@dataclass(frozen=True, order=True)
class Allowance:
    """What a rule must say to allow one touch."""

    tool: str
    kind: Kind
    glob: str  # empty for a tool with no finer target
    advised: bool
    even_if_tainted: bool
    method: str = ""
    when: str = ""
    # What a command may write and delete.
    changes: tuple[str, ...] = ()
    deletes: tuple[str, ...] = ()


def propose(policy: Policy, request: Request, *, all_seats: bool = False) -> str:
    """The narrowest rules that would let this seat do the same again without asking."""
    toml = write(policy, "" if all_seats else request.seat, map(_whole_site, allowances(policy, request)))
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
    _require_allow(load(toml), request)
    return toml


def allowances(policy: Policy, request: Request) -> frozenset[Allowance]:
    """What new rules would have to allow. Raises `Conflict` where none could."""
    findings = _findings_open_to_rules(policy, request)
    asking = [finding.touch for finding in findings if finding.asks]
    if not asking:
        raise Conflict("no_rule", "Policy already allows this action, so it needs no rule. Approve it once.")
    commands = [finding for finding in findings if finding.touch.kind is Kind.COMMAND]
    changed = [touch for touch in asking if commands and touch.effect is Effect.CHANGE]
    if changed:
        # The paths are allowed to these commands alone, and not to the file tools.
        asking = [touch for touch in asking if touch.effect is not Effect.CHANGE]
        asking += [finding.touch for finding in commands if not all(map(finding.covers, changed))]
    if any(touch.opaque and touch.tool == "net.connect" for touch in asking):
        raise _no_rule("Anything can be sent through a tunnel, so no rule allows one.")
    if any(touch.opaque or not touch.target for touch in asking):
        raise _no_rule("What this line runs cannot be known from its text, so no allow rule would match it.")
    changes = _change_globs(touch for touch in changed if touch.tool != "files.delete")
    deletes = _change_globs(touch for touch in changed if touch.tool == "files.delete")
    if len(changes) + len(deletes) > MAX_CHANGES:
        raise _no_rule(f"The command changes more than {MAX_CHANGES} paths, which is too many to name in a rule.")
    asking += [other for touch in asking for other in _read_with(touch)]
    return frozenset(_allowance(touch, request, changes, deletes) for touch in asking)


def write(policy: Policy, seat: str, wanted: Iterable[Allowance]) -> str:
    """As few rules as say exactly this, under names that the policy does not use yet. No seat means all."""
    globs: dict[Allowance, list[str]] = defaultdict(list)
    for allowance in sorted(wanted):
        globs[replace(allowance, glob="")] += filter(None, [allowance.glob])
    taken = {rule.name for rule in policy.rules}
    tables = []
    for shared, match in globs.items():
        name = _free_name(f"{seat or 'all seats'}: {_subject(shared.tool, match)}", taken)
        taken.add(name)
        table = {
            "name": name,
            "decision": Verdict.ALLOW.value,
            "tool": escape(shared.tool),
            "match": match,
            "seats": [seat] if seat else [],
            "methods": [shared.method] if shared.method else [],
            "when": shared.when,
            "changes": list(shared.changes),
            "deletes": list(shared.deletes),
            "advised": shared.advised,
            "even_if_tainted": shared.even_if_tainted,
        }
        tables.append({key: value for key, value in table.items() if value})
    return tomlkit.dumps({"rule": tables})


def _read_with(touch: Touch) -> list[Touch]:
    """A rule for reading names the same hosts as a grant would: a forge together with its API."""
    kind, _, hosts = touch.shared_scope.partition(":")
    return [replace(touch, target=host) for host in hosts.split(" and ")] if kind == "net-read" else []


def _allowance(touch: Touch, request: Request, changes: tuple[str, ...], deletes: tuple[str, ...]) -> Allowance:
    tainted = bool(request.taint) and touch.outward
    plain = Allowance(touch.tool, touch.kind, _glob(touch), advised=False, even_if_tainted=tainted)
    if touch.kind is Kind.COMMAND:
        return replace(plain, advised=request.advised, changes=changes, deletes=deletes)
    if touch.tool == "web.request":
        if not request.method:
            raise _no_rule("A header lets the server take this request for any method.")
        return replace(plain, method=request.method, when=PLAIN_READ if touch.effect is Effect.FETCH else "")
    if touch.tool == "net.connect":
        # Otherwise a rule for reading would also open the port for any protocol.
        return replace(plain, when=PLAIN_READ if touch.effect is Effect.FETCH else "")
    if touch.tool == "shell.run":
        # Otherwise every command could reach the host.
        return replace(plain, when=f"args.command == {json.dumps(request.args['command'], ensure_ascii=False)}")
    return plain


def _whole_site(allowance: Allowance) -> Allowance:
    """A fetch can only read, and the operator who saves a rule on its card sees that it names the site."""
    if allowance.tool != "web.fetch":
        return allowance
    return replace(allowance, glob="/".join([*allowance.glob.split("/")[:3], "*"]))


def _glob(touch: Touch) -> str:
    return "" if touch.kind is Kind.TOOL else escape(touch.target)


def _change_globs(changed: Iterable[Touch]) -> tuple[str, ...]:
    """Git, installs and builds write other names each time, so their folders are named whole."""
    folders = ((tool_folders.skipped_folder(touch.target), touch.target) for touch in changed)
    return tuple(sorted({f"{escape(folder)}/**" if folder else escape(path) for folder, path in folders}))


def _subject(tool: str, match: list[str]) -> str:
    shown = ", ".join(match)
    return f"{tool} {shown}" if 0 < len(shown) <= MAX_GLOB_IN_NAME_LENGTH and shown.isprintable() else tool


def _free_name(name: str, taken: set[str]) -> str:
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([name], numbered) if candidate not in taken)


def _findings_open_to_rules(policy: Policy, request: Request) -> list[Finding]:
    # A rule outlasts the run, so it must not lean on the run's grants.
    request = replace(request, grants=frozenset())
    decision = decide(policy, request)
    if decision.verdict is Verdict.DENY:
        raise Conflict("no_rule", f"Policy would deny this action, so no rule was saved. {decision.reason}")
    findings = judge_touches(policy, request)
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
