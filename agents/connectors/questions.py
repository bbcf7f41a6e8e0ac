"""A server's elicitation as an action, whose card is a form for the operator or an address for them to open.

Only the console raises this action. Its lane marks it, so no seat's call can pass for a server's question.
"""

from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import Field, ValidationError

from agents.connectors import names
from agents.connectors.schemas import Schema
from agents.errors import Invalid
from agents.mcp_protocol import Method
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview

LANE = "question"
MAX_FIELDS = 100
MAX_BYTES = 100_000
FORM_WARNING = "Your answers go to the server, which may show them to the agent. Give no password or key here."
URL_WARNING = "The server chose this address. Open it only if its host belongs to that service, and then approve."


class Question(Arguments):
    connector: str
    # The tool, prompt or resource that was asked for, the id of that action, and which of its questions this is.
    during: str
    call: str
    number: int
    message: str
    url: str = Field("", pattern=r"^(https?://\S+)?$")
    form: Json = {}


@dataclass(frozen=True)
class FormField:
    name: str
    label: str
    help: str
    type: str
    required: bool
    default: Any
    # Each value with its title.
    choices: tuple[tuple[Any, str], ...]


def of(params: object, origin: Json) -> Question:
    """Raises `Invalid` if the request is not one that a card can show."""
    match params:
        case {"mode": "url", "message": message, "url": str(url)} if url:
            asked = {"message": message, "url": url}
        case {"message": message, "requestedSchema": dict(form)} if _is_flat(form) and not Schema(form).fault:
            asked = {"message": message, "form": form}
        case _:
            raise _unusable()
    if len(orjson.dumps(asked)) > MAX_BYTES:
        raise _unusable()
    try:
        return Question.model_validate(origin | asked)
    except ValidationError:
        raise _unusable() from None


def fields(form: Json) -> list[FormField]:
    required = form.get("required", ())
    return [
        FormField(
            name,
            str(part.get("title") or name),
            str(part.get("description") or ""),
            part.get("type", "string"),
            name in required,
            part.get("default"),
            _choices(part["items"] if part.get("type") == "array" else part),
        )
        for name, part in form.get("properties", {}).items()
    ]


def completed(form: Json, given: Json) -> Json:
    """The operator's answers with the defaults for the rest; null leaves one out. Raises `Invalid` unless they fit."""
    asked = {field.name: field for field in fields(form)}
    if unknown := sorted(given.keys() - asked.keys()):
        takes = ", ".join(asked) or "no answers"
        raise Invalid("bad_answer", f"args: the server did not ask for {unknown[0][:100]!r}. Its form takes: {takes}.")
    content = {name: field.default for name, field in asked.items() if field.default is not None} | given
    content = {name: value for name, value in content.items() if value is not None}
    try:
        Schema(form).check("The form", content)
    except Invalid as problem:
        advice = "Fill it in on the Approvals page, or give the answers as `args`."
        raise Invalid("bad_answer", f"{problem.message} {advice}") from None
    return content


class QuestionTool(Tool[Question]):
    description = "A connector asks the operator something."
    arguments = Question
    read_only = True
    metered = False
    lane = LANE

    def __init__(self, name: str) -> None:
        self.name = name

    def resolve(self, args: Question, context: Context) -> Resolution:
        reason = f"The connector {args.connector} asks this of you, and its call waits for the answer."
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.READ, always_ask=reason)
        asked = fields(args.form)
        facts = [Passage("Address", args.url)] if args.url else [Passage(each.name, _described(each)) for each in asked]
        preview = Preview(
            f"get your answer for {args.during} on {args.connector}",
            warnings=(URL_WARNING,) if args.url else (FORM_WARNING,) if asked else (),
            facts=tuple(facts),
            passages=(Passage("The server's question", args.message),),
        )
        record = {"connector": args.connector, "call": args.call, "fields": [each.name for each in asked]}
        return Resolution((touch,), preview, record=record)

    def act(self, args: Question, resolution: Resolution, context: Context) -> Outcome:
        """The call that waits sends the answer, once this has succeeded."""
        return Outcome({"answered": True})


def tool_name(connector: str) -> str:
    return names.full(connector, Method.ELICIT)


def _is_flat(form: Json) -> bool:
    parts = form.get("properties", {})
    return isinstance(parts, dict) and len(parts) <= MAX_FIELDS and all(map(_is_field, parts.values()))


def _is_field(part: object) -> bool:
    match part:
        case {"type": "array", "items": dict(items)}:
            return bool(_choices(items))
        case dict():
            return part.get("type", "string") in ("string", "number", "integer", "boolean")
    return False


def _choices(part: Json) -> tuple[tuple[Any, str], ...]:
    match part:
        case {"enum": list(values), "enumNames": list(titles)} if len(values) == len(titles):
            return tuple(zip(values, map(str, titles), strict=True))
        case {"enum": list(values)}:
            return tuple((value, str(value)) for value in values)
        case {"oneOf": list(options)} | {"anyOf": list(options)}:
            named = (each for each in options if isinstance(each, dict) and "const" in each)
            return tuple((each["const"], str(each.get("title") or each["const"])) for each in named)
    return ()


def _described(field: FormField) -> str:
    values = ", ".join(str(value) for value, _ in field.choices)
    kind = f"{'any' if field.type == 'array' else 'one'} of {values}" if values else field.type
    default = "" if field.default is None else f"by default {orjson.dumps(field.default).decode()}"
    return "; ".join(filter(None, (kind, "required" if field.required else "", default, field.help)))


def _unusable() -> Invalid:
    wanted = f"a message, and either an http or https URL or a valid schema of at most {MAX_FIELDS} plain fields"
    return Invalid("bad_question", f"The question cannot be shown. It needs {wanted}.")
