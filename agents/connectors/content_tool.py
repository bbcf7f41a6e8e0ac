"""Wraps reading a connector's resource, watching one, getting a prompt and completing an argument as tools of the gate.

Each is named after its MCP method, as in `mcp.docs.resources/read`. A rule's `match` sees the URI or the prompt's name.
"""

from typing import Any, Literal
from urllib.parse import unquote

from pydantic import Field

from agents.connectors import catalog, content, link_registry, names
from agents.connectors.call import Call
from agents.connectors.catalog import Access, Entry, State
from agents.connectors.definitions import Kind
from agents.connectors.models import Connector
from agents.connectors.session import Session
from agents.connectors.tool import MAX_ERROR_LENGTH, preview_of, result_in
from agents.connectors.transport import malformed
from agents.errors import Invalid
from agents.mcp_protocol import Code, Method, header_value
from agents.policy import touches
from agents.policy.touches import Effect, Touch
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool


class Resource(Arguments):
    uri: str = Field(max_length=content.MAX_URI_LENGTH)


class Prompt(Arguments):
    name: str
    arguments: dict[str, str] = {}


class Completion(Arguments):
    of: Literal["prompt", "resource"]
    # The prompt's name, or the text of the resource template.
    name: str
    argument: str
    value: str
    arguments: dict[str, str] = {}


Args = Resource | Prompt | Completion

# For each method: its arguments, its card's verb, and the key and type of what its result must hold.
METHODS: dict[str, tuple[type[Args], str, str, type]] = {
    Method.READ: (Resource, "read", "contents", list),
    Method.SUBSCRIBE: (Resource, "watch", "", object),
    Method.GET_PROMPT: (Prompt, "get the prompt", "messages", list),
    Method.COMPLETE: (Completion, "complete an argument of", "completion", dict),
}
NO_COMPLETION: Json = {"completion": {"values": []}}


class ContentTool(Tool[Any]):
    description = "A connector's prompts and resources."
    read_only = True

    def __init__(self, connector: Connector, method: str) -> None:
        self.connector, self.method = connector, method
        self.name = names.full(connector.name, method)
        self.arguments, self._verb, self._key, self._type = METHODS[method]
        self.metered = method != Method.COMPLETE
        self.lane = f"connector.{connector.name}"

    def resolve(self, args: Args, context: Context) -> Resolution:
        entry, connector, target = self._entry(args), self.connector, _target(args)
        # What is being completed goes no further than the server, which acts on nothing yet.
        access = Access.READ if isinstance(args, Completion) else entry.access
        touch = Touch(
            self.name,
            touches.Kind.TOOL,
            target,
            Effect.SEND if access is Access.WRITE else Effect.READ,
            scope=f"tool:{names.full(connector.name, entry.name)}",
            aliases=(unquote(target),),
            outward=access is not Access.READ,
        )
        preview = preview_of(f"{self._verb} {target} on {connector.name}", getattr(args, "arguments", {}))
        record = {"connector": connector.name, "definition": entry.pin["digest"], "target": target}
        return Resolution((touch,), preview, f"{connector.id} {connector.url} {entry.pin['digest']} {access}", record)

    def act(self, args: Args, resolution: Resolution, context: Context) -> Outcome:
        entry, link = self._entry(args), link_registry.of(self.connector)
        call = Call(self.connector, entry.name, context)

        def send(session: Session) -> Json:
            if isinstance(args, Resource) and self.method == Method.SUBSCRIBE:
                return session.watch(Method.SUBSCRIBE, args.uri, call.begin())
            mirrored = {} if isinstance(args, Completion) else {"Mcp-Name": header_value(_target(args))}
            return session.call(self.method, _params(args), mirrored, call.begin())

        answer = link.call(entry.name, entry.pin["digest"], send, context.cancelled)
        source = f"the connector {self.connector.name}"
        if "error" in answer:
            return self._failure(answer["error"], source, context)
        if not self._key:
            link.content.watch(_target(args))
            return Outcome({})
        result = result_in(answer)
        if not isinstance(result.get(self._key), self._type):
            raise malformed()
        return Outcome(result, {"parts": len(result[self._key])}, source)

    def _failure(self, error: Json, source: str, context: Context) -> Outcome:
        # A server need not complete anything, and the console cannot say so for one connector among several.
        if self.method == Method.COMPLETE and error.get("code") == Code.METHOD_NOT_FOUND:
            return Outcome(NO_COMPLETION)
        message = context.redactor.text(str(error.get("message") or "The server reported an error."))
        return Outcome({"error": error}, {}, source, message[:MAX_ERROR_LENGTH])

    def _entry(self, args: Args) -> Entry:
        entries = [entry for entry in catalog.current().content if entry.connector.id == self.connector.id]
        target = _target(args)
        if isinstance(args, Prompt) or (isinstance(args, Completion) and args.of == "prompt"):
            entry = next((each for each in entries if each.name == Kind.PROMPT.entry_name(target)), None)
        else:
            entry = content.covering(entries, target)
        if entry is None or entry.state is not State.TRUSTED:
            raise names.held(self.connector.name, entry.name if entry else target[:200])
        if isinstance(args, Prompt):
            _check_arguments(entry, args.arguments)
        return entry


def find(seat: str, name: str) -> ContentTool | None:
    """The tool of this name, if it is one of these and its connector serves the seat."""
    connector_name, method = names.parts(name)
    connector = catalog.current().connectors.get(connector_name)
    return ContentTool(connector, method) if connector and method in METHODS and connector.serves(seat) else None


def _target(args: Args) -> str:
    return args.uri if isinstance(args, Resource) else args.name


def _params(args: Args) -> Json:
    if not isinstance(args, Completion):
        return args.model_dump()
    ref = {"type": f"ref/{args.of}", "name" if args.of == "prompt" else "uri": args.name}
    known = {"context": {"arguments": args.arguments}} if args.arguments else {}
    return {"ref": ref, "argument": {"name": args.argument, "value": args.value}} | known


def _check_arguments(prompt: Entry, given: dict[str, str]) -> None:
    """A prompt gets only the arguments that were pinned, so one that takes none can carry nothing out."""
    takes = {each["name"]: each.get("required") for each in prompt.definition.get("arguments", ())}
    faults = [f"{name} is required" for name, required in takes.items() if required and name not in given]
    faults += [f"{name[:100]} is not known" for name in given if name not in takes]
    if faults:
        raise Invalid("bad_arguments", f"arguments: {faults[0]}. The prompt takes: {', '.join(takes) or 'none'}.")
