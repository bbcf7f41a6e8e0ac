"""Submits an MCP request to the gate. A mistake in a `tools/call` that a model could correct is a tool error."""

from dataclasses import dataclass

from agents.core import actions
from agents.core.principal import Principal
from agents.errors import Invalid
from agents.gate import admission, registry
from agents.mcp_protocol import WAIT_TOOL, Code
from agents.models import Action
from console.mcp import content, requests
from console.mcp.catalogue import WaitArguments
from console.mcp.requests import Request
from console.mcp.rpc import Fault, Json
from console.web import bodies
from console.web.exchange import Exchange
from console.web.schemas import ActionIn, Wait

WAIT_HEADER = "seatwarden-wait"
DEFAULT_WAIT: float = ActionIn.model_fields["wait"].default


@dataclass(frozen=True)
class Admitted:
    action: Action
    # How long the client may be kept waiting.
    seconds: float
    # Doing it twice would matter, so a retry must find it.
    once: bool = False
    # The tool has an output schema.
    typed: bool = False
    # An action that nobody had to approve was joined after it had ended, so its result may be old.
    repeated: bool = False


def admit(request: Request, principal: Principal, exchange: Exchange, action_id: str) -> Admitted:
    name, arguments = request.params.get("name"), request.params.get("arguments")
    if not isinstance(name, str) or not isinstance(arguments, dict | None):
        raise Fault(Code.INVALID_PARAMS, "params: give the tool's `name`, and `arguments` as an object.", status=200)
    arguments, seconds = arguments or {}, _wait_seconds(exchange)
    if name == WAIT_TOOL:
        return Admitted(_resumed(bodies.validate(WaitArguments, arguments).id, principal), seconds)
    try:
        tool = registry.find_by_alias(principal.seat, name)
    except Invalid as problem:
        raise Fault(Code.INVALID_PARAMS, problem.message, status=200) from None
    definition = {} if tool.name in registry.BUILT_IN else registry.definition(tool)
    requests.check_mirrored_arguments(definition.get("inputSchema", {}), arguments, exchange.headers)
    action = admission.submit(principal, admission.Call(tool.name, arguments, action_id=action_id))
    repeated = action.id != action_id and action.finished and not action.approval
    return Admitted(action, seconds, not tool.read_only, "outputSchema" in definition, repeated)


def admit_content(request: Request, principal: Principal, exchange: Exchange, action_id: str) -> Admitted | Json:
    seconds, submitted = _wait_seconds(exchange), content.submit(request, principal, action_id)
    # A slow read has no `actions_wait`, so the same request sent again must find it.
    return Admitted(submitted, seconds, once=True) if isinstance(submitted, Action) else submitted


def _resumed(action_id: str, principal: Principal) -> Action:
    action = actions.get(action_id, principal.seat)
    if action.advised:
        raise actions.missing()
    # Its result may hold outside content, which marks only the run that asked for it.
    if action.run.name != principal.run.name:
        raise Invalid("other_run", "That action belongs to another run. Make the call again in this one.")
    return action


def _wait_seconds(exchange: Exchange) -> float:
    given = exchange.headers.get(WAIT_HEADER)
    try:
        return DEFAULT_WAIT if given is None else bodies.validate(Wait, {"wait": given}).wait
    except Invalid:
        raise Fault(Code.INVALID_REQUEST, "Seatwarden-Wait: give a number of seconds from 0 to 60.") from None
