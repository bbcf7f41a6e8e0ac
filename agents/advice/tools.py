"""Wraps a host's tool call as a Seatwarden tool, so that the gate can judge it.

It resolves like any other tool, using the file facts that the hook sent. It never acts, because the host does.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from agents.advice import disclosure, edits, loopback, paths, shell
from agents.advice.file_facts import FileFacts, Lookup
from agents.confine import floor
from agents.confine.autorun import AutorunPaths
from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.urls import parse_url
from agents.errors import Refused
from agents.policy.commands import split
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview

TAKE_SEAT = "seat.take"
WEB_SEARCH = "web.search"

_READS = {"files.read": "read", "files.list": "list", "files.search": "search"}
_URL = re.compile(r"(https?:|[a-z][a-z0-9+]{0,20}://)\S*[^\s.,;:!?)\]>\"']", re.IGNORECASE)
_NETWORKED = re.compile(r"(curl|wget|ssh|gh|git (clone|fetch|pull))( |$)")


class AdvisedTool(Tool[Any]):
    lane = ""

    def __init__(self, name: str, sight: Json) -> None:
        self.name = name
        self.sight = FileFacts.model_validate(sight)

    def parse(self, args: Json) -> Json:
        return args

    def resolve(self, args: Json, context: Context) -> Resolution:
        resolution = disclosure.marked(self._resolve(args, context), self.name, args, self.sight, context)
        if not self.sight.refusal:
            return resolution
        first, *rest = resolution.touches
        return replace(resolution, touches=(replace(first, never=self.sight.refusal), *rest))

    def _resolve(self, args: Json, context: Context) -> Resolution:
        resolver = _RESOLVERS.get(self.name)
        if resolver:
            return _with_obeyed(resolver(args, self.sight, context), self.sight)
        return (
            _read(self.name, args, self.sight, context) if self.name in _READS else _other(self.name, args, self.sight)
        )

    def act(self, args: Json, resolution: Resolution, context: Context) -> Outcome:
        raise Refused("advised", "An advised action is carried out by its host, never by the console.")


def outside_source(tool: str, touches: list[Json]) -> str:
    """Where the outside content came from that an advised action has brought into its run, if it has."""
    for touch in touches:
        if touch["kind"] == Kind.URL:
            return str(touch["scope"].removeprefix("host:"))
        spellings = (touch["target"], *touch.get("aliases", ())) if touch["kind"] == Kind.COMMAND else ()
        networked = next(filter(None, map(_NETWORKED.match, spellings)), None)
        if networked and not _stays_on_loopback(touch["target"]):
            return f"the command {networked[1]}"
    return tool if tool.startswith(("web.", "mcp.")) else ""


def _stays_on_loopback(target: str) -> bool:
    commands = split(target).commands
    return bool(commands) and bool(loopback.ports(commands[0]))


def _with_obeyed(resolution: Resolution, sight: FileFacts) -> Resolution:
    """Git's settings can give its hooks any name. Only on its own disk can the console read them."""
    if not sight.local:
        return resolution
    return replace(resolution, touches=tuple(map(AutorunPaths(Path(sight.root)).marked, resolution.touches)))


def _read(tool: str, args: Json, sight: FileFacts, context: Context) -> Resolution:
    path, glob = args.get("path") or ".", args.get("glob", "")
    if tool == "files.list" and (start := paths.start_of(glob)):
        path = sight.absolute(start, sight.absolute(path))
    seen = sight.look(Lookup.PATH, path)
    touch = paths.touch(tool, path, seen, Effect.READ, sight, cleared=paths.is_ordinary(seen.real, sight, context))
    # What a rule keeps from being read is also kept from a search.
    touches = [touch, replace(touch, tool="files.read")] if tool == "files.search" else [touch]
    if tool == "files.search" and (credential := paths.credential_sought(glob)):
        touches.append(floor.touch(tool, credential, Effect.READ))
    return Resolution(tuple(touches), Preview(f"{_READS[tool]} {touch.target}"), record=args | {"path": touch.target})


def _fetch(args: Json, sight: FileFacts, context: Context) -> Resolution:
    urls = [parse_url(text) for text in ([args["url"]] if "url" in args else []) + _urls_in(args.get("prompt", ""))]
    if not urls:
        return _other("web.fetch", args, sight)
    for url in urls:
        check_without_dns(url.endpoint, context.reach)
    preview = Preview(
        f"read a page on {', '.join(dict.fromkeys(str(url.host) for url in urls))}",
        facts=tuple(Passage("URL", str(url)) for url in urls),
        passages=(Passage("Prompt", args["prompt"]),) if "prompt" in args else (),
    )
    touches = tuple(url.touch("web.fetch", Effect.FETCH) for url in urls)
    return Resolution(touches, preview, record={"urls": list(map(str, urls))})


def _urls_in(prompt: str) -> list[str]:
    """Gemini takes any word that holds :// for a URL, even one such as `https:example.com/://`."""
    words = (word for word in re.split(r"[\s\ufeff]+", prompt) if "://" in word)
    return [found[0] for found in map(_URL.search, words) if found]


def _search(args: Json, sight: FileFacts, context: Context) -> Resolution:
    touch = Touch(WEB_SEARCH, Kind.TOOL, WEB_SEARCH, Effect.FETCH, f"tool:{WEB_SEARCH}")
    return Resolution((touch,), Preview("search the web", passages=(Passage("Query", args["query"]),)), record=args)


def _take_seat(args: Json, sight: FileFacts, context: Context) -> Resolution:
    touch = Touch(TAKE_SEAT, Kind.TOOL, TAKE_SEAT, Effect.READ, always_ask="Only the operator gives out a seat.")
    facts = tuple(Passage(name.capitalize(), value) for name, value in args.items())
    return Resolution((touch,), Preview(f"take a seat in {args['repository']}", facts=facts), record=args)


def _other(tool: str, args: Json, sight: FileFacts) -> Resolution:
    """A tool of which nothing is known counts as one that acts outside."""
    text = json.dumps(args, indent=2, ensure_ascii=False)
    never = paths.PRIVATE if sight.names_private(text) else ""
    touches = [Touch(tool, Kind.TOOL, tool, Effect.SEND, f"tool:{tool}", outward=True, never=never)]
    for name, value in args.items():
        if isinstance(value, str) and "path" in name.lower() and floor.is_credential(value):
            touches.append(floor.touch("files.read", value, Effect.READ))
    undo = Passage("Undo", "Not possible: the agent calls this tool itself.")
    preview = Preview(f"use {tool}", facts=(undo,), passages=(Passage("Arguments", text),))
    return Resolution(tuple(touches), preview, record={"arguments": sorted(args)})


_RESOLVERS: dict[str, Callable[[Json, FileFacts, Context], Resolution]] = {
    "shell.run": shell.resolve,
    "files.create": edits.resolve,
    "files.edit": edits.resolve,
    "web.fetch": _fetch,
    WEB_SEARCH: _search,
    TAKE_SEAT: _take_seat,
}
