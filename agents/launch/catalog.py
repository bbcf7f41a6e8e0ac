"""Finds the entry of a program: the operator's own in the data folder, or else one that comes with Seatwarden."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from pydantic import ValidationError

from agents.errors import Invalid
from agents.launch.entry import Entry
from agents.launch.settings_files import decoded

BUILT_IN = Path(__file__).with_name("entries")
OWN = "programs"
MAX_NAME_LENGTH = 24


def name_of(program: str) -> str:
    """The last part of a program's path, made fit for the name of a file or a seat."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", program.rpartition("/")[2])[:MAX_NAME_LENGTH].strip("-._") or "program"


def find(name: str) -> Entry | None:
    for folder in _folders():
        if (file := folder / f"{name_of(name)}.toml").is_file():
            return _parsed(file, file.read_bytes())
    return None


def names() -> list[str]:
    return sorted({file.stem for folder in _folders() for file in folder.glob("*.toml")})


def _folders() -> tuple[Path, Path]:
    return Path(settings.HOME, OWN), BUILT_IN


@lru_cache(maxsize=64)
def _parsed(file: Path, content: bytes) -> Entry:
    try:
        return Entry.model_validate(tomllib.loads(decoded(content)))
    except ValidationError as error:
        fault = Invalid.describe(error.errors())
    except ValueError as error:
        fault = f"{error}."
    raise Invalid("bad_entry", f"{file} is not a valid entry. {fault} Correct it, or remove the file.")
