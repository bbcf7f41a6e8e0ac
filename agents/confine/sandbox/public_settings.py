"""Keeps a copy of the public part of /etc, which the system's programs need in order to start.

A file is public if its package shipped it just so, or if it belongs to a known tool, anyone may read it, and it speaks
of no credential. The rest of /etc stays out of the sandbox.
"""

import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agents.confine import floor
from agents.confine.sandbox.git_keys import shows_credential
from vault.redactor import Redactor

ETC = Path("/etc")
PACKAGE_LIST = Path("/var/lib/dpkg/status")
FOLDER = "public-settings"
MAX_FILE_BYTES = 1 << 20
# Running commands may still be using these.
MAX_OLDER_COPIES = 8

# Their files count on any system, also when they were generated or edited.
TOOLS = re.compile(
    r"""
      ant(\.d|\.conf)? | gradle | groovy | maven.* | m2\.conf | sbt | scala | mono | dotnet | erlang | ocamlfind\.conf.*
    | perl | php.* | python[\d.]* | R | ruby | lua.* | octave.* | clang.* | gdb | ld\.so\.conf(\.d)? | chromium(\.d)?
    | ImageMagick.* | ghostscript | groff | texmf | texlive | libreoffice | matplotlibrc | papersize | sgml | xml
    | magic(\.mime)? | nsswitch\.conf | shells | terminfo | timezone | [a-z]+[-_](release|version)
    """,
    re.VERBOSE,
)
# These run the machine or its logins, or the sandbox has its own. A login shell's profile would reset the PATH.
UNWANTED = re.compile(
    r"""
      apparmor.* | apt | bash.* | cron.* | dbus-1 | default | dhcp | dpkg | grub.* | init.* | kernel | logcheck
    | logrotate.* | modprobe\.d | network.* | pam\..* | polkit-1 | profile.* | rc.\.d | security | selinux | skel | ssh
    | sudo.* | sysctl.* | systemd | udev | update-motd\.d | X11 | xdg | zsh
    | alternatives | ca-certificates.* | crypto-policies | fonts | java.* | pki | ssl
    """,
    re.VERBOSE,
)
_SHIPPED = re.compile(rb"^ /etc/(\S+) ([0-9a-f]{32})", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->|^[ \t]*[#;%][^\n]*", re.DOTALL | re.MULTILINE)
_ABOUT_CREDENTIALS = re.compile(
    r"(?i)(pass(word|wd|phrase)?|pwd?|secret|token|api.?key|auth\w*)[\"']?[ \t]*[=>][ \t]*\S"
)


class _File(NamedTuple):
    content: bytes
    mode: int


def public_settings(data_folder: Path) -> Path:
    """The folder with the copy. /etc is read again when packages change, and once for each start."""
    version = tuple(path.stat().st_mtime_ns for path in (ETC, PACKAGE_LIST) if path.exists())
    name, entries = _survey(ETC, PACKAGE_LIST, version)
    copy = data_folder / FOLDER / name
    if not copy.is_dir():
        _write(copy, entries)
    return copy


@lru_cache(maxsize=1)
def _survey(etc: Path, package_list: Path, version: object) -> tuple[str, Mapping[str, _File | str]]:
    """Each public file, or a link's target, by its path; and a name that changes with them."""
    shipped: dict[str, str] = {}
    with suppress(OSError):
        shipped = {os.fsdecode(path): digest.decode() for path, digest in _SHIPPED.findall(package_list.read_bytes())}
    tops = {path.partition("/")[0] for path in shipped} | set(filter(TOOLS.fullmatch, os.listdir(etc)))
    entries: dict[str, _File | str] = {}
    for top in sorted(top for top in tops if not UNWANTED.fullmatch(top)):
        for file, mode in _readable_by_all(etc / top):
            path = str(file.relative_to(etc))
            with suppress(OSError):
                if stat.S_ISLNK(mode):
                    entries[path] = os.path.realpath(file)
                elif (path in shipped or TOOLS.fullmatch(top)) and file.stat().st_size <= MAX_FILE_BYTES:
                    content = file.read_bytes()
                    as_shipped = hashlib.md5(content, usedforsecurity=False).hexdigest() == shipped.get(path)
                    if as_shipped or (TOOLS.fullmatch(top) and _is_harmless(path, content)):
                        entries[path] = _File(content, mode & 0o755)
    return hashlib.sha256(repr(entries).encode()).hexdigest()[:16], entries


def _readable_by_all(path: Path) -> Iterator[tuple[Path, int]]:
    with suppress(OSError):
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode) and mode & stat.S_IXOTH:
            for child in sorted(path.iterdir()):
                yield from _readable_by_all(child)
        elif stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and mode & stat.S_IROTH):
            yield path, mode


def _is_harmless(path: str, content: bytes) -> bool:
    text = content.decode(errors="replace")
    named = _ABOUT_CREDENTIALS.search(_COMMENT.sub("", text))
    return not (named or floor.is_credential(path) or shows_credential(text, Redactor()))


def _write(copy: Path, entries: Mapping[str, _File | str]) -> None:
    copy.parent.mkdir(0o700, exist_ok=True)
    with suppress(OSError):
        copies = sorted(copy.parent.iterdir(), key=os.path.getmtime)
        for older in copies[:-MAX_OLDER_COPIES]:
            shutil.rmtree(older)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        (unfinished := Path(scratch, "unfinished")).mkdir()
        for path, entry in entries.items():
            (unfinished / path).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(entry, str):
                (unfinished / path).symlink_to(entry)
            else:
                (unfinished / path).write_bytes(entry.content)
                (unfinished / path).chmod(entry.mode)
        # Another command may have been quicker.
        with suppress(OSError):
            unfinished.rename(copy)
