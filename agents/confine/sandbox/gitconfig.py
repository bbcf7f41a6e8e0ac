"""Finds, reads and writes git's configuration files. No program is run to do so."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

MAX_FILE_BYTES = 1 << 20

_BLANK = re.compile(r"(?:[ \t\r\n]+|[#;][^\n]*)*+")
_SECTION = re.compile(r'\[([A-Za-z0-9.-]+)(?:[ \t\r]+"((?:[^"\\\n]|\\[^\n])*+)")?\]')
_ESCAPE = r'\\(?:[\n"\\bnt]|\Z)'
_VARIABLE = re.compile(
    r"([A-Za-z][A-Za-z0-9-]*+)[ \t]*+"
    rf'(?:=((?:[^"\\#;\n]|{_ESCAPE}|"(?:[^"\\\n]|{_ESCAPE})*+")*+)(?:[#;][^\n]*)?)?(?=\n|\Z)'
)
_PIECE = re.compile(r"\\.?|.", re.DOTALL)
_UNESCAPED = {"\\\n": "", "\\": "", '\\"': '"', "\\\\": "\\", "\\b": "\b", "\\n": "\n", "\\t": "\t", '"': ""}
_ESCAPED = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


class Setting(NamedTuple):
    # As git lists it: `section.name` or `section.Subsection.name`, in lower case but for the subsection.
    key: str
    # None for a name with no `=`, which means true.
    value: str | None


def system_files(toolchains: Iterable[str] = ()) -> list[Path]:
    """The machine's configuration, and that of the first toolchain that has a git of its own."""
    if is_true(os.environ.get("GIT_CONFIG_NOSYSTEM", "")):
        return []
    if named := os.environ.get("GIT_CONFIG_SYSTEM"):
        return [Path(named).absolute()]
    return [Path("/etc/gitconfig"), *toolchain_files(toolchains)[:1]]


def toolchain_files(toolchains: Iterable[str]) -> list[Path]:
    """Where each toolchain's git looks for the machine's configuration."""
    prefixes = (folder.parent if folder.name == "bin" else folder for folder in map(Path, toolchains))
    return [prefix / "etc/gitconfig" for prefix in prefixes if os.path.exists(prefix / "bin/git")]


def global_files() -> list[Path]:
    if (named := os.environ.get("GIT_CONFIG_GLOBAL")) is not None:
        return [Path(named).absolute()] if named else []
    return [xdg_folder() / "config", Path.home() / ".gitconfig"]


def xdg_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "git"


def read(file: Path) -> tuple[Setting, ...]:
    """A missing file has no settings, as for git. One that git would stop at raises `OSError` or `ValueError`."""
    if not file.is_file():
        return ()
    with file.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES:,} bytes")
    return parse(os.fsdecode(content))


@lru_cache(maxsize=64)
def parse(text: str) -> tuple[Setting, ...]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    settings, section, position = [], "", 0
    while (blank := _BLANK.match(text, position)) and (position := blank.end()) < len(text):
        if found := _SECTION.match(text, position):
            subsection = "" if found[2] is None else "." + re.sub(r"\\(.)", r"\1", found[2])
            section = f"{found[1].lower()}{subsection}."
        elif (found := _VARIABLE.match(text, position)) and "\0" not in found[0]:
            settings.append(Setting(section + found[1].lower(), None if found[2] is None else _unquoted(found[2])))
        else:
            line = text.count("\n", 0, position) + 1
            raise ValueError(f"line {line} is not valid")
        position = found.end()
    return tuple(settings)


def render(settings: Iterable[Setting]) -> str:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        lines.append(f'[{section} "{subsection.translate(_ESCAPED)}"]' if dot else f"[{section}]")
        lines.append(name if value is None else f'{name} = "{value.translate(_ESCAPED)}"')
    return "".join(f"{line}\n" for line in lines)


def as_variables(settings: Sequence[Setting], environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that add these settings to those which the environment already gives to git."""
    count = environment.get("GIT_CONFIG_COUNT", "")
    first, variables = int(count) if count.isdecimal() else 0, {}
    for number, (key, value) in enumerate(settings, first):
        variables[f"GIT_CONFIG_KEY_{number}"] = key
        variables[f"GIT_CONFIG_VALUE_{number}"] = "true" if value is None else value
    return variables | {"GIT_CONFIG_COUNT": str(first + len(settings))}


def is_true(value: str | None) -> bool:
    return value is None or value.lower() not in ("", "0", "false", "no", "off")


def _unquoted(written: str) -> str:
    """Outside quotes, white space counts only between other things."""
    value, spaces, quoted = "", "", False
    for piece in _PIECE.findall(written):
        if piece in " \t\r" and not quoted:
            spaces += piece if value else ""
        else:
            quoted ^= piece == '"'
            value, spaces = value + spaces + _UNESCAPED.get(piece, piece), ""
    return value
