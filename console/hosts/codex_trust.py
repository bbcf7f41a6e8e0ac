"""Checks and grants Codex's trust in Seatwarden's hooks.

Codex silently skips a hook that it does not trust, and only Codex itself can report the hash that it would trust.
"""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agents.errors import Problem
from console.hosts.configuration import Settings, layout
from console.hosts.setup import hooks_of, is_ours

TIMEOUT_SECONDS = 30
BY_HAND = "Start Codex, and trust Seatwarden's hooks under /hooks."


def untrusted() -> list[dict[str, Any]]:
    """Our hooks that Codex would skip, as it describes them."""
    return [hook for hook in _ours() if hook["trustStatus"] != "trusted" or not hook["enabled"]]


def grant() -> None:
    """Trust our hooks, and no others."""
    config = Settings(layout("codex").servers)
    for hook in untrusted():
        config.put("hooks", "state", hook["key"], value={"trusted_hash": hook["currentHash"]})
    config.save()


def forget(config: Settings, hooks: Settings) -> None:
    """Drop the trust in our hooks, which Codex keeps under each one's file, event and position."""
    for event, name in (("PreToolUse", "pre_tool_use"), ("PostToolUse", "post_tool_use")):
        for place, group in enumerate(hooks.listed("hooks", event)):
            if any(map(is_ours, hooks_of(group)[:1])):
                config.put("hooks", "state", f"{hooks.path}:{name}:{place}:0", value=None)


def _ours() -> list[dict[str, Any]]:
    try:
        with _app_server() as ask:
            ask("initialize", {"clientInfo": {"name": "seatwarden", "version": version("seatwarden")}})
            listed = ask("hooks/list", {"cwds": [str(Path.home())]})["data"][0]["hooks"]
        own = layout("codex").hooks.resolve()
        ours = [hook for hook in listed if is_ours(hook) and Path(hook["sourcePath"]).resolve() == own]
    except (OSError, ValueError, LookupError, StopIteration):
        raise Problem("no_codex", f"Codex could not be asked which hooks it trusts. {BY_HAND}") from None
    if not ours:
        raise Problem("hooks_off", "Codex does not load Seatwarden's hooks. Update it, or turn on its hooks feature.")
    return ours


@contextmanager
def _app_server() -> Iterator[Callable[[str, dict[str, Any]], Any]]:
    # With these off it has no reason to use the network.
    command = ["codex", "-c", "analytics.enabled=false", "-c", "features.plugins=false", "app-server"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as codex:

        def ask(method: str, params: dict[str, Any]) -> Any:
            print(json.dumps({"id": method, "method": method, "params": params}), file=codex.stdin, flush=True)
            return next(reply for reply in map(json.loads, codex.stdout or ()) if reply.get("id") == method)["result"]

        deadline = threading.Timer(TIMEOUT_SECONDS, codex.terminate)
        deadline.start()
        try:
            yield ask
        finally:
            deadline.cancel()
            codex.terminate()
