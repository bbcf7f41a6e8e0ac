"""A policy's TOML as one table for each rule. Every complaint about a table names its line."""

import difflib
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from agents.errors import Invalid
from agents.policy import toml_errors

_RULE_HEADER = re.compile(r"""\s*\[\[\s*["']?rule["']?\s*\]\]""")


def _fault(line: int, message: str) -> Invalid:
    return Invalid("bad_policy", f"line {line}: {message}")


def _load(toml: str) -> dict[str, Any]:
    try:
        return tomllib.loads(toml)
    except RecursionError:
        raise _fault(1, "Lists or tables are nested too deeply. A rule needs only flat lists.") from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        noticed = int(line[1]) if line else None
        number, cause = toml_errors.origin(toml, noticed, cause)
        raise _fault(number, f"This is not valid TOML. {cause}.") from None


@dataclass(frozen=True)
class Table:
    """A TOML table with the lines that it spans, since the parser keeps no positions."""

    values: dict[str, Any]
    lines: list[str]
    span: range

    def fault(self, key: str, message: str, item: str = "") -> Invalid:
        """At the key's line or, in a list of several lines, at the item's."""
        start = re.compile(rf"""[\s\["']*{re.escape(key)}["']?\s*[=.\]]""")
        first = next((at for at in self.span if start.match(self.lines[at])), self.span.start)
        quoted = re.compile(rf"""["']{re.escape(item)}["']""")
        later = (at for at in range(first, self.span.stop) if item and quoted.search(self.lines[at]))
        return _fault(1 + next(later, first), message)

    def check_keys(self, known: Collection[str], advice: str) -> None:
        for key in self.values:
            if key not in known:
                close = difflib.get_close_matches(key.lower(), known, n=1)
                raise self.fault(
                    key, f'"{key}" is not a known key. ' + (f'Did you mean "{close[0]}"?' if close else advice)
                )

    def text(self, key: str) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str) or (key in self.values and not value.strip()):
            raise self.fault(key, f"{key} must be text in quotes, and not empty.")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item.strip() for item in items):
            raise self.fault(key, f'{key} must be a list of text, such as ["a", "b"], with no empty item.')
        return tuple(items)

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if not isinstance(value, bool):
            raise self.fault(key, f"{key} must be true or false, without quotes.")
        return value


def rule_tables(toml: str) -> list[Table]:
    toml = toml.removeprefix("\ufeff")
    lines = toml.split("\n")
    document = Table(_load(toml), lines, range(len(lines)))
    document.check_keys(["rule"], "Begin each rule with [[rule]].")
    tables = document.values.get("rule", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise document.fault("rule", "Begin each rule with [[rule]], in double brackets.")
    starts = [at for at, line in enumerate(document.lines) if _RULE_HEADER.match(line)]
    spans = list(map(range, starts, [*starts[1:], len(document.lines)]))
    # Rules written as an inline array have no headers.
    spans += [document.span] * (len(tables) - len(spans))
    return [Table(table, document.lines, span) for table, span in zip(tables, spans, strict=False)]
