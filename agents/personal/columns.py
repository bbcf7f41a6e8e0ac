"""Finds the cells under a heading in a table that is written as text: CSV with any separator, or Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

SEPARATORS = ",;\t|"
# A title, a `sep=` line or a shell's prompt may stand above the headings.
MAX_HEAD_LINES, MAX_HEAD_LENGTH = 10, 4000
MAX_QUOTED_LENGTH = 2000


def cells_under(heading: re.Pattern[str], text: str) -> Iterator[int]:
    """Where each of those cells begins."""
    headed: dict[str, set[int]] = defaultdict(set)
    for index, (line, following) in enumerate(pairwise(text[:MAX_HEAD_LENGTH].splitlines()[: MAX_HEAD_LINES + 1])):
        separator = max(SEPARATORS, key=line.count)
        if index == 0 or (separator in line and separator in following):
            for column, start, end in _cells(line, separator):
                if heading.fullmatch(line, start, end):
                    headed[separator].add(column)
    for separator, columns in headed.items():
        yield from (start for column, start, _ in _cells(text, separator) if column in columns)


def _cells(text: str, separator: str) -> Iterator[tuple[int, int, int]]:
    """Each cell's column, start and end. A quote that is never closed is part of its cell, and takes no row with it."""
    plain = rf"[^{separator}\r\n]"
    quoted = rf'"((?:[^"]|""){{0,{MAX_QUOTED_LENGTH}}}+)" *+(?!{plain})'
    column = 0
    for cell in re.finditer(rf" *+(?:{quoted}|({plain}*+))([{separator}\r\n]|\Z)", text):
        yield column, *cell.span(2 if cell[1] is None else 1)
        column = column + 1 if cell[3] == separator else 0
