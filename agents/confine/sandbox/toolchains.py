"""Validates the toolchain folders and variables that an operator may add to a seat's sandbox.

The folders are mounted read-only and must hold no credentials. The variables must not be secrets.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from agents.confine import floor
from agents.errors import Invalid

# Sockets and devices stay usable on a read-only mount.
SYSTEM_PLACES = ("/dev", "/etc", "/proc", "/run", "/sys", "/var/run", "/tmp/.X11-unix")
# Under the home folder, beside those that the floor knows by name.
CREDENTIAL_PLACES = (
    *(".config", ".docker", ".pki", ".mozilla", ".thunderbird", ".claude", ".codex", ".gemini", "snap"),
    *(".local/share/keyrings", ".local/share/kwalletd", ".cache/huggingface/token", ".m2/settings.xml"),
    ".gradle/gradle.properties",
)
MAX_VARIABLES = 100
MAX_VALUE_LENGTH = 4096
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
# The first shell, which sets the limits, would obey these; and the proxy is not the operator's to choose here.
RESERVED_VARIABLE = re.compile(r"HOME|BASH.*|SHELLOPTS|LD_PRELOAD|LD_AUDIT|(?i:(https?|all|no)_proxy)")
SECRET_VARIABLE = re.compile(r"(?i)(.*_)?(token|secret|password|passwd|passphrase|(api|access|secret|private)_?key)")


def validate_folder(folder: str, private: Iterable[Path]) -> str:
    """The spelling to store. The folder may neither hold nor lie in a `private` path, such as the data folder."""
    if "\0" in folder or not os.path.isabs(spelled := os.path.expanduser(folder)) or not os.path.isdir(spelled):
        raise Invalid("bad_toolchain", f"{folder} is not a folder. Give the full path of one that exists.")
    spelled = os.path.abspath(spelled)
    real, home = Path(spelled).resolve(), Path.home().resolve()
    if home.is_relative_to(real) or Path("/tmp").resolve().is_relative_to(real):
        raise Invalid("bad_toolchain", f"{folder} would show commands too much. Name the toolchain's own folder.")
    for place in (*private, *map(Path, SYSTEM_PLACES), *(home / name for name in CREDENTIAL_PLACES)):
        if real.is_relative_to(place := place.resolve()) or place.is_relative_to(real):
            raise Invalid("bad_toolchain", f"{folder} would show commands {place}. Name a folder apart from it.")
        # A link in a workspace, such as `.venv`, is the agent's to redirect, and a mount on it would be covered.
        if any(parent.resolve() == place for parent in Path(spelled).parents):
            spelled = str(real)
    if credential := _credential_in(real):
        raise Invalid("bad_toolchain", f"{credential} may hold credentials. Name a narrower folder, such as `bin`.")
    return spelled


def validate_variables(variables: Mapping[str, str]) -> dict[str, str]:
    if len(variables) > MAX_VARIABLES:
        raise Invalid("bad_variable", f"A seat may have {MAX_VARIABLES} variables. Remove some.")
    for name, value in variables.items():
        if not VARIABLE_NAME.fullmatch(name):
            raise Invalid("bad_variable", f"{name!r} is not a variable's name. Use letters, digits and underscores.")
        if RESERVED_VARIABLE.fullmatch(name):
            raise Invalid("bad_variable", f"{name} is reserved for the sandbox. Leave it out.")
        if SECRET_VARIABLE.fullmatch(name):
            raise Invalid("bad_variable", f"{name} names a secret, and an agent can read variables. Use the vault.")
        if not value.isprintable() or len(value) > MAX_VALUE_LENGTH:
            raise Invalid("bad_variable", f"Give {name} one line of at most {MAX_VALUE_LENGTH} printable characters.")
    return dict(variables)


def _credential_in(folder: Path) -> Path | None:
    """Only the top is searched: that is where a tool keeps its sign-in, and deeper down lie public certificates."""
    if not floor.CREDENTIAL_FOLDERS.isdisjoint(folder.parts):
        return folder
    try:
        return next((path for path in folder.iterdir() if floor.is_credential(path.name)), None)
    except OSError as error:
        raise Invalid("bad_toolchain", f"{folder} cannot be read ({error.strerror}). Check its permissions.") from None
