"""The MCP servers in a configuration file of a host or of another MCP client, read as that program would read them.

Whatever an entry says is carried over, named as left out, or the reason why the entry is skipped.
"""

import math
import os
import re
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from agents.connectors.transport import MAX_TIMEOUT_SECONDS
from agents.errors import Invalid
from console.hosts.configuration import Settings, layout
from console.hosts.seat_lookup import HOSTS
from console.hosts.tool_mapping import SERVER

_BRACED = r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}"
# Codex and Claude Desktop expand nothing. Editors write ${env:NAME}, and ${input:NAME} for what they prompt for.
_VARIABLES = {
    "claude-code": re.compile(_BRACED),
    "gemini": re.compile(rf"{_BRACED}|\$(?P<bare>[A-Za-z_]\w*)"),
    "other": re.compile(rf"{_BRACED}|\$\{{(?:env:)?(?P<bare>[\w:.-]+)\}}"),
}
_TABLES = ("mcpServers", "mcp_servers", "servers")


class _Entry(BaseModel):
    """The keys that have an equal in a connector. Any others are kept in `model_extra`."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    type: str = ""
    enabled: bool = True
    disabled: bool = False
    timeout: float = Field(0, ge=0, allow_inf_nan=False)
    tool_timeout_sec: float = Field(0, ge=0, allow_inf_nan=False)
    envFile: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_vars: list[str | dict[str, str]] = []
    cwd: str = ""
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl"))
    httpUrl: str = ""
    headers: dict[str, str] = {}
    http_headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str = ""
    allowed_tools: list[str] | None = Field(None, validation_alias=AliasChoices("enabled_tools", "includeTools"))
    hidden_tools: list[str] = Field(
        [], validation_alias=AliasChoices("disabled_tools", "excludeTools", "disabledTools")
    )


@dataclass(frozen=True)
class McpServerEntry:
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
        # Gemini CLI also takes `tool(arguments)` for an included tool.
        included = allowed is None or tool in (name.partition("(")[0] for name in allowed)
        return tool in self.entry.hidden_tools or not included

    @property
    def left_out(self) -> list[str]:
        """The entry's keys that have no equal in a connector."""
        return [key for key, value in (self.entry.model_extra or {}).items() if value not in ("", [], {}, None)]


class HostFile:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.host = _owner(self.path)
        self._settings = Settings(self.path, lenient=True)

    def servers(self) -> Iterator[McpServerEntry]:
        owners = [(self._settings.values, self._project())]
        owners += [(each, Path(project)) for project, each in _table(self._settings.values, "projects").items()]
        for owner, project in owners:
            for table in (_table(owner, key) for key in _TABLES):
                for name in (name for name in table if name != SERVER):
                    yield McpServerEntry(
                        name, project, table, _turns_off(owner, name) or name in self._turned_off_elsewhere
                    )

    def choices(self, server: McpServerEntry) -> dict[str, Any]:
        """The server as a connector's settings. Raises `Invalid` with the reason if it cannot be one."""
        entry = server.entry
        if server.turned_off or entry.disabled or not entry.enabled:
            raise Invalid("disabled", "It is turned off.")
        if entry.type == "ws":
            raise Invalid("bad_transport", "It uses a WebSocket. Add its streamable HTTP URL with `connector add`.")
        if url := entry.httpUrl or entry.url:
            return {"url": self._expanded(url, server), "headers": self._headers(server), **self._timeout(entry)}
        if not entry.command:
            raise Invalid("bad_entry", "It has neither a command nor a URL.")
        command = [self._expanded(word, server) for word in (entry.command, *entry.args)]
        return {"command": command, "env": self._env(server), "cwd": self._folder(server), **self._timeout(entry)}

    @property
    def has_our_server(self) -> bool:
        return any(self._settings.get(key, SERVER) for key in _TABLES)

    def remove(self, servers: list[McpServerEntry], ours: dict[str, Any] | None = None) -> None:
        """`ours` is an entry for Seatwarden's server, to stand where they stood."""
        for server in servers:
            del server.table[server.name]
        if ours:
            servers[0].table[SERVER] = ours
        # TOML has no way to keep an empty table that was only ever a prefix of others.
        if self._settings.get("mcp_servers") == {}:
            self._settings.put("mcp_servers", value=None)
        self._settings.save()

    def _project(self) -> Path | None:
        """The project whose file this is, unless it is one of the user's own."""
        in_dot_folder = self.path.parent.name.startswith(".") and self.path.name != ".mcp.json"
        folder = self.path.parent.parent if in_dot_folder else self.path.parent
        own = folder == Path.home() or self.path in (layout(host).servers for host in HOSTS)
        return folder if (in_dot_folder or self.path.name == ".mcp.json") and not own else None

    @cached_property
    def _turned_off_elsewhere(self) -> set[str]:
        """Claude Code and Gemini CLI keep in other files which servers the user has refused or switched off."""
        if self.host == "gemini":
            listed = Settings(layout("gemini").servers.with_name("mcp-server-enablement.json")).values
            off = {name for name in listed if _table(listed, name).get("enabled") is False}
            return {name for name in _table(self._settings.values, "mcpServers") if name.lower().strip() in off}
        if self.path.name != ".mcp.json":
            return set()
        claude, project = layout("claude-code"), self.path.parent
        files = (claude.hooks, project / ".claude/settings.json", project / ".claude/settings.local.json")
        owners = [Settings(file, lenient=True).values for file in files]
        owners.append(Settings(claude.servers, lenient=True).get("projects", str(project)) or {})
        keys = ("disabledMcpjsonServers", "disabledMcpServers")
        return {str(name) for owner in owners for key in keys for name in owner.get(key) or ()}

    def _env(self, server: McpServerEntry) -> dict[str, str]:
        entry = server.entry
        passed = [each if isinstance(each, str) else each.get("name", "") for each in entry.env_vars]
        env = {name: os.environ[name] for name in ("PATH", *passed) if name in os.environ}
        if entry.envFile:
            file = (server.project or self.path.parent) / Path(self._expanded(entry.envFile, server)).expanduser()
            if not file.is_file():
                raise Invalid("bad_entry", f"Its envFile {file} is missing. Put it back, and import the file again.")
            env |= {name: value for name, value in dotenv_values(file).items() if value is not None}
        return env | {name: self._expanded(value, server) for name, value in entry.env.items()}

    def _timeout(self, entry: _Entry) -> dict[str, int]:
        # Hosts count `timeout` in milliseconds, and editors' extensions in seconds.
        in_seconds = self.host == "other" and entry.timeout <= MAX_TIMEOUT_SECONDS
        seconds = entry.tool_timeout_sec or (entry.timeout if in_seconds else entry.timeout / 1000)
        return {"timeout_seconds": min(math.ceil(seconds), MAX_TIMEOUT_SECONDS)} if seconds else {}

    def _headers(self, server: McpServerEntry) -> dict[str, str]:
        entry = server.entry
        headers = {name: self._expanded(value, server) for name, value in (entry.headers | entry.http_headers).items()}
        headers |= {name: _variable(variable) for name, variable in entry.env_http_headers.items()}
        if entry.bearer_token_env_var:
            headers["Authorization"] = f"Bearer {_variable(entry.bearer_token_env_var)}"
        return headers

    def _folder(self, server: McpServerEntry) -> str:
        entry = server.entry
        if entry.cwd:
            return str((server.project or Path.cwd()) / Path(self._expanded(entry.cwd, server)).expanduser())
        beside = self.path.parent != Path.home() and names_a_file_in(self.path.parent, [entry.command, *entry.args])
        return str(server.project or (self.path.parent if beside else ""))

    def _expanded(self, text: str, server: McpServerEntry) -> str:
        known = {"userHome": str(Path.home())}
        if server.project:
            known |= dict.fromkeys(("CLAUDE_PROJECT_DIR", "workspaceFolder"), str(server.project))

        def value(use: re.Match[str]) -> str:
            name = use["name"] or use["bare"]
            return known.get(name) or _variable(name, use["default"])

        return _VARIABLES[self.host].sub(value, text) if self.host in _VARIABLES else text


def _owner(path: Path) -> str:
    """The host whose file this is, or else "claude-desktop" or "other"."""
    if path.suffix.lower() == ".toml":
        return "codex"
    if path.name in (".claude.json", ".mcp.json") or path.parent.name == ".claude":
        return "claude-code"
    if path.name == "settings.json" and (path.parent.name == ".gemini" or not path.parent.name.startswith(".")):
        return "gemini"
    return "claude-desktop" if path.name == "claude_desktop_config.json" else "other"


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
    if value is None and ":" in name:
        raise Invalid("unset_variable", f"Only its editor can fill in ${{{name}}}. Add it with `connector add`.")
    if value is None:
        raise Invalid("unset_variable", f"It needs the variable {name}. Set that, and import the file again.")
    return value
