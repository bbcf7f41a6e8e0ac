"""The doctor's checks of the sandbox and ripgrep. Without one, a tool is unavailable or slower."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.confine.sandbox.availability import SandboxProblem, obstacle
from agents.tools.files import ripgrep
from console.doctor.findings import Finding, Level
from console.doctor.folder import nearest_existing
from console.local import data_folder


def check() -> Iterator[Finding]:
    # The trial must be on the data folder's disk, and must not create that folder.
    with TemporaryDirectory(prefix="doctor-", dir=nearest_existing(data_folder.folder())) as scratch:
        yield judge_sandbox(obstacle(Path(scratch)))
    if program := ripgrep.program():
        yield Finding("ripgrep", Level.OK, f"Found at {program}.", shareable=True)
    else:
        fix = "Install the system's `ripgrep` package, for example with `sudo apt install ripgrep`."
        yield Finding("ripgrep", Level.WARNING, "Not installed, so files.search is slower.", fix, shareable=True)


def judge_sandbox(found: SandboxProblem | None) -> Finding:
    if found is None:
        return Finding("sandbox", Level.OK, "A trial command ran in it.", shareable=True)
    detail = f"{found.reason} Every shell.run is denied."
    return Finding("sandbox", Level.WARNING, detail, found.fix, found.profile, shareable=True)
