"""The interface between the egress proxy and the handlers that say what an intercepted request is.

Handlers are asked in order, before anything is sent or looked up. The first that returns a claim decides.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, final

from agents.confine.egress.messages import Answer, Headers, Request
from agents.confine.reach import Reach
from agents.errors import Problem, Refused, Uncertain
from agents.states import PROXY_LANE
from agents.tools.base import A, Context, Json, Outcome, Resolution, Tool
from vault.redactor import Redactor


class ProxiedTool(Tool[A]):
    """An action that the proxy raises and carries out itself. No seat can call it, and no worker claims it.

    Its arguments must hold all that `resolve` needs, because a card can outlive the request that made it. A later
    request with the same arguments joins that card, so they must also pin what is sent, as by the body's hash.
    """

    lane = PROXY_LANE

    @abstractmethod
    def resolve(self, args: A, context: Context) -> Resolution: ...

    @final
    def act(self, args: A, resolution: Resolution, context: Context) -> Outcome:
        raise Uncertain("not_for_workers", f"Only the egress proxy carries out {self.name}.")


class Watcher:
    """Sees a reply as it streams, with secrets masked. Each part comes here before it goes to the client."""

    status = 0

    def begin(self) -> None:
        """The request is about to be sent."""

    def head(self, status: int, headers: Headers) -> None:
        self.status = status

    def data(self, chunk: bytes) -> None:
        """A piece of the body, which is not compressed if the claim asked for `plain_reply`."""

    def end(self, complete: bool) -> Outcome:
        """Called once if `head` was. It gives an action its outcome, or raises `Uncertain`; a read's is ignored."""
        return Outcome({"status": self.status}, record={"status": self.status, "complete": complete})

    def close(self, problem: Problem | None) -> None:
        """Always called last, with what kept the request from being sent or answered, if anything did."""


@dataclass(frozen=True)
class Claim:
    # The `ProxiedTool` that the request is a call of. With none it is a read, which makes no action of its own.
    tool: str = ""
    args: Json = field(default_factory=dict)
    watcher: Watcher = field(default_factory=Watcher)
    plain_reply: bool = False
    # Whether the host must be open for reading, by `net.connect`. The network floor holds either way.
    needs_connect: bool = True
    # What to send in place of the request, to the same host.
    request: Request | None = None
    # Words a refusal in the client's own protocol.
    refusal: Callable[[Problem], Answer] | None = None


class Answered(Refused):
    """A handler's own refusal, with its wording in the client's protocol."""

    def __init__(self, problem: Problem, answer: Answer) -> None:
        super().__init__(problem.code, problem.message)
        self.answer = answer


class Origin(Protocol):
    """Where a request comes from."""

    @property
    def seat(self) -> str: ...

    @property
    def run(self) -> str: ...

    @property
    def workspace(self) -> Path: ...

    @property
    def data_folder(self) -> Path: ...

    @property
    def reach(self) -> Reach: ...

    @property
    def redactor(self) -> Redactor:
        """It knows the vault's values and those in the workspace's credential files."""

    @property
    def memory(self) -> dict[str, Any]:
        """Kept between the requests of one sandbox and run. Each handler uses keys of its own."""

    def shown(self, headers: Headers) -> Headers:
        """The headers as a card may show them, with `{{secret:NAME}}` for each placeholder that will be swapped."""

    def connect(self) -> None:
        """Wait until the request's host is open for reading, or raise `Refused`. Call it before any costly work."""

    def read(self, request: Request, receive: Callable[[bytes], None]) -> int:
        """Send a read of the handler's own to the same host, with placeholders swapped, and return its status."""


# It may raise `Refused`, which refuses the request with no card and no action.
Handler = Callable[[Request, Origin], Claim | None]
