"""Shows how far long work has got, on one line of the terminal that is cleared afterwards. A pipe gets nothing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from agents.errors import Problem
from console.cli.output import Item
from console.local.api_client import call
from console.local.escape import one_line

if TYPE_CHECKING:
    from agents.progress import Task

CLEAR_LINE = "\r\x1b[K"


@contextmanager
def showing(title: str, describe: Callable[["Task"], str] = lambda task: task.text) -> Iterator[None]:
    """For work in this process."""
    if not sys.stderr.isatty():
        yield
        return
    # Imported here, since they would slow the start of commands that show nothing.
    import shutil

    from agents import progress

    task = progress.Task(title)

    def draw() -> None:
        line = one_line(describe(task)) if task in progress.shown() else ""
        # A line that wrapped could not be cleared.
        click.echo(CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], err=True, nl=False)

    with progress.running(task, draw):
        yield


@contextmanager
def following(title: str, is_awaited: Callable[[Item], bool]) -> Iterator[None]:
    """For work that the console does meanwhile. The title stands in until the console names a step."""

    def describe(own: "Task") -> str:
        with suppress(Problem):
            for task in filter(is_awaited, call("GET", "/progress")["items"]):
                return str(task["text"])
        return own.text

    with showing(title, describe):
        yield
