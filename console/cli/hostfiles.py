"""The MCP servers in a configuration file of Claude Code, Codex or Gemini CLI, read as that host would read them."""

import os
import re
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from agents.errors import Invalid
from console.hosts.configuration import Settings
from console.hosts.dialects import SERVER

_BRACED = r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}"
# Gemini CLI also expands $NAME, and Codex expands nothing.
_VARIABLES = {"claude-code": re.compile(_BRACED), "gemini": re.compile(rf"{_BRACED}|\$(?P<bare>[A-Za-z_]\w*)")}


class _Entry(BaseModel):
    """The keys of all three hosts. Those that only tune a host are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = ""
    enabled: bool = True
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_vars: list[str] = []
    cwd: str = ""
    url: str = ""
    httpUrl: str = ""
    headers: dict[str, str] = {}
    http_headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str = ""
    allowed_tools: list[str] | None = Field(None, validation_alias=AliasChoices("enabled_tools", "includeTools"))
    hidden_tools: list[str] = Field([], validation_alias=AliasChoices("disabled_tools", "excludeTools"))


@dataclass(frozen=True)
class Server:
    name: str
    # The project that it belongs to, if it is not the user's own.
    project: Path | None
    # The table that holds it, in the parsed file.
    table: MutableMapping[str, Any]
    # By a list outside its own entry.
    turned_off: bool

    @cached_property
    def entry(self) -> _Entry:
        written = self.table[self.name]
        try:
            return _Entry.model_validate(written.unwrap() if hasattr(written, "unwrap") else written)
        except ValidationError as error:
            raise Invalid("bad_entry", Invalid.describe(error.errors(), self.name)) from None

    def hides(self, tool: str) -> bool:
        allowed = self.entry.allowed_tools
        return tool in self.entry.hidden_tools or (allowed is not None and tool not in allowed)


class HostFile:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.host = (
            "codex" if path.suffix.lower() == ".toml" else "gemini" if "settings" in path.stem else "claude-code"
        )
        self._settings = Settings(self.path, lenient=True)

    def servers(self) -> Iterator[Server]:
        folder = self.path.parent.parent if self.path.parent.name in (".codex", ".gemini") else self.path.parent
        owners = [(self._settings.values, None if folder == Path.home() else folder)]
        owners += [(each, Path(project)) for project, each in _table(self._settings.values, "projects").items()]
        for owner, project in owners:
            table = _table(owner, "mcp_servers" if self.host == "codex" else "mcpServers")
            yield from (Server(name, project, table, _turns_off(owner, name)) for name in table if name != SERVER)

    def choices(self, server: Server) -> dict[str, Any]:
        """The server as a connector's settings. Raises `Invalid` with the reason if it cannot be one."""
        entry = server.entry
        if server.turned_off or not entry.enabled:
            raise Invalid("disabled", "It is turned off.")
        if entry.type in ("sse", "ws"):
            raise Invalid("bad_transport", f"It uses {entry.type}. Add its streamable HTTP URL with `connector add`.")
        if url := entry.httpUrl or entry.url:
            return {"url": self._expanded(url), "headers": self._headers(entry)}
        if not entry.command:
            raise Invalid("bad_entry", "It has neither a command nor a URL.")
        env = {name: os.environ[name] for name in ("PATH", *entry.env_vars) if name in os.environ}
        env |= {name: self._expanded(value) for name, value in entry.env.items()}
        command = [self._expanded(word) for word in (entry.command, *entry.args)]
        return {"command": command, "env": env, "cwd": self._folder(entry, server)}

    def remove(self, servers: list[Server]) -> None:
        for server in servers:
            del server.table[server.name]
        # TOML has no way to keep an empty table that was only ever a prefix of others.
        if self._settings.get("mcp_servers") == {}:
            self._settings.put("mcp_servers", value=None)
        self._settings.save()

    def _headers(self, entry: _Entry) -> dict[str, str]:
        headers = {name: self._expanded(value) for name, value in (entry.headers | entry.http_headers).items()}
        headers |= {name: _variable(variable) for name, variable in entry.env_http_headers.items()}
        if entry.bearer_token_env_var:
            headers["Authorization"] = f"Bearer {_variable(entry.bearer_token_env_var)}"
        return headers

    def _folder(self, entry: _Entry, server: Server) -> str:
        if entry.cwd:
            return str((server.project or Path.cwd()) / Path(self._expanded(entry.cwd)).expanduser())
        words = [entry.command, *entry.args]
        return str(server.project) if server.project and names_a_file_in(server.project, words) else ""

    def _expanded(self, text: str) -> str:
        if self.host not in _VARIABLES:
            return text
        return _VARIABLES[self.host].sub(lambda use: _variable(use["name"] or use["bare"], use["default"]), text)


def names_a_file_in(folder: Path, command: list[str]) -> bool:
    """Whether the command leans on being started in that folder."""
    return any(word and not os.path.isabs(word) and os.path.exists(folder / word) for word in command)


def _turns_off(owner: Mapping[str, Any], name: str) -> bool:
    """Importing a server starts it. The first list is Claude Code's, and the others are Gemini CLI's."""
    lists = _table(owner, "mcp")
    off = [*(owner.get("disabledMcpServers") or ()), *(lists.get("excluded") or ())]
    return name in off or name not in (lists.get("allowed") or [name])


def _table(owner: object, key: str) -> MutableMapping[str, Any]:
    table = owner.get(key) if isinstance(owner, Mapping) else None
    return table if isinstance(table, MutableMapping) else {}


def _variable(name: str, default: str | None = None) -> str:
    value = os.environ.get(name) or default
    if value is None:
        raise Invalid("unset_variable", f"It needs the variable {name}. Set that, and import the file again.")
    return value
