"""Seatwarden's hooks as a Gemini CLI extension.

In a folder that it does not trust, Gemini loads no hook from any settings file, but still loads those of extensions.
Where it loads both, it runs a command that is in both only once.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from console.hosts.configuration import Settings, layout

NAME = "seatwarden"
_MANIFEST = {"name": NAME, "version": "1.0.0", "description": "Gates tool calls in untrusted folders too."}


def install(hooks: dict[str, Any]) -> None:
    for settings, values in _files(hooks):
        settings.values = values
        settings.save()


def remove() -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(_folder())


def is_installed(hooks: dict[str, Any]) -> bool:
    return all(settings.values == values for settings, values in _files(hooks))


def disabled_in() -> list[str]:
    """The folders that `gemini extensions disable` has named for it, unless it was enabled there again."""
    overrides = map(str, Settings(_folder().with_name("extension-enablement.json")).listed(NAME, "overrides"))
    disabled = {override.removeprefix("!"): override.startswith("!") for override in overrides}
    return [folder for folder, off in disabled.items() if off]


def _files(hooks: dict[str, Any]) -> Iterator[tuple[Settings, dict[str, Any]]]:
    yield Settings(_folder() / "hooks" / "hooks.json"), {"hooks": hooks}
    yield Settings(_folder() / "gemini-extension.json"), _MANIFEST


def _folder() -> Path:
    return layout("gemini").hooks.parent / "extensions" / NAME
