"""Words what became of an action that the operator approved, for the pages and the terminal alike."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Outcome:
    word: str
    tone: Literal["ok", "wait", "bad", "busy"]
    detail: str = ""


def of(action: dict[str, Any]) -> Outcome:
    """`action` is as the REST API gives it."""
    result, cause = action["result"] or {}, (action["error"] or {}).get("message", "")
    match action["status"]:
        case "pending":
            return Outcome("asks again", "wait", "The command was rehearsed, and its changes wait on a new card.")
        case "queued" | "running" if action["mode"] != "executed":
            return Outcome("approved", "ok", "The agent carries it out itself.")
        case "queued" | "running":
            return Outcome("not finished", "busy")
        case "succeeded" if action["tool"] == "shell.run" and result.get("timed_out"):
            return Outcome("timed out", "wait", "The command was stopped at its time limit.")
        case "succeeded" if action["tool"] == "shell.run" and result.get("exit_code"):
            applied = " Its changes were applied." if result.get("applied") else ""
            return Outcome("exited non-zero", "wait", f"The command's exit code was {result['exit_code']}.{applied}")
        case "succeeded":
            return Outcome("done", "ok")
        case "unknown":
            return Outcome("unknown", "wait", cause)
    return Outcome(action["status"], "bad", cause)
