"""Gathers what an action is judged and carried out with: the request that policy sees, and the context of its tool."""

import threading
import time
from dataclasses import replace

from django.conf import settings

from agents.computer.access import RunComputer
from agents.confine.egress.gatekeeper import Gatekeeper
from agents.confine.reach import Reach
from agents.core import (
    grants,
    lineage,
    own_ports,
    personal_data,
    pubsub,
    workspace_secrets,
)
from agents.core.lineage import Lineage
from agents.core.principal import Principal
from agents.core.pubsub import Topic
from agents.drafts.tools import catalog as drafts
from agents.model_calls import endpoints
from agents.models import Action
from agents.policy import judge
from agents.policy.bounds import Bounds
from agents.policy.decisions import Ask, Decision, Preset, Request, Verdict
from agents.policy.touches import Touch
from agents.secrets.access import SeatSecrets
from agents.tools.base import Context


def request_for(action: Action, line: Lineage, touches: tuple[Touch, ...]) -> Request:
    (seat, *superiors), run = line.seats, line.runs[0]
    return Request(
        seat.name,
        Preset(seat.preset),
        action.tool,
        action.exact_args,
        touches,
        run.name,
        run.taint,
        advised=action.advised,
        superiors=tuple((superior.name, Preset(superior.preset)) for superior in superiors),
        read_only=run.read_only,
        workspace=lineage.root_of(seat),
        private_hosts=line.shared("private_hosts"),
    )


def judged(request: Request, principal: Principal) -> tuple[Request, Decision]:
    policy = principal.policy
    decision = judge.decide(policy, request)
    # A grant can only answer an ask, so most actions are spared the query.
    if decision.verdict == Verdict.ASK and (held := grants.held_by(principal.run)):
        request = replace(request, grants=held)
        decision = judge.decide(policy, request)
    return request, decision


def reach_of(principal: Principal, line: Lineage) -> Reach:
    seat, installation = principal.seat, principal.installation
    return Reach(
        private_hosts=(*line.shared("private_hosts"), *endpoints.private_hosts(line)),
        toolchains=line.shared("toolchains"),
        variables=seat.variables,
        git_folder=seat.git_folder,
        proxy=installation.proxy,
        own_ports=own_ports.current(),
    )


def context_for(
    action: Action, principal: Principal, line: Lineage, stopped: threading.Event, *, previewed: bool = True
) -> Context:
    seat, installation = principal.seat, principal.installation

    def permits(touch: Touch) -> bool:
        if bounds := bounds_of(action):
            touch = bounds.applied_to(touch)
        _, decision = judged(request_for(action, line, (touch,)), principal)
        if decision.verdict == Verdict.ASK and action.approval:
            # The approval has answered this very ask, as for a redirect within the approved host.
            answered = {Ask(**ask) for ask in action.decision["asks"] if ask["scope"]}
            return decision.asks <= answered
        return decision.verdict == Verdict.ALLOW

    def gatekeeper(live: bool) -> Gatekeeper:
        # It submits actions of its own, so it lies above this module.
        from agents.gate.outbound.session import Session

        return Session(action.run_id, live=live)

    reach = reach_of(principal, line)
    reach = drafts.with_ports(reach, action, line)
    return Context(
        begun=time.monotonic(),
        seat=seat.name,
        workspace=seat.workspace,
        data_folder=settings.HOME,
        seat_folder=seat.folder,
        action_folder=action.folder,
        reach=reach,
        redactor=workspace_secrets.before(action).with_personal(personal_data.masker(*line.seats)),
        secrets=SeatSecrets(action, line.seats),
        hidden=line.hidden(principal.policy),
        guarded=line.hidden(principal.policy, Verdict.ASK),
        permits=permits,
        cancelled=stopped,
        progress=lambda text: pubsub.publish(Topic.OUTPUT, action, text),
        rehearsed=action.rehearsed,
        previewed=previewed,
        action=action.id,
        run=action.run_id,
        computer=RunComputer(action, line, reach, installation.policy_version, stopped, request_for),
        gatekeeper=gatekeeper,
    )


def parent_of(action: Action) -> str:
    """The id of the action that made this call through `agents.gate.nested`, if one did."""
    return str(action.sight.get("parent", "")) if action.sight and not action.advised else ""


def bounds_of(action: Action) -> Bounds | None:
    return Bounds(**action.sight["bounds"]) if parent_of(action) and action.sight["bounds"] else None
