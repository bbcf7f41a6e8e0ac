"""Words what became of an action, for the pages and the terminal alike.

The status `succeeded` means only that the action was carried out. Its command or request may still have gone badly.
"""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal

# The errors of these codes tell the agent how to try again.
_STALE = ("target_changed", "no_match")


@dataclass(frozen=True)
class Outcome:
    word: str
    tone: Literal["ok", "wait", "bad", "busy"]
    detail: str = ""


def bad_ending(tool: str, ending: object) -> Outcome | None:
    """How a command or request went badly, if it did. `ending` is its result, or what the audit keeps of that."""
    # A process that is stopped ends badly, as was meant.
    if not tool.startswith(("shell.", "web.")) or tool == "shell.stop":
        return None
    match ending:
        case {"timed_out": True}:
            return Outcome("timed out", "bad", "The command was stopped at its time limit.")
        case {"exit_code": int(code)} if code:
            return Outcome(f"exit {code}", "bad", f"The command ended with exit code {code}.")
        case {"status": int(code)} if code >= HTTPStatus.BAD_REQUEST:
            return Outcome(f"HTTP {code}", "bad", f"The server answered with the status {code}.")
    return None


def of(action: dict[str, Any]) -> Outcome:
    """Of an action that the operator approved, as the REST API gives it."""
    result, cause = action["result"] or {}, (action["error"] or {}).get("message", "")
    match action["status"]:
        case "pending":
            return Outcome("asks again", "wait", "The command was rehearsed, and its changes wait on a new card.")
        case "queued" | "running" if action["mode"] != "executed":
            return Outcome("approved", "ok", "The agent carries it out itself.")
        case "queued" | "running":
            return Outcome("not finished", "busy")
        case "succeeded" if bad := bad_ending(action["tool"], result):
            applied = " Its changes were applied." if result.get("applied") else ""
            # The approval itself has had its effect, so this is no failure of it.
            return Outcome(bad.word, "wait", bad.detail + applied)
        case "succeeded" if action["tool"] == "agents.delegate":
            return Outcome("started", "ok")
        case "succeeded":
            return Outcome("done", "ok")
        case "unknown":
            return Outcome("unknown", "wait", cause)
        case "failed" if action["error"] and action["error"]["code"] in _STALE:
            return Outcome("failed", "bad", "The target changed after the card was made, so nothing was done.")
    return Outcome(action["status"], "bad", cause)
