"""Builds what every sandbox of a seat shows beside its workspace: toolchains, variables and generated files."""

from pathlib import Path

from agents.confine.reach import Reach
from agents.confine.sandbox import toolchains
from agents.confine.sandbox.environment import environment, generated_files
from agents.confine.sandbox.public_settings import public_settings
from agents.confine.sandbox.view import Overlay, View
from agents.errors import Invalid


def seat_view(
    stage: Path, overlays: tuple[Overlay, ...], reach: Reach, data_folder: Path, home: Path | None, line: str = ""
) -> View:
    """With no home to keep, the view is that of a networked command. `line` is the command, if there is only one."""
    folders = tuple(folder for folder in reach.toolchains if _is_still_safe(folder, data_folder))
    return View(
        stage,
        overlays,
        {**environment(line, folders, offline=home is not None), **reach.variables},
        generated_files(),
        folders,
        private=(data_folder, Path.home()),
        home=home,
        public_settings=public_settings(data_folder),
    )


def _is_still_safe(toolchain: str, data_folder: Path) -> bool:
    try:
        toolchains.validate_folder(toolchain, [data_folder])
    except Invalid:
        return False
    return True
