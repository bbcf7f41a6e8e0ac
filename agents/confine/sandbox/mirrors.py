"""Reads which mirrors the operator has set for pip, uv, npm, Yarn, Go and Cargo, so that sandboxes use them too.

Only addresses are taken. A credential among them becomes a placeholder if the vault holds it, and is left out if not.
A key in an address's path must stay for the mirror to work, so it is masked in what comes out.
"""

import configparser
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit

from vault.parts import looks_random
from vault.placeholders import placeholder
from vault.redactor import Redactor

ETC = Path("/etc")
NPM_SETTINGS = "/etc/seatwarden/npmrc"
GO_VARIABLES = ("GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB")
VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"),
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"),
    *("NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY"),
    *("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"),
    *GO_VARIABLES,
)
KEY_LABEL = "MIRROR_KEY"

# The id of a feed or a project is hex or a UUID, and has letters of one case only.
_PATH_KEY = re.compile(r"(?<=[^/]/)(?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{16,}(?=/)", re.ASCII)
_USER_INFO = re.compile(r"(?<=://)([^/?\s:]*)(?::([^/?\s]*))?@")
# A password that `_USER_INFO` misses: one with a slash or a question mark in it, or in an address with no scheme.
_STRAY_PASSWORD = re.compile(r"(?:^|://|[\s,|])[^/\s,|:\[]*:(?!//|\d+/)[^\s]*@")
_QUERY = re.compile(r"\?[^\s,|]*")
_NPM_REGISTRY = re.compile(r"(@[\w.-]+:)?registry")


@dataclass(frozen=True)
class Mirrors:
    variables: dict[str, str]
    # By path. Each lies where a project's own settings still win over it, as they do outside.
    files: dict[str, str]

    def among(self, host_names: Iterable[str]) -> "Mirrors":
        """Those on these hosts. A command that cannot reach a mirror is left to use the registry that it named."""
        named = re.compile("|".join(rf"[/@\[]{re.escape(name)}(?![\w.-])" for name in host_names), re.IGNORECASE)
        files = {path: text for path, text in self.files.items() if named.search(text)}
        variables = {name: value for name, value in self.variables.items() if named.search(value) or value in files}
        if "GOPROXY" in variables:
            variables |= {name: self.variables[name] for name in GO_VARIABLES if name in self.variables}
        return Mirrors(variables, files)


def operator_mirrors(redactor: Redactor) -> Mirrors:
    home, cleaner = Path.home(), Cleaner(redactor)
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    cargo = Path(os.environ.get("CARGO_HOME") or home / ".cargo")
    pip = [ETC / "pip.conf", home / ".pip/pip.conf", config / "pip/pip.conf"]
    pip += [Path(named)] if (named := os.environ.get("PIP_CONFIG_FILE")) else []
    files = {
        "/etc/pip.conf": _pip(list(map(read_settings, pip)), cleaner),
        "/etc/uv/uv.toml": _uv(_toml(ETC / "uv/uv.toml") | _toml(config / "uv/uv.toml"), cleaner),
        NPM_SETTINGS: _npm(read_settings(Path(os.environ.get("NPM_CONFIG_USERCONFIG") or home / ".npmrc")), cleaner),
        # Cargo looks in every folder above the project.
        "/.cargo/config.toml": _cargo(_toml(cargo / "config") or _toml(cargo / "config.toml"), cleaner),
    }
    found = {name: value for name, value in _assignments(read_settings(config / "go/env")) if name in GO_VARIABLES}
    found |= {name: os.environ[name] for name in VARIABLES if name in os.environ}
    variables = {name: address for name, value in found.items() if (address := cleaner.address(value))}
    if files[NPM_SETTINGS]:
        variables["NPM_CONFIG_GLOBALCONFIG"] = NPM_SETTINGS
    return Mirrors(variables, {path: text for path, text in files.items() if text})


def keys_in_paths(other_settings: Iterable[str]) -> list[str]:
    mirrors = operator_mirrors(Redactor())
    settings = "\n".join([*mirrors.variables.values(), *mirrors.files.values(), *other_settings])
    return list(filter(looks_random, _PATH_KEY.findall(settings)))


@dataclass(frozen=True)
class Cleaner:
    redactor: Redactor

    def address(self, text: object) -> str:
        """It is empty if a secret would be left in it, or if it names the operator's own files."""
        if not isinstance(text, str) or "file:" in text or text.startswith(("/", "~", ".")):
            return ""
        if _STRAY_PASSWORD.search(_USER_INFO.sub("", text)):
            return ""
        text = " ".join(_QUERY.sub("", text).split())
        found = self.redactor.spans(_USER_INFO.sub("", text))
        is_clean = all(span.mask.startswith(f"[redacted:{KEY_LABEL}") for span in found)
        return _USER_INFO.sub(self._user_info, text) if is_clean else ""

    def placeholder(self, value: str) -> str:
        name = self.redactor.stored_name(value)
        return placeholder(name.partition("@")[0]) if name else ""

    def addresses(self, table: object, names: tuple[str, ...]) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for name, value in table.items() if isinstance(table, dict) else ():
            if name in names and isinstance(value, list):
                kept[name] = list(filter(None, map(self.address, value)))
            elif name in names and (clean := value if isinstance(value, bool) else self.address(value)):
                kept[name] = clean
        return kept

    def _user_info(self, found: re.Match[str]) -> str:
        user, password = (self.placeholder(unquote(part or "")) for part in found.groups())
        if password:
            return f"{user or found[1]}:{password}@"
        return f"{user}@" if user else ""


def _pip(texts: list[str], cleaner: Cleaner) -> str:
    parser = configparser.RawConfigParser(strict=False)
    for text in texts:
        with suppress(configparser.Error):
            parser.read_string(text)
    settings = {
        name.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for name, value in parser.items(section)
    }
    kept = cleaner.addresses(settings, ("index-url", "extra-index-url", "trusted-host"))
    return "[global]\n" + "".join(f"{name} = {value}\n" for name, value in kept.items()) if kept else ""


def _uv(settings: dict[str, Any], cleaner: Cleaner) -> str:
    kept = cleaner.addresses(settings, ("index-url", "extra-index-url"))
    listed = settings["index"] if isinstance(settings.get("index"), list) else []
    indexes = (cleaner.addresses(index, ("name", "url", "default", "explicit")) for index in listed)
    if usable := [index for index in indexes if "url" in index]:
        kept["index"] = usable
    return tomlkit.dumps(kept)


def _npm(text: str, cleaner: Cleaner) -> str:
    lines = []
    for name, value in _assignments(text):
        if _NPM_REGISTRY.fullmatch(name) and (address := cleaner.address(value)):
            lines.append(f"{name}={address}\n")
        elif name.startswith("//") and name.endswith(":_authToken"):
            # A variable there is filled in by npm, with the placeholder of that name.
            token = value if re.fullmatch(r"\$\{\w+\}", value) else cleaner.placeholder(value)
            lines += [f"{name}={token}\n"] if token else []
    return "".join(lines)


def _cargo(settings: dict[str, Any], cleaner: Cleaner) -> str:
    kept: dict[str, dict[str, dict[str, Any]]] = {}
    for section, names in (("source", ("registry", "replace-with")), ("registries", ("index",))):
        tables = settings[section].items() if isinstance(settings.get(section), dict) else ()
        kept[section] = {name: found for name, table in tables if (found := cleaner.addresses(table, names))}
    # A source may stand for a folder of the operator's, which no sandbox sees.
    known = {*kept["source"], *kept["registries"]}
    kept["source"] = {name: each for name, each in kept["source"].items() if each.get("replace-with", name) in known}
    return tomlkit.dumps({section: tables for section, tables in kept.items() if tables})


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    for line in text.splitlines():
        name, _, value = line.partition("=")
        yield name.strip(), value.strip().strip("\"'")


def read_settings(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_settings(path))
    except tomllib.TOMLDecodeError:
        return {}
