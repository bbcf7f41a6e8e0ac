"""Output and prompt helpers that the commands share.

Any string may come from an agent, so control and invisible characters are escaped before it is printed.
"""

import codecs
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import click

from console.cli.local_time import clock
from console.local.escape import one_line, visible

Item = dict[str, Any]
Decorator = Callable[[Callable[..., None]], Callable[..., None]]

# Well over the longest secret, so that what is cut here is refused as too long.
MAX_PIPED_BYTES = 512 * 1024
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{6}\+00:00")
_UNITS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option("--limit", "-n", default=30, type=click.IntRange(1), show_default=True, help="At most.")


def combine_options(*options: Decorator) -> Decorator:
    """Several options as one, for the commands that share them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def say(text: str, **style: Any) -> None:
    click.secho(visible(text), **style)


def hint(text: str) -> None:
    """A remark for the person, kept out of what a pipe reads."""
    say(text, err=True, dim=True)


def print_json(value: object) -> None:
    # Escaped to ASCII, which also keeps control and direction characters out of the terminal.
    click.echo(json.dumps(value, indent=2))


def table(items: Iterable[Item], columns: Mapping[str, Any], as_json: bool, empty: str) -> None:
    """`columns` maps each heading to a function that gives an item's cell."""
    listed = list(items)
    if as_json:
        return print_json(listed)
    if not listed:
        return hint(empty)
    rows = [[heading.upper() for heading in columns]]
    rows += [[one_line(str(cell(item) or "-")) for cell in columns.values()] for item in listed]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        click.secho(line.rstrip(), dim=row is rows[0])
    return None


def facts(item: Item, as_json: bool) -> None:
    if as_json:
        return print_json(item)
    rows = list(_rows(item))
    width = max(len(label) for label, _ in rows)
    for label, text in rows:
        click.echo(f"{click.style(label.ljust(width), dim=True)}  {text}")
    return None


def ago(moment: str) -> str:
    """In the words that the pages use."""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    for size, unit in _UNITS:
        if abs(seconds) >= size:
            span = f"{round(abs(seconds) / size)}{unit}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now" if seconds > -5 else "in under a minute"


def _rows(item: Item, parent: str = "") -> Iterator[tuple[str, str]]:
    for name, value in item.items():
        label = f"{parent}.{one_line(name)}" if parent else name.replace("_", " ")
        if isinstance(value, dict) and value:
            yield from _rows(value, label)
        elif isinstance(value, str) and not parent and _TIME.fullmatch(value):
            # A nested value may be an agent's argument, which is shown as it is.
            yield label, clock(value)
        elif isinstance(value, str) and "\n" in value:
            # The bar keeps the agent's lines from passing for ours.
            for number, line in enumerate(value.removesuffix("\n").split("\n")):
                yield "" if number else label, f"│ {visible(line)}"
        else:
            yield label, one_line(_words(value))


def _words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in (None, "", [], {}):
        return "-"
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def has_terminal() -> bool:
    """With none, nothing may prompt."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask_hidden(label: str, twice: bool = False) -> str:
    """What must stay off the screen and out of the history: typed unseen, or else all of standard input."""
    if has_terminal():
        return str(click.prompt(label, hide_input=True, confirmation_prompt=twice, err=True))
    if sys.stdin is None or sys.stdin.isatty():
        raise click.ClickException(f"{label}: there is no terminal to ask on. Pipe it in.")
    piped = sys.stdin.buffer.read(MAX_PIPED_BYTES)
    # PowerShell saves text as UTF-16.
    encoding = "utf-16" if piped.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    return piped.decode(encoding, "replace").removesuffix("\n").removesuffix("\r")


class JsonObject(click.ParamType[Item]):
    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Item:
        wanted = """a JSON object, such as '{"path": "README.md"}'"""
        try:
            parsed = json.loads(value)
        except ValueError as error:
            self.fail(f"not valid JSON ({error}). Give {wanted}.", param, ctx)
        if not isinstance(parsed, dict):
            self.fail(f"give {wanted}.", param, ctx)
        return parsed
