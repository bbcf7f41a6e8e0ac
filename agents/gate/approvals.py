"""Approves, denies and expires pending actions.

The operator's answer is bound to the digest of the card that they saw, and is used once. An approval that could only
fail is therefore refused, and its card stays pending.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from enum import StrEnum

from django.db.models import QuerySet
from django.utils import timezone

from agents.core import actions, grants, lifecycle, policy_versions, principal
from agents.core.principal import Principal
from agents.errors import Conflict, Invalid, Problem, Refused
from agents.fields import plain
from agents.gate import covered_cards, evaluation, policy_edits, stacked_edits
from agents.gate.covered_cards import Release, RunQueue
from agents.gate.evaluation import Evaluation
from agents.models import Action
from agents.policy import coverage, rule_generation, rules
from agents.policy.decisions import Ask, Verdict
from agents.remote import tools as remote
from agents.secrets import manage
from agents.states import PROXY_LANE, Actor, Status
from agents.tools.base import Json
from agents.tools.network import connect
from agents.tools.secrets.request import TOOL as SECRET_REQUEST
from audit.events import EventName
from audit.transaction import transactional
from vault import store
from vault.redactor import masks


class Scope(StrEnum):
    ONCE = "once"
    RUN = "run"
    RULE = "rule"
    # A rule that lets every seat read from a host.
    ALL_SEATS = "all-seats"


@dataclass(frozen=True)
class Answer:
    digest: str
    note: str = ""
    scope: Scope = Scope.ONCE
    # Arguments to use in place of the agent's.
    args: Json | None = None
    # With scope `rule`, the rules to save in place of the proposed ones.
    rule: str | None = None
    # The other waiting cards that a grant or rule may release, with the digests under which they were listed.
    release: Mapping[str, str] = field(default_factory=dict)
    # The chat service through which it was given. Empty for the console's own pages, commands and routes.
    channel: str = ""


@dataclass(frozen=True)
class ProposedRule:
    toml: str
    covers: list[str]
    releases: list[Release]


def pending() -> QuerySet[Action]:
    return actions.in_status(Status.PENDING).filter(expires__gt=timezone.now())


def get(action_id: str, digest: str | None = None) -> Action:
    return _card(action_id, digest)[0]


def grantable(action: Action) -> list[str]:
    """The scopes that approving for the run would grant, or none if some reason to ask cannot be granted."""
    scopes = {ask["scope"] for ask in action.decision["asks"]}
    return sorted(scopes) if all(scopes) else []


def released_by_grant(action: Action) -> list[Release]:
    """The other waiting cards that approving for the run would cover."""
    return covered_cards.described(pending(), RunQueue(action.run, pending()).covered_by(action.id))


def deny(action_id: str, answer: Answer) -> Action:
    action, _ = _card(action_id, answer.digest)
    said = f" Their note: {answer.note}" if answer.note else " Do not repeat it; ask them how to go on."
    error = lifecycle.error_of(Refused("denied_by_operator", f"The operator denied this action.{said}"))
    _answer(action, Status.DENIED, EventName.APPROVAL_REFUSED, answer, {}, {"error": error})
    return action


def approve(action_id: str, answer: Answer) -> Action:
    action, current = _card(action_id, answer.digest)
    _require_ready(action)
    edited = answer.args is not None and answer.args not in (action.args, action.exact_args)
    if edited and not action.is_editable:
        raise Invalid(
            "not_editable",
            "args: the agent carries this call out itself, and would ignore an edit. Deny it with a note instead.",
        )
    if not edited and answer.scope == Scope.ONCE:
        _answer(action, Status.QUEUED, EventName.APPROVAL_GIVEN, answer, {}, {})
        return action

    evaluated, payload, columns = _unchanged(action, current), {}, {}
    if edited:
        evaluated = _edited(action, current, answer.args or {})
        payload = evaluated.payload()
        args = {"args": evaluated.context.redactor.data(answer.args), "exact_args": answer.args}
        afresh = {"rehearsed": False, "result": None, "splice": plain(evaluated.resolution.splice)}
        columns = evaluated.columns() | args | afresh
    if evaluated.problem:
        columns["error"] = lifecycle.error_of(evaluated.problem)
        _answer(action, Status.DENIED, EventName.APPROVAL_GIVEN, answer, payload, columns)
        return action
    _answer(
        action,
        Status.QUEUED,
        EventName.APPROVAL_GIVEN,
        answer,
        payload,
        columns,
        _grant_or_rule_writer(evaluated, answer),
    )
    if answer.scope != Scope.ONCE:
        covered_cards.release(pending().filter(seat=action.seat), answer.release)
    if answer.scope in (Scope.RULE, Scope.ALL_SEATS) and evaluated.tool is connect.TOOL:
        covered_cards.release_repeats(pending(), action)
    return action


def propose_rule(action_id: str) -> ProposedRule:
    """The rules that approving with scope `rule` would save."""
    action, current = _card(action_id, digest=None)
    evaluated = _unchanged(action, current)
    toml = _proposed_toml(evaluated)
    added = rules.parse(toml).rules
    widened = rules.Policy(policy_versions.compiled(evaluated.policy_version).rules + added)
    others = pending().filter(seat=action.seat).exclude(id=action.id)
    return ProposedRule(
        toml, coverage.describe(added), covered_cards.described(others, covered_cards.allowed_by(widened, others))
    )


def expire_due() -> None:
    for action in actions.in_status(Status.PENDING).filter(expires__lte=timezone.now()):
        _expire(action)
    for action in actions.in_status(Status.QUEUED).filter(lane=PROXY_LANE, expires__lte=timezone.now()):
        lifecycle.end(action, Status.CANCELLED, Problem("unused", "The program never came back for this approval."))


def _expire(action: Action) -> None:
    message = "The operator did not answer in time. That is not a no: send it again if it is still needed."
    lifecycle.end(action, Status.EXPIRED, Problem("expired", message))


def _card(action_id: str, digest: str | None) -> tuple[Action, Principal]:
    action, current = principal.of_action(action_id)
    if action.pending and action.expires and action.expires <= timezone.now():
        _expire(action)
    if not action.pending:
        raise Conflict("already_decided", f"The action is {action.status} and needs no answer.")
    if digest not in (None, action.digest):
        raise Conflict("stale_digest", "The digest is not this card's. Look at the card again, then answer.")
    return action, current


def _unchanged(action: Action, current: Principal) -> Evaluation:
    """A fresh evaluation, for an answer that builds on the card and so needs the card to be true still."""
    with stacked_edits.turn(action):
        evaluated = evaluation.evaluate(action, _as_shown(action, current))
    if evaluated.problem or not stacked_edits.is_as_shown(evaluated):
        cause = evaluated.problem.message if evaluated.problem else "The target changed after the card was made."
        raise Conflict("stale_card", f"{cause} Deny the card, and the agent can send it afresh.")
    shown = evaluated.decision.asks & {Ask(**ask) for ask in action.decision["asks"]}
    return replace(evaluated, decision=replace(evaluated.decision, asks=shown))


def _as_shown(action: Action, current: Principal) -> Principal:
    """The principal with the taint that the card shows. An answer cannot waive one that the operator has not seen."""
    run = copy(current.run)
    run.taint = action.taint
    return replace(current, run=run)


def _edited(action: Action, current: Principal, args: Json) -> Evaluation:
    if set(masks(repr(args))) - set(masks(repr(action.exact_args))):
        raise Invalid("masked_arguments", "args: they hold a mask, which would be used as it stands. Replace it.")
    edited = Action(id=action.id, seat=action.seat, run=action.run, tool=action.tool, exact_args=args)
    evaluated = evaluation.evaluate(edited, _as_shown(action, current))
    if evaluated.problem and not isinstance(evaluated.problem, Refused):
        raise Invalid("bad_arguments", f"args: {evaluated.problem.message}")
    return evaluated


def _proposed_toml(evaluated: Evaluation, *, all_seats: bool = False) -> str:
    policy = policy_versions.compiled(evaluated.policy_version)
    toml = rule_generation.propose(policy, evaluated.request, all_seats=all_seats)
    if store.sealed() or evaluated.context.redactor.spans(toml):
        cause = "cannot be checked for secrets while the vault is sealed" if store.sealed() else "would hold a secret"
        raise Conflict("no_rule", f"The rule {cause}, and policy is kept in the open. Approve it once.")
    return toml


def _grant_or_rule_writer(evaluated: Evaluation, answer: Answer) -> Callable[[], object] | None:
    """The write that extends the approval beyond this one action. It is checked here, and made with the approval."""
    asks = evaluated.decision.asks
    if answer.scope == Scope.ONCE or evaluated.decision.verdict != Verdict.ASK:
        return None
    if answer.scope == Scope.RUN:
        if not all(ask.scope for ask in asks):
            raise Conflict("no_grant", f"{evaluated.decision.reason} No grant can cover it; approve it once.")
        return lambda: grants.create(evaluated.action, asks)
    all_seats = answer.scope == Scope.ALL_SEATS
    if all_seats and not (evaluated.tool is connect.TOOL and evaluated.args.access == "read"):
        raise Conflict("no_rule", "Only reading from a host can be kept for all seats. Choose another scope.")
    toml = answer.rule or _proposed_toml(evaluated, all_seats=all_seats)
    return policy_edits.extend(evaluated.policy_version, toml, evaluated.request)


@transactional
def _answer(
    action: Action,
    status: Status,
    event: EventName,
    answer: Answer,
    payload: Json,
    columns: Json,
    widen: Callable[[], object] | None = None,
) -> None:
    approved = event == EventName.APPROVAL_GIVEN
    # Compared with the request, not the card: an edited command comes back once more with its changes.
    args = columns.get("exact_args", action.exact_args)
    edited = evaluation.request_digest(action, args) != action.request_digest
    approval = store.redactor().data(
        {"decision": "approve" if approved else "deny", "note": answer.note, "args": args if edited else None}
    )
    payload = payload | {"digest": answer.digest, "note": answer.note}
    if answer.channel:
        payload["channel"] = answer.channel
    if approved:
        payload |= {"scope": answer.scope, "edited": edited}
    if not lifecycle.move(action, status, event, Actor.OPERATOR, payload, approval=approval, **columns):
        raise Conflict("already_decided", "The action was answered a moment ago and needs no second answer.")
    if action.finished:
        lifecycle.note_ending(action)
    if widen:
        widen()


def lacks_secret(action: Action) -> bool:
    """Whether the card asks for a secret that is not yet stored."""
    return action.tool == SECRET_REQUEST.name and not manage.find(action.args["name"])


def _require_ready(action: Action) -> None:
    """An approval is used once, so one that could only fail is refused beforehand, and its card stays."""
    if store.sealed() and not action.advised:
        raise Conflict(
            "sealed",
            "The vault is sealed, so the action could not run. Its card waits. Run `seatwarden secret unlock`.",
        )
    remote.require_reachable(action)
    if lacks_secret(action):
        raise Conflict("needs_value", "This card asks for a secret. Approve it with the value, or deny it.")
