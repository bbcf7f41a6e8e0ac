"""Reads a ComfyUI workflow in API format, and fills in its named inputs.

An input replaces one plain value of one node. It can never be a list, which ComfyUI would take for a link, so no call
can add a node or rewire one.
"""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from agents.errors import Invalid

Json = dict[str, Any]

MAX_FILE_BYTES = 2_000_000
MAX_TEXT_LENGTH = 10_000
EXPORT = "Open it in ComfyUI, choose File > Export (API), and pin that file."
# It leaves out `..`, a leading slash, `%` and a trailing `[input]`, with which ComfyUI picks another folder.
PLAIN_PATH = r"^([\w-][\w ()-]*[./])*[\w-][\w ()-]*$"

_PATH_FIELD = re.compile(
    r"(?i)(^|[_.])(filename_prefix|(file|dir)_?name|(file)?path|file|(sub)?folder|dir|directory)$"
    r"|^(image|video|audio|latent)$"
)
# The editor writes 8.0 as 8, so the value alone would make these whole numbers.
_FRACTIONAL_FIELD = re.compile(r"cfg|denoise|guidance|shift|strength|weight|scale_by|_percent$")
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_LINE = re.compile(r"([^=]+)=([^.]+)\.([^,]+)(?:,(.*))?")


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    node: str = Field(description="The node's id in the workflow.")
    field: str = Field(description="One of that node's `inputs`. Its value in the workflow is the default.")
    type: Literal["string", "integer", "number", "boolean"] | None = Field(None, description="By default, the value's.")
    required: bool = False
    min: int | float | None = None
    max: int | float | None = None
    choices: list[str] | None = Field(None, min_length=1, max_length=200)
    description: str = Field("", max_length=500)


def read(data: bytes) -> Json:
    """The graph in a file, which may be UTF-8 or UTF-16, with or without a byte order mark."""
    if data.startswith((b"\x89PNG", b"RIFF")):
        raise _bad(f"this is a picture. {EXPORT}")
    if len(data) > MAX_FILE_BYTES:
        raise _bad(f"the file is over {MAX_FILE_BYTES:,} bytes. Remove embedded pictures from it.")
    try:
        return graph_in(json.loads(data))
    except (ValueError, RecursionError) as error:
        raise _bad(f"the file is not valid JSON ({error}). {EXPORT}") from None


def graph_in(document: object) -> Json:
    match document:
        case {"nodes": list()}:
            raise _bad(f"this is the editor's format, which ComfyUI's server cannot run. {EXPORT}")
        case {"prompt": dict(graph)} if "class_type" not in graph:
            # The body of a request to /prompt, as people save it from scripts.
            document = graph
    if not isinstance(document, dict) or not document:
        raise _bad(f"there are no nodes in it. {EXPORT}")
    return {key: _node(key, node) for key, node in document.items()}


def inputs_in(lines: list[str]) -> Json:
    """Inputs as a command line or a form has them: `NAME=NODE.FIELD`, then options such as `,required,max=50`."""
    inputs: Json = {}
    for line in lines:
        if not (found := _LINE.fullmatch(line)):
            raise Invalid("bad_input", f"inputs: write {line[:60]!r} as NAME=NODE.FIELD, such as prompt=6.text.")
        name, node, field, options = (part.strip() for part in found.groups(""))
        if name in inputs:
            raise Invalid("bad_input", f"inputs: {name[:60]} is named twice. Give each input a name of its own.")
        inputs[name] = {"node": node, "field": field}
        for key, equals, value in (option.strip().partition("=") for option in options.split(",") if option):
            inputs[name][key] = value.split("|") if key == "choices" else value if equals else True
    return inputs


def settable(graph: Json) -> dict[str, Any]:
    """The values that can become inputs, by `NODE.FIELD`."""
    values = ((f"{key}.{field}", value) for key, node in graph.items() for field, value in node["inputs"].items())
    return {place: value for place, value in values if type(value) in _TYPES}


def typed(graph: Json, inputs: dict[str, Input]) -> Json:
    """The inputs as they are stored: checked against the graph, and each with its type."""
    places, taken, stored = settable(graph), set(), {}
    for name, given in inputs.items():
        place = f"{given.node}.{given.field}"
        if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
            raise _bad_input(name, "name it with up to 40 letters, digits and underscores.")
        if place not in places or given.node not in graph:
            near = [each for each in places if each.startswith(f"{given.node}.")] or list(places)
            raise _bad_input(name, f"{place[:80]} is not a plain value of a node. Pick from {', '.join(near[:40])}.")
        if place in taken:
            raise _bad_input(name, f"another input already sets {place}. Remove one of them.")
        taken.add(place)
        own = _TYPES[type(places[place])]
        kind = given.type or ("number" if own == "integer" and _FRACTIONAL_FIELD.search(given.field) else own)
        if kind != own and {kind, own} != {"integer", "number"}:
            raise _bad_input(name, f"the value of {place} is of the type {own}. Leave the type out.")
        if given.choices and kind != "string":
            raise _bad_input(name, "only text takes choices. Give min and max for a number.")
        if (given.min, given.max) != (None, None) and kind not in ("integer", "number"):
            raise _bad_input(name, "only a number takes min and max. Leave them out.")
        if given.min is not None and given.max is not None and given.min > given.max:
            raise _bad_input(name, "min is above max. Swap them.")
        stored[name] = given.model_dump(exclude_defaults=True) | {"type": kind}
    return stored


def schema(graph: Json, inputs: Json) -> Json:
    properties = {}
    for name, given in inputs.items():
        node = graph[given["node"]]
        about = given.get("description") or f"The {given['field']} of the workflow's {node['class_type']}."
        limits = {"minimum": given.get("min"), "maximum": given.get("max"), "enum": given.get("choices")}
        if given["type"] == "string" and not limits["enum"]:
            is_path = _PATH_FIELD.search(given["field"])
            about += " A relative path of ASCII letters, digits, spaces and dashes." if is_path else ""
            limits |= {"maxLength": 200, "pattern": PLAIN_PATH} if is_path else {"maxLength": MAX_TEXT_LENGTH}
        if not given.get("required"):
            limits["default"] = node["inputs"][given["field"]]
        properties[name] = {"type": given["type"], "description": about}
        properties[name] |= {key: value for key, value in limits.items() if value is not None}
    required = [name for name, given in inputs.items() if given.get("required")]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def filled(graph: Json, inputs: Json, values: Json) -> Json:
    nodes = {key: node | {"inputs": dict(node["inputs"])} for key, node in graph.items()}
    for name, value in values.items():
        nodes[inputs[name]["node"]]["inputs"][inputs[name]["field"]] = value
    return nodes


def stays_inside(path: str) -> bool:
    """Whether a path is under the folder that it is joined to, also on a server that runs Windows."""
    return not re.search(r"^[/\\]|^\w:|(^|[/\\])\.\.([/\\]|$)|[\0-\x1f]", path)


def _node(key: str, node: object) -> Json:
    match node:
        case {"class_type": str(kind), "inputs": dict(inputs)}:
            prefix = inputs.get("filename_prefix")
            if isinstance(prefix, str) and not stays_inside(prefix):
                raise _bad(f"node {key[:40]} saves outside ComfyUI's output folder. Change its filename_prefix.")
            return {"class_type": kind, "inputs": inputs}
        case {"inputs": dict()}:
            # That is how the editor exports a node that it does not know.
            raise _bad(f"node {key[:40]} has no class_type. Install its custom node in ComfyUI, and export it again.")
    raise _bad(f"{key[:40]!r} is not a node with class_type and inputs. {EXPORT}")


def _bad(message: str) -> Invalid:
    return Invalid("bad_workflow", f"workflow: {message}")


def _bad_input(name: str, message: str) -> Invalid:
    return Invalid("bad_input", f"inputs: {name[:40]}: {message}")
