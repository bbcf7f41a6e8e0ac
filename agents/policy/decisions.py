"""The input and output types of a policy decision: the request, the presets, the verdict and the reasons to ask."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from agents.policy.touches import PROJECT, WORKSPACE, Touch

# With one of these, a server may take a GET for a DELETE.
METHOD_OVERRIDES = ("x-http-method", "x-http-method-override", "x-method-override")


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Preset(StrEnum):
    READ_ONLY = "read-only"
    ASK = "ask"
    AUTONOMOUS = "autonomous"
    DRAFT = "draft"


@dataclass(frozen=True, order=True)
class Ask:
    """One reason to ask the operator. A grant is an `Ask` that they have answered for the rest of a run."""

    source: str  # "rule:NAME", "preset", "taint" or "floor"
    scope: str  # the touch's; empty where no grant may cover it


def with_implied(granted: Iterable[Ask]) -> frozenset[Ask]:
    """The project's tools change the workspace anyway, and a grant to write in a folder lets the agent read there."""
    asks = set(granted)
    for scope in [ask.scope for ask in asks if ask.source == "preset"]:
        if scope == PROJECT:
            asks.add(Ask("preset", WORKSPACE))
        elif scope.startswith("write:"):
            asks.add(Ask("preset", f"read:{scope.removeprefix('write:')}"))
    return frozenset(asks)


@dataclass(frozen=True)
class Request:
    seat: str
    preset: Preset
    tool: str
    args: Mapping[str, Any]
    touches: tuple[Touch, ...]
    run: str = ""
    taint: str = ""  # where the run's outside content came from
    grants: frozenset[Ask] = frozenset()
    advised: bool = False
    # The other seats whose runs delegated to this one, with their presets. Each must allow the request too.
    superiors: tuple[tuple[str, Preset], ...] = ()
    # The run may change and send nothing, whatever a rule allows its seat.
    read_only: bool = False
    # The workspace's absolute path, if it is on this machine.
    workspace: str = ""
    # The seat's private hosts, if they are known. Any other loopback port is the draft's, for a draft's browser.
    private_hosts: tuple[str, ...] | None = None

    @property
    def method(self) -> str | None:
        """The HTTP method of a `web.request`. None if a header lets the server take it for another."""
        if any(name.lower() in METHOD_OVERRIDES for name in self.args.get("headers") or ()):
            return None
        return str(self.args.get("method", "")).upper()


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    rule: str  # a rule's name, or "floor", "taint", "grant" or "preset:NAME"
    reason: str  # a sentence from which an agent can correct itself
    asks: frozenset[Ask] = frozenset()  # all that no grant covers
