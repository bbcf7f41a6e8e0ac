"""Why a connected host's calls might not reach the gate. Hosts say nothing when a hook is missing or switched off."""

from collections.abc import Iterator
from pathlib import Path

from agents.errors import Problem
from agents.states import Mode
from console.hosts import seating, trust
from console.hosts.configuration import Settings
from console.hosts.setup import Setup

# A project's own files, and the setting and value that switch hooks off there or in the user's.
_SWITCHES = {
    "claude-code": ((".claude/settings.json", ".claude/settings.local.json"), ("disableAllHooks",), True),
    "codex": ((".codex/config.toml",), ("features", "hooks"), False),
    "gemini": ((".gemini/settings.json",), ("hooksConfig", "enabled"), False),
}


def faults(host: str, projects: list[Path]) -> Iterator[str]:
    """Each names its cause and the next step."""
    try:
        setup = Setup(host)
        yield from _entries(setup, Mode(seating.read_record(host)["mode"]))
        yield from switched_off(setup, projects)
        if host == "codex" and setup.installed(setup.layout.before) and trust.untrusted():
            yield "Codex does not trust the hooks, and so skips them. Run `seatwarden connect codex` again."
    except Problem as problem:
        yield problem.message


def switched_off(setup: Setup, projects: list[Path]) -> Iterator[str]:
    names, keys, off = _SWITCHES[setup.host]
    own = setup.servers if setup.host == "codex" else setup.hooks
    for settings in (own, *(Settings(project / name) for project in projects for name in names)):
        if settings.get(*keys) is off:
            yield f"{settings.path} switches hooks off, so calls there are not judged. Remove {'.'.join(keys)} from it."
        if any("seatwarden" in str(name) for name in settings.listed("hooksConfig", "disabled")):
            yield f"{settings.path} disables Seatwarden's hook. Remove it from hooksConfig.disabled."


def _entries(setup: Setup, mode: Mode) -> Iterator[str]:
    option = "" if mode is Mode.GATED else f" --{mode}"
    again = f"Run `seatwarden connect {setup.host}{option}` again."
    for event in (setup.layout.before, *setup.layout.after):
        if not setup.installed(event):
            yield f"The {event} hook is missing from {setup.hooks.path}. {again}"
        elif {"matcher": "*", "hooks": [setup.hook(event, mode)]} not in setup.hooks.listed("hooks", event):
            yield f"The {event} hook in {setup.hooks.path} was edited, or is another installation's. {again}"
    if not setup.servers.get(*setup.server_key):
        yield f"The MCP server is missing from {setup.servers.path}. {again}"
