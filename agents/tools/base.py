"""The base classes and data types of tools.

A tool is an argument schema, a `resolve` function that changes nothing, and an `act` function. Only the gate calls a
tool, and its arguments and results are plain data.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict

from agents.confine.egress.gatekeeper import Gatekeeper
from agents.confine.reach import Reach
from agents.errors import Failed
from agents.policy.touches import Touch
from agents.tools.computer_access import Computer
from agents.tools.preview import Preview
from agents.tools.splice import Splice
from audit.events import EventName
from vault.redactor import Redactor

Json = dict[str, Any]

STOPPED = "The operator stopped the command, and its changes were discarded."


class Arguments(BaseModel):
    """A tool's argument schema. Field descriptions are what a model reads."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


@dataclass(frozen=True)
class Resolution:
    """What an action would do if it ran now."""

    touches: tuple[Touch, ...]
    preview: Preview
    # Stands for the state of the target. An approval is void once a fresh resolution gives another.
    state: str = ""
    # What the audit keeps of the request in place of its arguments: never a file's contents.
    record: Json = field(default_factory=dict)
    # Why it cannot be done, such as a missing file. Policy still judges the touches, and a denial hides this.
    failure: Failed | None = None
    # The lines that it replaces, if it is an edit to one file.
    splice: Splice | None = None


@dataclass(frozen=True)
class Outcome:
    result: Json
    # What the audit keeps of the result: paths, sizes, hashes, exit codes.
    record: Json = field(default_factory=dict)
    # Where the outside content in the result came from. It taints the run.
    source: str = ""
    # Set when the far side answered with an error of its own: the action fails, and keeps its result.
    error: str = ""
    # A runner holds the journal by which it can be undone.
    undoable: bool = False
    # It has only begun. The action stays `running`, and whoever now holds it records its end.
    continues: bool = False


class Secrets(Protocol):
    """The stored secrets, as far as one seat may use them."""

    def check(self, name: str, host: str, port: int) -> None:
        """Raise `Refused` unless the secret may be sent there."""

    def reveal(self, name: str, host: str, port: int) -> str:
        """The value, after the same check. The use is recorded."""

    def usable(self) -> Mapping[str, tuple[str, ...]]:
        """The hosts of each secret that the seat may send somewhere, by name."""

    def exists(self, name: str) -> bool:
        """Whether the name is taken, for this seat or another."""


@dataclass(frozen=True)
class Context:
    """All that a tool may know of one action."""

    seat: str
    workspace: Path
    data_folder: Path
    # Private places inside the data folder, for the seat and for this action. A tool creates them if it needs them.
    seat_folder: Path
    action_folder: Path
    reach: Reach
    redactor: Redactor
    secrets: Secrets
    # Whether a rule denies `files.read` of a workspace path. None when no rule could, so that a walk need not ask.
    hidden: Callable[[str], bool] | None
    # Whether the action may go on to something that it met on the way, such as a redirect's target.
    permits: Callable[[Touch], bool]
    # Set when the operator stops the action. Anything slow must watch it.
    cancelled: threading.Event
    # Takes redacted output as it appears.
    progress: Callable[[str], None]
    # As `hidden`, for the rules that ask.
    guarded: Callable[[str], bool] | None = None
    # True once `rehearse` has left its change set in the action's folder.
    rehearsed: bool = False
    # False when the action is only checked again. Nobody sees that preview, so a tool may leave out its diffs.
    previewed: bool = True
    # The monotonic time from which a look at the workspace counts as this action's own.
    begun: float = inf
    # The ids of the action and of its run.
    action: str = ""
    run: str = ""
    # The run's browser and desktop, which exist only on the console's own machine.
    computer: Computer | None = None
    # Makes the gatekeeper for a sandbox's proxy, given whether hosts may be asked for live. A runner has none.
    gatekeeper: Callable[[bool], Gatekeeper] | None = None


A = TypeVar("A", bound=BaseModel)


class Tool(ABC, Generic[A]):
    """`resolve` and `act` raise `Refused`, `Failed` or `Uncertain` to end the action in that way."""

    name: str
    description: str
    arguments: type[A]
    read_only = False
    # No call of it merely reads. A command or a request may do either, and so is neither this nor read-only.
    always_writes = False
    # It never replaces or removes anything.
    additive = False
    # It can reach beyond the workspace and the console.
    open_world = True
    # A call counts against a seat's daily number of actions.
    metered = True
    # Recorded, with the arguments, when a call is put to the operator.
    pending_event: EventName | None = None
    # Actions in one lane share its threads, so a slow tool names a lane of its own.
    lane = "quick"

    def schema(self) -> Json:
        return self.arguments.model_json_schema()

    def parse(self, args: Json) -> A:
        return self.arguments.model_validate(args)

    @abstractmethod
    def resolve(self, args: A, context: Context) -> Resolution:
        """Find the real target and the effect on it, changing nothing. Called on request, and again in the worker."""

    @abstractmethod
    def act(self, args: A, resolution: Resolution, context: Context) -> Outcome:
        """Do exactly what the resolution describes, or nothing."""


class RehearsingTool(Tool[A]):
    """A tool whose effect is known only by trying it.

    After `rehearse`, `resolve` also touches each path that the trial changed, and `act` applies those changes.
    """

    @abstractmethod
    def rehearse(self, args: A, resolution: Resolution, context: Context) -> Outcome:
        """Run over a throw-away view of the workspace, and leave the change set in the action's folder."""
