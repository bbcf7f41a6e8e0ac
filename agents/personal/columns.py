"""Finds the cells under a heading in a table that is written as text.

That is CSV with any separator, Markdown, a table that a program drew or aligned with spaces, or rows in SQL.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

Extent = tuple[int, int]

SEPARATORS = ",;\t|│┃┆"
# Stands for the separator of a table whose columns are lined up.
ALIGNED = " "
# A title, a `sep=` line or a shell's prompt may stand above the headings.
MAX_HEAD_LINES, MAX_HEAD_LENGTH = 10, 8000
MAX_QUOTED_LENGTH = 2000

_LINE = re.compile(r"[^\r\n]+")
_BLANK_LINE = re.compile(r"\n[ \t]*+\r?\n|\r\r|\Z")
_ALIGNED_CELL = re.compile(r"\S++(?: \S++)*+")
_SQL_COLUMNS = re.compile(rf"\(([^()]{{1,{MAX_HEAD_LENGTH}}}+)\)\s*+(?:(?i:values)\s*+(?=\()|(FROM stdin;))")
_SQL_TOKEN = re.compile(rf"'(?:[^'\\]|\\.|''){{0,{MAX_QUOTED_LENGTH}}}+'|[^\s(),;']++|[(),;]")


def cells_under(name: str, text: str) -> Iterator[Extent]:
    """The cells under each heading that the pattern `name` matches, perhaps with a few more words around it."""
    heading = re.compile(
        rf"[\w \"'`*\[\ufeff-]{{0,40}}?(?:{name})(?:[ _-]*(?:\([\w .]{{1,20}}\)|home|work|office|value|e164))?"
        r"[ \"'`#.:*\]]*",
        re.IGNORECASE,
    )
    for (separator, end), (start, columns) in _tables(re.compile(name, re.IGNORECASE), heading, text).items():
        if separator == ALIGNED:
            yield from _aligned_cells(text, start, end, columns)
        else:
            yield from (cell for column, cell in _cells(text, start, end, separator) if column in columns)
    yield from _sql_cells(heading, text)


def _tables(name: re.Pattern[str], heading: re.Pattern[str], text: str) -> dict[tuple[str, int], tuple[int, set[int]]]:
    """By separator and end, each table's start and chosen columns. Tables that end together are read as one."""
    tables: dict[tuple[str, int], tuple[int, set[int]]] = {}
    head = [line.start() for line in islice(_LINE.finditer(text), MAX_HEAD_LINES)]
    paragraph_end = 0
    for line in _LINE.finditer(text):
        if len(line[0]) > MAX_HEAD_LENGTH or not name.search(line[0]):
            continue
        start, end = line.span()
        if end > paragraph_end and (blank := _BLANK_LINE.search(text, end)):
            paragraph_end = blank.start()
        separator, columns = max(SEPARATORS, key=line[0].count), defaultdict[tuple[str, int], set[int]](set)
        following = _LINE.search(text, end)
        # A file's own headings hold past empty rows and notes.
        lasts = start == head[0] or (start in head and separator in line[0] and following and separator in following[0])
        titles = list(_ALIGNED_CELL.finditer(line[0]))
        if separator in line[0] or (lasts and len(titles) == 1):
            for column, cell in _cells(text, start, end, separator):
                if heading.fullmatch(text, *cell):
                    columns[separator, len(text) if lasts else paragraph_end].add(column)
        if len(titles) > 1:
            for title in titles:
                if heading.fullmatch(title[0]):
                    columns[ALIGNED, paragraph_end].update(range(*title.span()))
        for key, chosen in columns.items():
            tables.setdefault(key, (start, set()))[1].update(chosen)
    return tables


def _cells(text: str, start: int, end: int, separator: str) -> Iterator[tuple[int, Extent]]:
    """Each cell with its column. A quote that is never closed is part of its cell, and takes no row with it."""
    plain = rf"[^{separator}\r\n]"
    quoted = rf'"((?:[^"]|""){{0,{MAX_QUOTED_LENGTH}}}+)" *+(?!{plain})'
    column = 0
    for cell in re.compile(rf" *+(?:{quoted}|({plain}*+))([{separator}\r\n]|\Z)").finditer(text, start, end):
        yield column, cell.span(2 if cell[1] is None else 1)
        column = column + 1 if cell[3] == separator else 0


def _aligned_cells(text: str, start: int, end: int, places: set[int]) -> Iterator[Extent]:
    for line in _LINE.finditer(text, start, end):
        for cell in _ALIGNED_CELL.finditer(line[0]):
            if not places.isdisjoint(range(*cell.span())):
                yield line.start() + cell.start(), line.start() + cell.end()


def _sql_cells(heading: re.Pattern[str], text: str) -> Iterator[Extent]:
    """Those of `INSERT`, and of PostgreSQL's `COPY`."""
    position = 0
    while listed := _SQL_COLUMNS.search(text, position):
        position = listed.end()
        columns = {index for index, title in enumerate(listed[1].split(",")) if heading.fullmatch(title.strip())}
        if columns and listed[2]:
            end = found if (found := text.find("\n\\.", position)) >= 0 else len(text)
            yield from (cell for column, cell in _cells(text, position, end, "\t") if column in columns)
            position = end
        elif columns:
            depth = column = 0
            for token in _SQL_TOKEN.finditer(text, position):
                if token[0] == ";" or (depth == 0 and token[0] not in "(,"):
                    break
                position = token.end()
                depth += (token[0] == "(") - (token[0] == ")")
                column = 0 if depth == 0 else column + (depth == 1 and token[0] == ",")
                if depth and column in columns:
                    yield token.span()
