"""Adds Seatwarden's hooks and MCP server to a host's configuration, and removes them.

Adding them twice changes nothing, and removing them leaves every other setting as it was.
"""

import re
import shlex
import sys
import sysconfig
from pathlib import Path
from typing import Any

from agents.states import Mode
from console.hosts import seat_lookup
from console.hosts.configuration import Settings, layout
from console.hosts.tool_mapping import SERVER

HOST_SECONDS = 600
# The hook must deny by itself, well before the host gives up on it and lets the call through.
WAIT_SECONDS = 540
REPORT_SECONDS = 30

_OUR_COMMAND = re.compile(r"""seatwarden['"]? hook (claude-code|codex|gemini)\b""")
# The list that takes the host's own shell off the model's menu, and the name to put on it.
_SHELL_LISTS = {"claude-code": (("permissions", "deny"), "Bash"), "gemini": (("tools", "exclude"), "run_shell_command")}
# The gate asks about our MCP tools, so the host need not ask as well.
_UNASKED: dict[str, dict[str, Any]] = {"codex": {"default_tools_approval_mode": "approve"}, "gemini": {"trust": True}}


def program() -> str:
    return str(Path(sysconfig.get_path("scripts"), "seatwarden"))


def variables() -> dict[str, str]:
    """Python's own are cleared. It obeys them, and runs a `sitecustomize.py` that they lead to, before our code."""
    return {"PYTHONHOME": "", "PYTHONPATH": "", "SEATWARDEN_HOME": seat_lookup.data_folder()}


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OUR_COMMAND.search(str(hook.get("command"))))


class Setup:
    """Nothing is written before `save`."""

    def __init__(self, host: str) -> None:
        self.host, self.layout = host, layout(host)
        self.hooks = Settings(self.layout.hooks)
        self.servers = self.hooks if self.layout.servers == self.layout.hooks else Settings(self.layout.servers)
        self.server_key = ("mcp_servers" if host == "codex" else "mcpServers", SERVER)

    def add(self, mode: Mode) -> None:
        for event in self.layout.events:
            self._set_hook(event, self.hook(event, mode))
        self.add_server()

    def add_server(self) -> None:
        self.servers.put(*self.server_key, value=self.server() | _UNASKED.get(self.host, {}))

    def server(self) -> dict[str, Any]:
        # Gemini does not let an entry set Python's variables, so Python is told to ignore them.
        command, *args = [sys.executable, "-E", program()] if self.host == "gemini" else [program()]
        return {"command": command, "args": [*args, "mcp", "--host", self.host], "env": variables()}

    def remove(self) -> None:
        for event in self.layout.events:
            self._set_hook(event, None)
        self.servers.put(*self.server_key, value=None)

    def hide_shell(self, hidden: bool) -> bool:
        """Whether that was a change. The hook denies the host's shell either way; this spares the model the attempt."""
        if self.host == "codex":
            was_hidden = self.servers.get("features", "shell_tool") is False
            self.servers.put("features", "shell_tool", value=False if hidden else None)
            return was_hidden != hidden
        keys, shell = _SHELL_LISTS[self.host]
        names = self.hooks.listed(*keys)
        if (shell in names) != hidden:
            self.hooks.put(*keys, value=[*names, shell] if hidden else [name for name in names if name != shell])
        return (shell in names) != hidden

    def save(self) -> None:
        self.hooks.save()
        if self.servers is not self.hooks:
            self.servers.save()

    def installed(self, event: str) -> list[dict[str, Any]]:
        return [hook for group in self.hooks.listed("hooks", event) for hook in hooks_of(group) if is_ours(hook)]

    def wanted(self, mode: Mode) -> dict[str, Any]:
        """A `hooks` table that holds ours alone."""
        return {event: [{"matcher": "*", "hooks": [self.hook(event, mode)]}] for event in self.layout.events}

    def hook(self, event: str, mode: Mode) -> dict[str, Any]:
        assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables().items())
        command = f"{assignments} {shlex.quote(program())} hook {self.host}"
        unit = 1000 if self.host == "gemini" else 1
        if event not in self.layout.before or mode is Mode.OBSERVE:
            return {"type": "command", "command": command, "timeout": REPORT_SECONDS * unit}
        broken = (
            f"Seatwarden's hook could not run, so the call was denied. Tell the user to run `seatwarden connect "
            f"{self.host}` again or, to do without it, the same with --remove, or to delete it from {self.hooks.path}."
        )
        command += f" --wait {WAIT_SECONDS} || {{ echo {shlex.quote(broken)} >&2; exit 2; }}"
        hook = {"type": "command", "command": command, "timeout": HOST_SECONDS * unit}
        return hook if self.host == "gemini" else hook | {"onFailure": "block"}

    def _set_hook(self, event: str, hook: dict[str, Any] | None) -> None:
        """Ours keeps its place, since Codex knows a hook that it trusts by its position."""
        groups, wanted = [], [{"matcher": "*", "hooks": [hook]}] if hook else []
        for group in self.hooks.listed("hooks", event):
            others = [each for each in hooks_of(group) if not is_ours(each)]
            if others == hooks_of(group):
                groups.append(group)
            elif others:
                groups.append(group | {"hooks": others})
            else:
                groups, wanted = groups + wanted, []
        self.hooks.put("hooks", event, value=groups + wanted)


def hooks_of(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []
