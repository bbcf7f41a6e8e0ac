"""Records a read that carried a secret and got no reply, as a `web.request` action that has already ended.

A seat has at most one `unknown` read for each origin, so a flaky host cannot flood the operator. None blocks a request.
"""

from dataclasses import replace

from agents.confine.egress.urls import Url
from agents.core import actions, lifecycle
from agents.errors import Uncertain
from agents.gate.outbound.run_access import RunAccess
from agents.models import Action
from agents.policy.decisions import Decision, Verdict
from agents.states import Status
from agents.tools.base import Json
from agents.tools.network import sending as web_request
from audit.transaction import transactional

READ_LOST = "read_lost"


def record(run_access: RunAccess, url: Url, args: Json, opener_id: str) -> None:
    """`opener_id` is the action that opened the host. The read left on its decision, and had none of its own."""
    opener = actions.get(opener_id)
    decision = Decision(Verdict.ALLOW, opener.decision["rule"], f"Action {opener.id} opened the host for reading.")
    evaluated = replace(run_access.evaluate(web_request.TOOL.name, args), decision=decision)
    action = evaluated.action
    action.args = evaluated.context.redactor.data(action.exact_args)
    for name, value in (evaluated.columns() | {"status": Status.RUNNING}).items():
        setattr(action, name, value)
    _store(action, evaluated.payload() | {"digest": action.request_digest}, url)


@transactional
def _store(action: Action, payload: Json, url: Url) -> None:
    unsettled = actions.unsettled().filter(seat=action.seat, lane=action.lane)
    lost = (each for each in unsettled if each.error and each.error["code"] == READ_LOST)
    message = f"A read from {url.host} was sent with a secret, and no reply came. The proxy did not send it again."
    if earlier := next((each for each in lost if each.args["url"].startswith(f"{url.origin}/")), None):
        message += f" The host may have served it. Action {earlier.id} stands for such reads until it is settled."
    lifecycle.begin(action, payload)
    lifecycle.end(action, Status.FAILED if earlier else Status.UNKNOWN, Uncertain(READ_LOST, message), awaited=False)
