"""Other usual ways to write a command, such as `pip install` for `python3 -m pip install`.

They count only for deny and ask rules, whose writer names one way and means them all.
"""

import re
from collections.abc import Iterator, Sequence

_NUMBERED = re.compile(r"(python|pip)[\d.]*")
# The commands of a row begin differently and do the same.
_SAME = """
    docker compose = docker-compose, npm install = npm i = npm add, npm uninstall = npm remove = npm rm = npm un,
    pnpm install = pnpm i, pip = pip3 = uv pip, python = python3
"""
_ROWS = [[form.split() for form in row.split("=")] for row in _SAME.split(",")]
_FORMS = [(form, row) for row in _ROWS for form in row]
_PROGRAMS = {form[0] for form, _ in _FORMS}
_SQL_CLIENTS = frozenset({"duckdb", "mariadb", "mysql", "psql", "sqlite3"})
_SQL_KEYWORDS = re.compile(
    r"(?<![^\s;])(?:(?:alter|create|delete|drop|grant|insert|revoke|truncate|update)"
    r"(?:\s++(?:column|database|from|index|into|role|schema|table|user|view))?)(?=\s)",
    re.IGNORECASE,
)


def equivalents(program: str, arguments: Sequence[str], here_texts: Sequence[str] = ()) -> Iterator[str]:
    """`here_texts` are the command's heredocs and here-strings."""
    program = numbered[1] if (numbered := _NUMBERED.fullmatch(program)) else program
    words = [program, *arguments]
    for form, row in _FORMS if program in _PROGRAMS else ():
        if words[: len(form)] == form:
            yield from (" ".join([*other, *words[len(form) :]]) for other in row)
    if words[:2] == ["python", "-m"] and words[2:] and not words[2].startswith("python"):
        yield " ".join(words[2:])
        yield from equivalents(words[2], words[3:])
    elif words[:2] == ["git", "push"]:
        yield " ".join(word for given in words for word in _refspec_spelt_out(given))
    elif program in _SQL_CLIENTS:
        # Only keywords change, since a password in another letter case would not be masked where this is stored.
        text = " ".join([*words, *here_texts])
        yield _SQL_KEYWORDS.sub(lambda found: " ".join(found[0].upper().split()), text)
        yield _SQL_KEYWORDS.sub(lambda found: " ".join(found[0].lower().split()), text)


def _refspec_spelt_out(word: str) -> Iterator[str]:
    """The branch that a refspec such as `+HEAD:main` writes, after the option that its form stands for."""
    if word.startswith(("+", ":")):
        yield "--force" if word[0] == "+" else "--delete"
    is_other = word.startswith("-") or "://" in word or re.match(r"[\w.-]+@[\w.-]+:", word)
    yield word if is_other else word.removeprefix("+").rpartition(":")[2].removeprefix("refs/heads/")
