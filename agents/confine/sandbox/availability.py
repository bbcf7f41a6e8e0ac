"""Checks whether the sandbox works on this machine by starting one. If it does not, gives the cause and the fix."""

import platform
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from agents.confine.sandbox.process import NotStarted, run
from agents.confine.sandbox.stage import clear_stage, writable_overlay
from agents.confine.sandbox.syscalls import MACHINES
from agents.confine.sandbox.view import SYSTEM_PATH, View
from agents.confine.sandbox.watchdog import Limits
from agents.confine.stopping import NEVER_STOPPED

# An operator who has just applied the fix need not restart the console.
RETRY_SECONDS = 5
PROBE_SECONDS = 20
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# Ubuntu's own profile, loaded since 25.04. It has the name of ours, and denies all that bubblewrap starts every
# capability, so the overlays cannot be mounted.
SHIPPED_PROFILE = Path("/etc/apparmor.d/bwrap-userns-restrict")
DISABLED_PROFILES = SHIPPED_PROFILE.with_name("disable")
APPARMOR_PROFILE = """\
abi <abi/4.0>,
include <tunables/global>

profile bwrap /usr/bin/bwrap flags=(unconfined) {
  userns,
  include if exists <local/bwrap>
}
"""


@dataclass(frozen=True)
class SandboxProblem:
    reason: str
    fix: str
    profile: str = ""  # the AppArmor profile that the fix speaks of


_probed: dict[Path, tuple[float, SandboxProblem | None]] = {}


def obstacle(data_folder: Path) -> SandboxProblem | None:
    """None when commands can run. The data folder matters because it holds the overlays' upper layers."""
    when, found = _probed.get(data_folder, (None, None))
    if when is None or (found and time.monotonic() - when > RETRY_SECONDS):
        found = missing_support(sys.platform, platform.machine(), SYSTEM_PATH) or _probe(data_folder)
        _probed[data_folder] = time.monotonic(), found
    return found


def missing_support(system: str, machine: str, path: str) -> SandboxProblem | None:
    if system != "linux":
        return SandboxProblem(
            "The sandbox for commands needs Linux.",
            "Run Seatwarden on Linux to use shell.run; a virtual machine or WSL 2 will do.",
        )
    if machine not in MACHINES:
        return SandboxProblem(f"The sandbox does not know this processor ({machine}).", f"Use {' or '.join(MACHINES)}.")
    if not shutil.which("bwrap", path=path):
        return SandboxProblem(
            "Bubblewrap, the sandbox for commands, is not installed.",
            "Install the system's `bubblewrap` package, for example with `sudo apt install bubblewrap`.",
        )
    return None


def explain(complaint: str, *, apparmor: bool, shipped: bool = False) -> SandboxProblem:
    """The likely cause of what bubblewrap or mount said.

    `apparmor` is whether it restricts user namespaces, and `shipped` whether the system's profile is enabled.
    """
    if "Unknown option" in complaint:
        return SandboxProblem("Bubblewrap is too old.", "Install bubblewrap 0.6.1 or later.")
    install = (
        "the profile that `seatwarden doctor` prints as /etc/apparmor.d/bwrap, "
        "then run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
    )
    if shipped:
        return SandboxProblem(
            "The system's AppArmor profile for bubblewrap keeps the sandbox from mounting its overlays.",
            f"Run `sudo apparmor_parser -R {SHIPPED_PROFILE}` and `sudo ln -s {SHIPPED_PROFILE} {DISABLED_PROFILES}/`, "
            f"save {install}",
            APPARMOR_PROFILE,
        )
    if apparmor:
        return SandboxProblem(
            "AppArmor keeps bubblewrap from using user namespaces.",
            f"Save {install}",
            APPARMOR_PROFILE,
        )
    if complaint.startswith("mount:"):
        return SandboxProblem(
            f"An overlay cannot be mounted ({complaint}).",
            "Use Linux 5.11 or later, and keep the data folder on a local disk (in a container, on a volume).",
        )
    return SandboxProblem(
        f"The sandbox cannot start ({complaint}).",
        "Allow unprivileged user namespaces: set the sysctl user.max_user_namespaces above 0, "
        "and in a container lift the default seccomp and /proc restrictions.",
    )


def _probe(data_folder: Path) -> SandboxProblem | None:
    data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix="probe-", dir=data_folder)).resolve()
    printed = bytearray()
    try:
        # Replacing a folder needs extended attributes, which an overlay mounts without.
        (stage / "workspace/folder").mkdir(parents=True)
        view = View(stage, (writable_overlay(stage, "probe", stage / "workspace"),), {"PATH": SYSTEM_PATH})
        trial = "rmdir folder && mkdir folder"
        ending = run(
            view, trial, seconds=PROBE_SECONDS, limits=Limits(), cancelled=NEVER_STOPPED, output=printed.extend
        )
    except NotStarted as failure:
        restricted = APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text() == "1\n"
        shipped = SHIPPED_PROFILE.exists() and not (DISABLED_PROFILES / SHIPPED_PROFILE.name).exists()
        # Other systems install the file without running AppArmor.
        return explain(failure.complaint, apparmor=restricted, shipped=shipped and APPARMOR_SWITCH.exists())
    finally:
        clear_stage(stage)
    return explain(f"mount: {printed.decode(errors='replace').strip()}", apparmor=False) if ending.exit_code else None
