"""Builds the bubblewrap arguments that define what a sandboxed command can see.

It sees the system's programs, the folders named in its `View`, and nothing else.

Two bubblewrap processes are nested. The outer one only provides the right to mount the overlays, because bubblewrap's
own overlay option cannot ask for `volatile` and so flushes the whole disk after each command. The inner one is the
sandbox.
"""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# The rest of /etc holds credentials, and a console run by root could read them all.
SETTINGS_FOLDERS = (
    *("alternatives", "fonts", "java*"),
    *("ca-certificates/extracted", "crypto-policies", "pki/ca-trust", "pki/tls/certs", "ssl/certs"),
)
# These are copied in, which costs far less than a mount each.
SETTINGS_FILES = (
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/etc/os-release", "/etc/protocols", "/etc/services"),
    *("/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf"),
)
# No ordinary user can create this path outside, so a link into the seat's home leads nowhere there.
HOME = "/run/seat"
SHARED_MEMORY = "/dev/shm"
GIT_CONFIG = "/etc/gitconfig"
PUBLIC_SETTINGS = "/run/etc"
STAND_IN_FOR_ROOT = 1000
TEMPORARY_BYTES = 1 << 30
# Room for the files that are generated inside a hidden folder.
PRIVATE_BYTES = 16 << 20

# Takes pairs of options and folder, then "--". A folder goes by descriptor, since options cannot hold every character.
MOUNT = """
while [ "$1" != -- ]; do mount -nci -t overlay -o "$1" overlay "$2" 3<"$2" || exit; shift 2; done
shift
"""
# Root owns the devices that the sandbox is lent, and could otherwise change their modes for the whole machine.
MOUNT_AS_ROOT = f"mount -nci -o remount,bind,ro /dev & {MOUNT} wait $! || exit"
# An old bubblewrap cannot limit a folder in memory, so the outer one mounts it, where the inner one needs nothing.
MEMORY = "/sys"
MOUNT_MEMORY = f"mount -nci -t tmpfs -o size={TEMPORARY_BYTES} tmpfs {MEMORY} && mkdir {{}} || exit\n"
PROXY_PORT = 3128
# Takes a Python and a descriptor, from which it reads ports, and perhaps a network to add to the loopback device. It
# listens on those ports in the new network namespace, hands the sockets out, and ends.
# Importing `socket` in place of its C module would double the time that this takes.
LISTEN = """
"$1" -IS -c 'import _socket as socket, sys
channel = socket.socket(fileno=int(sys.argv[1]))
ports, _, network = channel.recv(4096).decode().partition("\\n")
for request, address in zip((0x8916, 0x891C), network.split()):  # SIOCSIFADDR, SIOCSIFNETMASK
    import fcntl
    named = b"lo:1".ljust(16, b"\\0") + socket.AF_INET.to_bytes(2, sys.byteorder) + bytes(2) + socket.inet_aton(address)
    fcntl.ioctl(socket.socket(), request, named.ljust(40, b"\\0"))
listeners = {int(port): socket.socket() for port in ports.split()}
for port, listener in listeners.items():
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("", port))
    listener.listen()
descriptors = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners.values())
channel.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptors)])' "$2" || exit
shift 2
"""
# Should memory run out before the watchdog looks, the kernel kills the command first.
ENTER = """
echo 1000 >/proc/self/oom_score_adj
exec "$@"
"""


@dataclass(frozen=True)
class Overlay:
    """A real folder seen through layers, at its own path. Layers are named relative to the view's stage."""

    folder: Path
    layers: tuple[str, ...] = ()  # topmost first
    upper: str = ""  # takes the writes; with none the folder is read-only
    work: str = ""
    # What lies beneath the layers in place of the real folder. Such an overlay lasts, so its writes are synced.
    source: Path | None = None
    disposable: bool = False  # it does not last, though it has a source

    @property
    def mount_point(self) -> Path:
        """Where it is mounted outside the sandbox proper."""
        return self.source or self.folder

    def options(self) -> str:
        lower = f"userxattr,lowerdir={':'.join((*self.layers, '/proc/self/fd/3'))}"
        volatile = "" if self.source and not self.disposable else ",volatile"
        return f"{lower}{volatile},upperdir={self.upper},workdir={self.work}" if self.upper else lower


@dataclass(frozen=True)
class Mount:
    """A real file or folder that is shown with no overlay. With no source, what is at the place is hidden."""

    place: Path
    source: Path | None = None
    writable: bool = False
    is_link: bool = False  # a symbolic link to the source is made instead

    def arguments(self) -> list[str]:
        place = str(self.place)
        if self.source:
            return [
                "--symlink" if self.is_link else "--bind" if self.writable else "--ro-bind",
                str(self.source),
                place,
            ]
        return ["--tmpfs", place, "--remount-ro", place] if self.place.is_dir() else ["--ro-bind", os.devnull, place]


@dataclass(frozen=True)
class View:
    stage: Path
    overlays: tuple[Overlay, ...]  # the command starts in the first, or else in its home
    environment: Mapping[str, str]
    files: Mapping[str, str] = field(default_factory=dict)  # generated, by path
    toolchains: tuple[str, ...] = ()
    private: tuple[Path, ...] = ()  # hidden even where they lie in a system folder
    home: Path | None = None  # with none, the command gets an empty one in memory
    executables: frozenset[str] = frozenset()  # among the generated files
    borrowed: tuple[Path, ...] = ()  # other repositories' objects, read-only
    public_settings: Path | None = None  # a copy of the public part of /etc
    temporary: Path | None = None  # seen as /tmp; with none, that is in memory
    read_only: Mapping[Path, Path] = field(default_factory=dict)  # folders shown at these places in an overlay
    # The overlays of package caches, and those that `home` and `temporary` are the mount points of.
    stores: tuple[Overlay, ...] = ()
    links: Mapping[str, Path] = field(default_factory=dict)  # from usual places in the home to caches and settings
    entrance: tuple[str, ...] = ()  # that of a `SharedLoopback`; with none, it has a network of its own
    mounts: tuple[Mount, ...] = ()  # outermost first
    empty_folders: tuple[str, ...] = ()

    def shows(self, path: Path) -> bool:
        """Whether commands find at this path what is really there."""
        folders = (*(overlay.folder for overlay in self.overlays), *map(Path, self.toolchains), *self.borrowed)
        if any(map(path.is_relative_to, folders)):
            return True
        return in_system(path) and not any(map(path.is_relative_to, filter(in_system, self.private)))

    def has_room_for(self, path: Path) -> bool:
        """Whether a file can be generated at this path, which no mount may cover."""
        mounts = ("/proc", "/dev", HOME, PUBLIC_SETTINGS, *(f"/etc/{pattern}" for pattern in SETTINGS_FOLDERS))
        # Python keeps two slashes at the start apart from one, and the kernel does not.
        plain = path.root == "/" and ".." not in path.parts
        return plain and not any(fnmatchcase(str(path), f"{mount}/*") for mount in mounts) and not self.shows(path)


def user_and_group() -> tuple[int, int]:
    return os.getuid() or STAND_IN_FOR_ROOT, os.getgid() or STAND_IN_FOR_ROOT


def in_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM_FOLDERS)


@cache
def is_old_bubblewrap() -> bool:
    """Whether it is older than 0.8, and so lacks `--size` or `--disable-userns`."""
    printed = subprocess.run(["bwrap", "--version"], env={"PATH": SYSTEM_PATH}, capture_output=True, text=True).stdout
    return bool(re.search(r" 0\.[0-7]\.", printed))


def outer_arguments(view: View, bridge: int | None) -> list[str]:
    """The command that mounts the overlays, opens the bridge if there is one, and then runs what follows it."""
    arguments = [*view.entrance, "bwrap"] if view.entrance else ["bwrap", "--unshare-net"]
    arguments += ["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"]
    arguments += ["--die-with-parent", "--dev-bind", "/", "/", "--chdir", str(view.stage)]
    steps = (MOUNT if os.getuid() else MOUNT_AS_ROOT, "" if bridge is None else LISTEN, ENTER)
    memory = " ".join(f"{MEMORY}/{number}" for number, _ in enumerate(_in_memory(view)))
    arguments += ["sh", "-c", "".join((MOUNT_MEMORY.format(memory) if is_old_bubblewrap() else "", *steps)), "sh"]
    for overlay in (*view.overlays, *view.stores):
        if overlay.upper or overlay.layers:
            arguments += [overlay.options(), str(overlay.mount_point)]
    arguments.append("--")
    if bridge is not None:
        arguments += [sys.executable, str(bridge)]
    return arguments


def inner_arguments(view: View, files: Mapping[str, int]) -> list[str]:
    """The sandbox itself. It stays in the outer network namespace, over which it has no rights."""
    user, group = user_and_group()
    arguments = ["bwrap", "--unshare-user", "--uid", str(user), "--gid", str(group)]
    # The seccomp filter forbids user namespaces too.
    arguments += [] if is_old_bubblewrap() else ["--disable-userns"]
    arguments += ["--cap-drop", "ALL", "--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-cgroup-try"]
    arguments += ["--unshare-uts", "--hostname", "sandbox", "--new-session", "--die-with-parent", "--clearenv"]
    for name, value in view.environment.items():
        arguments += ["--setenv", name, value]
    arguments += [*_system_arguments(), "--proc", "/proc", "--dev", "/dev"]
    for folder, kept in (("/tmp", view.temporary), (HOME, view.home)):
        arguments += ["--bind", str(kept), folder] if kept else []
    for number, (folder, size) in enumerate(_in_memory(view)):
        sized = ["--size", str(size), "--tmpfs"]
        arguments += [*(["--bind", f"{MEMORY}/{number}"] if is_old_bubblewrap() else sized), folder]
    arguments += _var_tmp_arguments(view, files)
    covering = [path for path in files if any(path.startswith(f"{folder}/") for folder in view.toolchains)]
    for path, descriptor in files.items():
        if path not in covering:
            arguments += ["--perms", "0755" if path in view.executables else "0644", "--file", str(descriptor), path]
    if view.public_settings:
        # One mount and a link for each entry cost far less than a mount each.
        arguments += ["--ro-bind", str(view.public_settings), PUBLIC_SETTINGS]
        others = (*files, *view.toolchains, *map(str, view.borrowed), *(str(each.folder) for each in view.overlays))
        others += tuple(str(mount.place) for mount in view.mounts)
        taken = {path.split("/")[2] for path in others if path.startswith("/etc/")}
        for name in sorted(set(os.listdir(view.public_settings)) - taken):
            arguments += ["--symlink", f"{PUBLIC_SETTINGS}/{name}", f"/etc/{name}"]
    for folder in (*view.toolchains, *map(str, view.borrowed)):
        arguments += ["--ro-bind", folder, folder]
    for path in covering:
        arguments += ["--ro-bind-data", str(files[path]), path]
    for overlay in (*(each for each in view.stores if str(each.folder) not in ("/tmp", HOME)), *view.overlays):
        arguments += ["--bind" if overlay.upper else "--ro-bind", str(overlay.mount_point), str(overlay.folder)]
    for place, source in view.read_only.items():
        arguments += ["--ro-bind", str(source), str(place)]
    arguments += [word for mount in view.mounts for word in mount.arguments()]
    arguments += [word for folder in view.empty_folders for word in ("--dir", folder)]
    # The kernel's settings in /proc go by the real user alone, who may be root.
    for folder in ("/proc", "/dev", "/"):
        arguments += ["--remount-ro", folder]
    return [*arguments, "--chdir", str(view.overlays[0].folder) if view.overlays else HOME]


def _var_tmp_arguments(view: View, files: Mapping[str, int]) -> list[str]:
    """Make /var/tmp another name for /tmp, unless bubblewrap would follow that link to make a mount point."""
    overlays = (str(overlay.folder) for overlay in (*view.overlays, *view.stores))
    places = (*overlays, *files, *view.toolchains, *map(str, view.borrowed), *view.empty_folders)
    places += tuple(str(mount.place) for mount in view.mounts)
    return [] if any(f"{place}/".startswith("/var/tmp/") for place in places) else ["--symlink", "/tmp", "/var/tmp"]


def _in_memory(view: View) -> list[tuple[str, int]]:
    """The folders that start empty and are not kept, with the room in each."""
    places = (("/tmp", view.temporary), (SHARED_MEMORY, None), (HOME, view.home))
    folders = [(folder, TEMPORARY_BYTES) for folder, kept in places if not kept]
    return folders + [(str(private), PRIVATE_BYTES) for private in filter(in_system, view.private)]


@cache
def _system_arguments() -> tuple[str, ...]:
    arguments = []
    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            arguments += ["--symlink", os.readlink(folder), str(folder)]
        elif folder.is_dir():
            arguments += ["--ro-bind", str(folder), str(folder)]
    for pattern in SETTINGS_FOLDERS:
        for path in Path("/etc").glob(pattern):
            arguments += ["--ro-bind-try", str(path), str(path)]
    return tuple(arguments)
