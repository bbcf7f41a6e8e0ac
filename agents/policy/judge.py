"""The policy engine: decides whether a request is allowed, denied or needs approval.

Each touch is judged separately and the strictest result wins. Any error denies the request.
"""

import logging
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from agents.policy.conditions import Facts, Undecidable
from agents.policy.decisions import Ask, Decision, Preset, Request, Verdict
from agents.policy.inside import stays_inside
from agents.policy.matching import Rule
from agents.policy.rules import Policy
from agents.policy.touches import WORKSPACE, Effect, Kind, Touch

logger = logging.getLogger(__name__)

# A longer target is left out of a reason, not cut: half of a secret would get past the redactor.
MAX_NAMED_TARGET_LENGTH = 200

_ALWAYS = {Effect.READ: Verdict.ALLOW, Effect.COMMAND: Verdict.ALLOW, Effect.FETCH: Verdict.ASK}
PRESETS = {
    Preset.READ_ONLY: {**_ALWAYS, Effect.CHANGE: Verdict.DENY, Effect.SEND: Verdict.DENY},
    Preset.ASK: {**_ALWAYS, Effect.CHANGE: Verdict.ASK, Effect.SEND: Verdict.ASK},
    Preset.AUTONOMOUS: {**_ALWAYS, Effect.CHANGE: Verdict.ALLOW, Effect.SEND: Verdict.ASK},
    Preset.DRAFT: {**_ALWAYS, Effect.CHANGE: Verdict.ALLOW, Effect.SEND: Verdict.ASK},
}


class Ground(IntEnum):
    """Why a touch has its verdict. The highest among an action's touches decides it, and is the one reported."""

    PRESET_ALLOWS = 0
    RULE_ALLOWS = 1
    GRANT_ALLOWS = 2
    PRESET_ASKS = 3
    TAINT_ASKS = 4
    RULE_ASKS = 5
    FLOOR_ASKS = 6
    PRESET_DENIES = 7
    RULE_FAILS = 8
    RULE_DENIES = 9
    FLOOR_DENIES = 10


_REASONS = {
    Ground.PRESET_ALLOWS: (Verdict.ALLOW, "{decider} allows {doing}."),
    Ground.RULE_ALLOWS: (Verdict.ALLOW, "{decider} allows {doing}."),
    Ground.GRANT_ALLOWS: (Verdict.ALLOW, "A grant for this run covers {doing}."),
    Ground.PRESET_ASKS: (Verdict.ASK, "{decider} requires approval for {doing}."),
    Ground.TAINT_ASKS: (Verdict.ASK, "Approval is required for {doing}, which could carry data out."),
    Ground.RULE_ASKS: (Verdict.ASK, "{decider} requires approval for {doing}."),
    Ground.FLOOR_ASKS: (Verdict.ASK, "{detail}"),
    Ground.PRESET_DENIES: (Verdict.DENY, "{decider} denies {doing}. Only the operator can change that."),
    Ground.RULE_FAILS: (Verdict.DENY, "{decider} has a condition that failed: {detail}. The operator can fix it."),
    Ground.RULE_DENIES: (Verdict.DENY, "{decider} denies {doing}. Go on without it, or tell the operator."),
    Ground.FLOOR_DENIES: (Verdict.DENY, "{detail}"),
}
_BY_PRESET = (Ground.PRESET_ALLOWS, Ground.PRESET_ASKS, Ground.PRESET_DENIES)
_DOING = {
    "files.read": "reading",
    "files.list": "listing",
    "files.search": "searching",
    "files.create": "creating",
    "files.edit": "editing",
    "files.move": "moving",
    "files.delete": "deleting",
    "web.fetch": "fetching",
    "browser.click": "clicking",
    "browser.type": "typing into",
    "browser.select": "choosing in",
    "browser.press": "pressing a key in",
}
_DOING_BY_KIND = {Kind.COMMAND: "running", Kind.URL: "reaching"}


class Finding(NamedTuple):
    ground: Ground
    rule: str
    touch: Touch
    asks: tuple[Ask, ...] = ()
    detail: str = ""
    allowing: tuple[Rule, ...] = ()

    def covers(self, change: Touch) -> bool:
        """Whether a rule that allows this command also answers for a change that it made."""
        return self.ground is Ground.RULE_ALLOWS and any(rule.covers_change(change) for rule in self.allowing)


def decide(policy: Policy, request: Request) -> Decision:
    if not request.touches:
        return Decision(Verdict.DENY, "floor", "The action names nothing that policy could judge.")
    try:
        return _conclude(request, judge_touches(policy, request) + _inherited(policy, request))
    except Exception:
        logger.exception("Policy could not decide a call of %s", request.tool)
        return Decision(Verdict.DENY, "floor", "Policy could not be applied. The operator will find why in the log.")


def judge_touches(policy: Policy, request: Request) -> list[Finding]:
    """A finding for each touch. Commands come first, since the rules that allow them cover what they changed."""
    policy = policy.within(request.workspace)
    commands = [_judge(policy, request, touch) for touch in request.touches if touch.kind is Kind.COMMAND]

    def cover(touch: Touch) -> str:
        return commands[0].rule if commands and all(finding.covers(touch) for finding in commands) else ""

    return commands + [_judge(policy, request, t, cover(t)) for t in request.touches if t.kind is not Kind.COMMAND]


def _inherited(policy: Policy, request: Request) -> list[Finding]:
    """What holds a delegated run to less than its own seat may do."""
    findings = []
    for seat, preset in request.superiors:
        findings += judge_touches(policy, replace(request, seat=seat, preset=preset))
    if request.read_only:
        by_preset = (_by_preset(Preset.READ_ONLY, touch, touch.effect, "") for touch in request.touches)
        findings += [finding for finding in by_preset if finding.ground is Ground.PRESET_DENIES]
    return findings


def _judge(policy: Policy, request: Request, touch: Touch, cover: str = "") -> Finding:
    if touch.never:
        return Finding(Ground.FLOOR_DENIES, "floor", touch, detail=touch.never)
    unconfined = request.advised and touch.kind is Kind.COMMAND
    inside = stays_inside(request, touch)
    asking: list[Rule] = []
    allowing: list[Rule] = []
    facts = None
    for rule in policy.index(touch.tool, touch.kind).matching(touch):
        if not rule.covers_seat(request.seat) or (rule.methods and not rule.covers_method(request.method)):
            continue
        # A rule on the paths that may be changed is applied when the draft lands.
        if inside and touch.effect is Effect.CHANGE and (rule.match or rule.when):
            continue
        if rule.when:
            try:
                facts = facts or Facts.of(request, touch)
                if not (rule.when.holds(facts) or _holds_as_sent(rule, request, touch)):
                    continue
            except Undecidable as error:
                return Finding(Ground.RULE_FAILS, rule.name, touch, detail=str(error))
        if rule.decision is Verdict.DENY:
            return Finding(Ground.RULE_DENIES, rule.name, touch)
        if rule.decision is Verdict.ASK:
            asking.append(rule)
        elif rule.advised or not unconfined:
            allowing.append(rule)

    if inside:
        return Finding(Ground.PRESET_ALLOWS, f"preset:{Preset.DRAFT}", touch)
    if asking:
        asks = tuple(Ask(f"rule:{rule.name}", touch.scope) for rule in asking)
        finding = Finding(Ground.RULE_ASKS, asking[0].name, touch, asks)
    elif allowing:
        finding = Finding(Ground.RULE_ALLOWS, allowing[0].name, touch, allowing=tuple(allowing))
    else:
        effect = Effect.SEND if unconfined and touch.effect is Effect.COMMAND else touch.effect
        finding = _by_preset(request.preset, touch, effect, cover)

    if finding.ground is Ground.PRESET_DENIES:
        return finding
    if touch.always_ask:
        return Finding(Ground.FLOOR_ASKS, "floor", touch, (Ask("floor", ""),), touch.always_ask)
    if request.taint and touch.outward and not any(rule.even_if_tainted for rule in allowing):
        finding = finding._replace(asks=(*finding.asks, Ask("taint", touch.grant_scope)))
    return _after_grants(finding, request.grants) if finding.asks else finding


def _holds_as_sent(rule: Rule, request: Request, touch: Touch) -> bool:
    """A method is sent in capitals, so writing it otherwise must not get past a deny or ask rule's condition."""
    method = request.args.get("method") if request.tool == "web.request" else None
    if rule.decision is Verdict.ALLOW or not rule.when or not isinstance(method, str) or method.isupper():
        return False
    return rule.when.holds(Facts.of(replace(request, args={**request.args, "method": method.upper()}), touch))


def _by_preset(preset: Preset, touch: Touch, effect: Effect, cover: str) -> Finding:
    verdict = PRESETS[preset][effect]
    if verdict is Verdict.ALLOW or (verdict is Verdict.ASK and touch.routine):
        return Finding(Ground.PRESET_ALLOWS, f"preset:{preset}", touch)
    if verdict is Verdict.DENY:
        return Finding(Ground.PRESET_DENIES, f"preset:{preset}", touch)
    if cover and effect is Effect.CHANGE:
        return Finding(Ground.RULE_ALLOWS, cover, touch)
    return Finding(Ground.PRESET_ASKS, f"preset:{preset}", touch, (Ask("preset", touch.grant_scope),))


def _after_grants(finding: Finding, grants: frozenset[Ask]) -> Finding:
    touch = finding.touch
    asks = tuple(ask for ask in finding.asks if not (ask.scope and ask in grants))
    if not asks:
        return Finding(Ground.GRANT_ALLOWS, "grant", touch)
    if asks[0].source.startswith("rule:"):
        return Finding(Ground.RULE_ASKS, asks[0].source.removeprefix("rule:"), touch, asks)
    if asks[0].source == "taint":
        return Finding(Ground.TAINT_ASKS, "taint", touch, asks)
    return Finding(Ground.PRESET_ASKS, finding.rule, touch, asks)


def _conclude(request: Request, findings: list[Finding]) -> Decision:
    ground, rule, touch, _, detail, _ = max(findings, key=lambda finding: finding.ground)
    verdict, wording = _REASONS[ground]
    reason = wording.format(decider=_decider(ground, rule), doing=_doing(ground, touch), detail=detail)
    if verdict is not Verdict.ASK:
        return Decision(verdict, rule, reason)
    asks = frozenset(ask for finding in findings for ask in finding.asks)
    if any(ask.source == "taint" for ask in asks):
        reason += f" This run has taken in outside content from {request.taint}."
    return Decision(verdict, rule, reason, asks)


def _decider(ground: Ground, rule: str) -> str:
    if ground in _BY_PRESET:
        return f"The {rule.removeprefix('preset:')} preset"
    # A rule with no name goes by its number.
    return rule.capitalize() if rule.removeprefix("rule ").isdigit() else f'The rule "{rule}"'


def _doing(ground: Ground, touch: Touch) -> str:
    # A preset treats all of a workspace's changes alike, and the first of a command's may be a git object.
    if ground in _BY_PRESET and touch.effect is Effect.CHANGE and touch.scope == WORKSPACE:
        return "changing the workspace"
    if touch.target in ("", touch.tool) or len(touch.target) > MAX_NAMED_TARGET_LENGTH:
        return f"this call of {touch.tool}"
    if touch.tool == "git.push":
        return f'the push "{touch.target}"'
    verb = _DOING.get(touch.tool) or _DOING_BY_KIND.get(touch.kind) or f"{touch.tool} on"
    return f'{verb} "{touch.target}"'
