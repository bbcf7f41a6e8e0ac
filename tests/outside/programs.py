"""Where `make outside` puts the pinned programs that tests drive: inside the virtual environment."""

import sys
from pathlib import Path

INSTALLED = Path(sys.prefix, "outside")


def node_program(name):
    """A command from a package in package.json, such as `codex`."""
    return _present(INSTALLED / "node" / "node_modules" / ".bin" / name)


def python_with(requirements):
    """The interpreter of the environment made from `REQUIREMENTS.txt` in this folder."""
    return _present(INSTALLED / requirements / "bin" / "python")


def _present(path):
    assert path.exists(), f"{path} is missing. Run `make outside`."
    return str(path)
