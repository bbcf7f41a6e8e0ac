"""All that the writer of a deny or ask glob may have meant by it, as more globs.

A glob is always one of its own readings, so a rule never holds back less for them. Allow rules are read to the letter.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from agents.policy.globs import BroadGlob, escape, has_wildcard, unescape
from agents.policy.touches import Kind

_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})(?=/|$)")
_URL = re.compile(
    r"(?:(?P<scheme>[A-Za-z*]+)://|//|domain:)?(?P<name>\[[^\]]*\]|[^\s/:?#]*)(?::(?P<port>\d+|\*))?"
    r"(?P<path>[/?][^#]*)?(?:#.*)?"
)
_BARE_HOST = re.compile(r"[\w.-]+\.[A-Za-z]+(?:[:/]|$)")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def readings(glob: str, kind: Kind) -> list[str]:
    reader = {Kind.PATH: _paths, Kind.COMMAND: _commands, Kind.URL: _urls}.get(kind)
    return list(dict.fromkeys([glob, *(reader(glob.strip()) if reader else ())]))


def is_absolute(glob: str) -> bool:
    return glob.lstrip().startswith("/") or bool(_HOME.match(glob.lstrip()))


def below(glob: str, root: str) -> list[str]:
    """The globs, relative to the folder, for what an absolute glob matches in it."""
    found = []
    for reading in filter(is_absolute, _paths(glob.strip())):
        for parts in (reading.split("/")[1:], _without_links(reading).split("/")[1:]):
            places = {0}
            for folder in root.strip("/").split("/"):
                places = {after for place in places for after in _past(parts, place, folder)}
            found += ["./" + "/".join(parts[place:]) for place in sorted(places) if place < len(parts)]
    return list(dict.fromkeys(found))


def _past(parts: list[str], place: int, folder: str) -> Iterator[int]:
    """The places in a glob that can be reached from this one by matching one folder."""
    while parts[place : place + 1] == ["**"]:
        yield place
        place += 1
    if place < len(parts) and BroadGlob(parts[place], Kind.PATH).matches(folder):
        yield place + 1


def _without_links(glob: str) -> str:
    """A workspace is known by its real path, and its operator may know it by a link."""
    parts = glob.split("/")
    literal = next((at for at, part in enumerate(parts) if has_wildcard(part) or "\0" in part), len(parts))
    real = os.path.realpath(unescape("/".join(parts[:literal])) or "/")
    return "/".join([escape(real).rstrip("/"), *parts[literal:]])


def _paths(glob: str) -> Iterator[str]:
    """As in a .gitignore, a slash in front is the top, a name alone holds at any depth, and a folder is held whole."""
    at_home = _HOME.sub(lambda _: escape(os.path.expanduser("~")), glob)
    path = re.sub("^/+", "/", posixpath.normpath(at_home))
    if path in (".", "/"):
        yield "/**" if path == "/" else "**"
        return
    # Brackets are as often part of a name, as in app/[id], as they are a set.
    for spelling in (path, re.sub(r"(?<!\\)\[", r"\\[", path)):
        whole = spelling if spelling.endswith("**") else f"{spelling}/**"
        yield whole
        if glob.startswith("/"):
            yield whole.removeprefix("/")
        elif not glob.startswith("./") and "/" not in spelling:
            yield f"**/{whole}"


def _commands(glob: str) -> Iterator[str]:
    """A command is held back with any further arguments too. Claude Code writes that as `git push:*`."""
    words = " ".join(glob.removesuffix(":*").split())
    yield words if words.endswith("*") else f"{words} *"


def _urls(glob: str) -> Iterator[str]:
    """A URL covers what lies under it, and plain http too. A host with no scheme covers every port, and its www."""
    if glob.startswith("."):
        spellings = [glob.removeprefix("."), f"*{glob}"]
    else:
        spellings = [glob, f"www.{glob}"] if _BARE_HOST.match(glob) else [glob]
    for spelling in spellings:
        yield from _urls_of_one_host(spelling)


def _urls_of_one_host(glob: str) -> Iterator[str]:
    url = _URL.fullmatch(glob)
    if not url or not (url["name"] or url["path"]):
        return
    name, scheme = _normal_name(url["name"] or "*"), (url["scheme"] or "").lower()
    path = re.sub("//+", "/", unquote(url["path"] or "/"))
    path = path if path.startswith("/") else f"/{path}"
    paths = [path] if path.endswith("*") else [f"{path}*"] if path.endswith("/") else [f"{path}/*", f"{path}&*"]
    schemes = [scheme] if scheme == "http" or (scheme and name == "*") else list(_DEFAULT_PORTS)
    if scheme not in ("", "*", *_DEFAULT_PORTS):
        return
    for each in schemes:
        ports = [url["port"]] if url["port"] else [""] if scheme.strip("*") else ["", "*"]
        if url["port"] in ("*", _DEFAULT_PORTS.get(each)):
            ports.append("")
        for origin in (f"{each}://{name}:{port}" if port else f"{each}://{name}" for port in ports):
            yield from (origin + ending for ending in (path.rstrip("/") or "/", *paths))


def _normal_name(name: str) -> str:
    # Imported here, so that a policy with no rule on URLs is spared the URL parser.
    from vault import hostnames

    wild, rest = ("*.", name[2:]) if name.startswith("*.") else ("", name)
    return wild + hostnames.join(*parts) if (parts := hostnames.split(rest)) else name
