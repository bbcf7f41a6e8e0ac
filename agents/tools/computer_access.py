"""The interfaces through which tools use a run's computer, and the types that its browser and desktop share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from agents.errors import Failed
from agents.policy.decisions import Verdict
from agents.policy.touches import Touch

if TYPE_CHECKING:
    from agents.tools.browser.browser import Browser
    from agents.tools.browser.interactions import Target
    from agents.tools.screen.desktop import Desktop

WIDTH, HEIGHT = 1280, 800
JPEG_QUALITY = 70
LANE = "computer"

# Policy at one moment, with the hosts approved in the run. It makes no query, so any thread may ask it.
Judge = Callable[[Touch], Verdict]


class ComputerLost(Failed):
    """The browser or desktop hung, crashed or was stopped in the middle of a call, and is now closed."""


@dataclass(frozen=True, repr=False)
class Gesture:
    """One use of the mouse or keyboard. It has no `repr`, so that no log can hold what was typed."""

    kind: Literal["click", "scroll", "type", "press"]
    x: int = 0
    y: int = 0
    pixels: int = 0  # how far to scroll down
    text: str = ""  # what to type, or the key to press


@dataclass(frozen=True)
class PageDialog:
    """A dialog that waits for the operator. Its words are the page's."""

    id: str
    kind: str  # alert, confirm, prompt or beforeunload
    message: str
    default: str  # the text that a prompt proposes


class Surface(Protocol):
    """What live view and handover need of a browser or a desktop."""

    @property
    def alive(self) -> bool: ...

    def frame(self) -> bytes:
        """The screen as a JPEG."""

    def operate(self, gesture: Gesture) -> None: ...

    def close(self) -> None:
        """End all of its processes. It may be called twice."""


class Computer(Protocol):
    # The element that `resolve` judged, held so that `act` uses that very one.
    target: "Target | None"

    @property
    def in_worker(self) -> bool:
        """Whether the action is about to act, and not merely being requested."""

    @property
    def approved(self) -> bool:
        """Whether the operator has answered for the action, and so for the page as its card showed it."""

    def turn(self, *, start: bool = False) -> AbstractContextManager[None]:
        """Exclusive use of the computer, which `start` makes if the run has none."""

    def require_control(self) -> None:
        """Raise `Refused` while the operator has taken over. Whatever uses the computer does so too."""

    def end_takeover(self) -> None:
        """Give the agent the screen again, unless the operator took it after they answered this action."""

    def require_screen(self) -> None:
        """Raise `Failed` unless a browser or a desktop is open."""

    def browser(self, *, start: bool = False) -> "Browser": ...

    def desktop(self, *, start: bool = False) -> "Desktop": ...

    def apps(self) -> list[str]:
        """The programs that the seat may open on its desktop."""

    def adopt_approval(self) -> None:
        """Count the host that the operator approved in this action as approved for the run's browser."""

    def taint(self, source: str) -> None:
        """Mark the run as having taken in outside content, whatever becomes of the action."""
