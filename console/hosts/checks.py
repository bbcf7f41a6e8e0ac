"""Finds problems in a connected host's settings that would keep its calls from reaching the gate.

Hosts give no warning when a hook is missing or switched off. Each fault is two sentences: the cause, and the fix.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from agents.errors import Problem
from agents.states import Mode
from console.hosts import codex_trust, extension, seat_lookup, versions
from console.hosts.configuration import Settings, layout
from console.hosts.setup import Setup

# A project's own files, and the setting and value that switch hooks off there or in the user's.
_SWITCHES = {
    "claude-code": ((".claude/settings.json", ".claude/settings.local.json"), ("disableAllHooks",), True),
    "codex": ((".codex/config.toml",), ("features", "hooks"), False),
    "gemini": ((".gemini/settings.json",), ("hooksConfig", "enabled"), False),
}
# Ways of starting a host in which it runs none of the user's hooks. Nothing that Seatwarden can install sees them.
SKIPPED_BY = {
    "claude-code": "--bare, --safe-mode, --restricted, or --setting-sources without `user`",
    "codex": "--ignore-user-config or --disable hooks",
    "gemini": "--extensions without `seatwarden`, in a folder that it does not trust",
}
# What Claude Code's --bare and --safe-mode set, and what has the same effect when it is set beforehand.
_CLAUDE_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")


def faults(host: str, mode: Mode) -> Iterator[str]:
    again = f"Run `seatwarden connect {host} --{mode}` again."
    try:
        setup = Setup(host)
        yield from (f"{fault} {again}" for fault in _entries(setup, mode))
        yield from switched_off(host)
        if outdated := versions.fault(host):
            yield outdated
        if host == "gemini":
            if not extension.is_installed(setup.wanted(mode)):
                yield f"Its extension is missing or changed, so calls in untrusted folders go unjudged. {again}"
            for folder in extension.disabled_in():
                yield f"Its extension is disabled in {folder}. Run `gemini extensions enable {extension.NAME}` there."
        if host == "claude-code":
            yield from (f"{name} is set, which switches hooks off. Unset it." for name in _switching(os.environ))
        if host == "codex" and setup.installed("PreToolUse") and codex_trust.untrusted():
            yield f"Codex does not trust the hooks, and so skips them. {again}"
    except Problem as problem:
        yield problem.message


def switched_off(host: str, project: Path | None = None) -> Iterator[str]:
    """In a project's settings or, with none given, in the user's."""
    names, keys, off = _SWITCHES[host]
    config = layout(host).servers
    # Codex lays a profile's file over its own.
    own = [config, *sorted(config.parent.glob("*.config.toml"))] if host == "codex" else [layout(host).hooks]
    try:
        for settings in map(Settings, [project / name for name in names] if project else own):
            if settings.get(*keys) is off:
                yield f"{settings.path} switches hooks off, so calls go unjudged. Remove {'.'.join(keys)} from it."
            for name in _switching(settings.get("env")):
                yield f"{settings.path} sets {name}, which switches hooks off. Remove it from env."
            if any("seatwarden" in str(name) for name in settings.listed("hooksConfig", "disabled")):
                yield f"{settings.path} disables Seatwarden's hook. Remove it from hooksConfig.disabled."
    except Problem as problem:
        yield problem.message


def connected() -> dict[str, Mode]:
    return {host: Mode(record["mode"]) for host in seat_lookup.HOSTS if (record := seat_lookup.read_record(host))}


def _entries(setup: Setup, mode: Mode) -> Iterator[str]:
    for event, (group,) in setup.wanted(mode).items():
        if not setup.installed(event):
            yield f"The {event} hook is missing from {setup.hooks.path}."
        elif group not in setup.hooks.listed("hooks", event):
            yield f"The {event} hook in {setup.hooks.path} was edited, is out of date, or is another installation's."
    if not setup.servers.get(*setup.server_key):
        yield f"The MCP server is missing from {setup.servers.path}."
    elif any(setup.servers.get(*setup.server_key, key) != value for key, value in setup.server().items()):
        yield f"The MCP server in {setup.servers.path} was edited, or is out of date."


def _switching(environment: object) -> list[str]:
    given = environment if isinstance(environment, Mapping) else {}
    return [name for name in _CLAUDE_VARIABLES if str(given.get(name)).lower() in ("1", "true", "yes", "on")]
