"""Defines `Touch`, the unit that policy judges: one path, command, URL or outside tool that an action involves."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

# The scope of every ordinary change to the workspace. Others are "host:HOST[:PORT]", "tool:NAME" and "prefix:WORDS".
WORKSPACE = "workspace"
# The scope that a host's commands share if they are the project's own tools or local git.
PROJECT = "project"
PROJECT_MEANS = (
    "edits in the workspace, the project's own tools and scripts, local git and requests to this machine (so any "
    "code, run as you; commands that plainly install, push, reach another machine or delete still ask)"
)


class Kind(StrEnum):
    PATH = "path"  # relative to the workspace with forward slashes ("." for its root), or absolute if outside it
    COMMAND = "command"
    URL = "url"
    TOOL = "tool"  # a tool with no finer target


class Effect(StrEnum):
    READ = "read"  # reads the workspace, or a trusted connector
    COMMAND = "command"  # runs offline in the sandbox
    CHANGE = "change"  # changes the workspace
    FETCH = "fetch"  # reads from outside
    SEND = "send"  # acts outside


@dataclass(frozen=True, slots=True)
class Touch:
    # The tool that it is judged as. A path deleted by a command is judged as `files.delete`.
    tool: str
    kind: Kind
    target: str
    effect: Effect
    # The class of effect that a grant would cover. With none, it gets no grant and no saved rule.
    scope: str = ""
    # Other spellings of the target. A deny or ask rule matches any of them; an allow rule only the target.
    aliases: tuple[str, ...] = ()
    # What it will really do cannot be known, so it matches no allow rule.
    opaque: bool = False
    # It could carry data out or act outside, so in a tainted run an allow becomes an ask.
    outward: bool = False
    # The floor's reasons, where it applies. No rule or grant overrides either.
    never: str = ""
    always_ask: str = ""
    # A wider scope, which a grant gets in place of `scope` unless a rule singled this touch out.
    shared_scope: str = ""
    # What matters in it has a card of its own, so a preset does not ask. Rules hold, and so does a preset that denies.
    routine: bool = False

    @property
    def grant_scope(self) -> str:
        return self.scope and (self.shared_scope or self.scope)

    def to_json(self) -> dict[str, Any]:
        """A command can have many thousands, so each leaves out those of the later fields that are empty."""
        stored = {
            "tool": self.tool,
            "kind": self.kind,
            "target": self.target,
            "effect": self.effect,
            "scope": self.scope,
        }
        for name in _OPTIONAL:
            if value := getattr(self, name):
                stored[name] = value
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Touch":
        kind, effect, aliases = Kind(stored["kind"]), Effect(stored["effect"]), tuple(stored.get("aliases", ()))
        typed: dict[str, Any] = {"kind": kind, "effect": effect, "aliases": aliases}
        return cls(**stored | typed)


_OPTIONAL = tuple(field.name for field in fields(Touch) if not field.default and field.name != "scope")
