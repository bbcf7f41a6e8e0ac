"""Why a connected host's calls might not reach the gate. Hosts say nothing when a hook is missing or switched off.

Each fault is two sentences: the cause, and the fix.
"""

from collections.abc import Iterator
from pathlib import Path

from agents.errors import Problem
from agents.states import Mode
from console.hosts import seating, trust
from console.hosts.configuration import Settings, layout
from console.hosts.setup import Setup

# A project's own files, and the setting and value that switch hooks off there or in the user's.
_SWITCHES = {
    "claude-code": ((".claude/settings.json", ".claude/settings.local.json"), ("disableAllHooks",), True),
    "codex": ((".codex/config.toml",), ("features", "hooks"), False),
    "gemini": ((".gemini/settings.json",), ("hooksConfig", "enabled"), False),
}


def faults(host: str, mode: Mode) -> Iterator[str]:
    again = f"Run `seatwarden connect {host}{'' if mode is Mode.GATED else f' --{mode}'}` again."
    try:
        setup = Setup(host)
        yield from (f"{fault} {again}" for fault in _entries(setup, mode))
        yield from switched_off(host)
        if host == "codex" and setup.installed(setup.layout.before) and trust.untrusted():
            yield f"Codex does not trust the hooks, and so skips them. {again}"
    except Problem as problem:
        yield problem.message


def switched_off(host: str, project: Path | None = None) -> Iterator[str]:
    """In a project's settings or, with none given, in the user's."""
    names, keys, off = _SWITCHES[host]
    own = layout(host).servers if host == "codex" else layout(host).hooks
    try:
        for settings in map(Settings, [project / name for name in names] if project else [own]):
            if settings.get(*keys) is off:
                yield f"{settings.path} switches hooks off, so calls go unjudged. Remove {'.'.join(keys)} from it."
            if any("seatwarden" in str(name) for name in settings.listed("hooksConfig", "disabled")):
                yield f"{settings.path} disables Seatwarden's hook. Remove it from hooksConfig.disabled."
    except Problem as problem:
        yield problem.message


def connected() -> dict[str, Mode]:
    return {host: Mode(record["mode"]) for host in seating.HOSTS if (record := seating.read_record(host))}


def _entries(setup: Setup, mode: Mode) -> Iterator[str]:
    for event in (setup.layout.before, *setup.layout.after):
        if not setup.installed(event):
            yield f"The {event} hook is missing from {setup.hooks.path}."
        elif {"matcher": "*", "hooks": [setup.hook(event, mode)]} not in setup.hooks.listed("hooks", event):
            yield f"The {event} hook in {setup.hooks.path} was edited, or is another installation's."
    if not setup.servers.get(*setup.server_key):
        yield f"The MCP server is missing from {setup.servers.path}."
