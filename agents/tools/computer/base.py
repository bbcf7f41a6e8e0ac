"""The base class and argument types of the browser and desktop tools."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from agents.errors import Refused
from agents.tools.base import A, Arguments, Context, Tool
from agents.tools.computer_access import LANE, Computer

MAX_TEXT_LENGTH = 10_000

# No shortcut copies or pastes, so a typed secret cannot be carried to another field.
Key = Literal[
    "Enter", "Tab", "Shift+Tab", "Escape", "Space", "Backspace", "Delete", "Home", "End", "PageUp", "PageDown",
    "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight",
]  # fmt: skip
_NAMED_KEYS = "|".join(key for key in get_args(Key) if "+" not in key)
Shortcut = Annotated[
    str, Field(pattern=rf"^((Control|Shift|Alt|Meta)\+){{0,4}}({_NAMED_KEYS}|F[1-9]|F1[0-2]|[A-Za-z0-9])$")
]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=r"^[^\x00]*$")]


class NoArguments(Arguments):
    pass


class ComputerTool(Tool[A]):
    lane = LANE


def computer_of(context: Context) -> Computer:
    if context.computer is None:
        raise Refused("no_computer", "A browser or desktop runs only on the console's own machine.")
    return context.computer
