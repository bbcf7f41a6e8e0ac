"""Builds what every sandbox of a seat shows beside its workspace: toolchains, caches, variables and generated files."""

from pathlib import Path

from agents.confine.reach import Reach
from agents.confine.sandbox import toolchains
from agents.confine.sandbox.caches import link_caches, with_caches
from agents.confine.sandbox.environment import environment, generated_files
from agents.confine.sandbox.public_settings import public_settings
from agents.confine.sandbox.view import Overlay, View
from agents.errors import Invalid


def seat_view(
    stage: Path,
    overlays: tuple[Overlay, ...],
    reach: Reach,
    data_folder: Path,
    home: Path | None,
    line: str = "",
    *,
    offline: bool = True,
) -> View:
    """`line` is the command, if there is only one. What is written to the caches lies in the stage."""
    folders = tuple(folder for folder in reach.toolchains if _is_still_safe(folder, data_folder))
    view = View(
        stage,
        overlays,
        {**environment(line, folders, offline=offline), **reach.variables},
        generated_files(),
        folders,
        private=(data_folder, Path.home()),
        home=home,
        public_settings=public_settings(data_folder),
    )
    view = with_caches(view, line)
    if home:
        link_caches(home, view)
    return view


def _is_still_safe(toolchain: str, data_folder: Path) -> bool:
    try:
        toolchains.validate_folder(toolchain, [data_folder])
    except Invalid:
        return False
    return True
