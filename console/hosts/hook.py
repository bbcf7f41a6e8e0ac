"""The hook client (`seatwarden hook HOST`), which a host runs to ask the console about each tool call.

A host lets a call through when its hook fails, so here every failure is turned into a denial. The hook starts once for
each call, which is why it and the modules that it uses import so little.
"""

import hashlib
import json
import os
import signal
import sys
import time

from agents.errors import Problem
from console.hosts import file_facts, seat_lookup
from console.local import loopback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# Inside the shortest time that any host gives a hook by default. `connect` raises both.
DEFAULT_WAIT_SECONDS = 40
GRACE_SECONDS = 10
POLL_SECONDS = 25
MAX_ERROR_LENGTH = 500
MAX_HEAD_BYTES = 16384

_AFTER = ("PostToolUse", "PostToolUseFailure", "AfterTool")
_PROMPTS = ("UserPromptSubmit", "BeforeAgent")
_FIELDS = {"hook_event_name": str, "cwd": str, "tool_name": str, "tool_input": dict}
_STILL_PENDING = (
    "The operator has not answered yet, so nothing was done. This is not a no: the request is still pending as "
    "{action}. Do other work or tell the user, and repeat exactly this call later; an approval will let it through."
)


def main(host: str, wait: int = DEFAULT_WAIT_SECONDS) -> None:
    signal.signal(signal.SIGALRM, _time_out)
    signal.alarm(wait + GRACE_SECONDS)
    gating, event = True, {}
    try:
        event = _event()
        gating = event.get("hook_event_name") not in _AFTER
        seat = seat_lookup.SeatLookup(host, str(event.get("cwd", "/")))
        gating = gating and not seat.observing
        ask = _screen_prompt if event.get("hook_event_name") in _PROMPTS else _converse
        reply = ask(seat, event, time.monotonic() + (wait if gating else 0))
    except BaseException as error:
        reply = {"step": "deny", "reason": _explain(error, host)}
    signal.alarm(0)
    if gating:
        _answer(reply, host == "claude-code" and event.get("hook_event_name") == "PreToolUse")


def _event() -> "Json":
    try:
        return dict(json.loads(sys.stdin.buffer.read()))
    except (ValueError, TypeError, RecursionError):
        return {}


def _screen_prompt(seat: seat_lookup.SeatLookup, event: "Json", deadline: float) -> "Json":
    """Judge each file that it attaches as a read. A prompt that attaches none needs no console."""
    from console.hosts import attachments

    allowed, reason = [], ""
    for path in attachments.of(seat.host, str(event.get("prompt")), str(event.get("cwd"))):
        read = event | {"tool_name": attachments.READ_TOOLS[seat.host], "tool_input": {"file_path": path}}
        reply = _converse(seat, read, deadline)
        if reply["step"] not in ("allow", "pass"):
            reason = f"The prompt was not sent, since it attaches {path}. Seatwarden said: {reply.get('reason')}"
            break
        allowed.append(read)
    for read in allowed:
        _converse(seat, read | {"hook_event_name": _AFTER[0], "error": reason and "The prompt was not sent."}, 0)
    return {"step": "deny" if reason else "pass", "reason": reason}


def _converse(seat: seat_lookup.SeatLookup, event: "Json", deadline: float) -> "Json":
    call, run = _call(seat, event), str(event.get("session_id", ""))
    token, url = seat.token(), seat.url()
    extra: Json = {}
    notified = False
    while True:
        reply = loopback.post(url, "/hooks", token, call | extra, run)
        match reply["step"]:
            case "look":
                extra = {"seen": file_facts.look(reply["look"], reply["skip"])}
            case "again":
                extra = {}
            case "wait":
                if not (notified or seat.observing):
                    from console.hosts import desktop

                    desktop.notify(reply["notice"])
                    notified = True
                if (left := deadline - time.monotonic()) <= 0:
                    return {"step": "deny", "reason": _STILL_PENDING.format(action=reply["action"])}
                extra = {"awaiting": reply["action"], "wait": min(left, POLL_SECONDS), "input": {}}
            case _:
                return reply


def _call(seat: seat_lookup.SeatLookup, event: "Json") -> "Json":
    if not all(isinstance(event.get(name), kind) for name, kind in _FIELDS.items()):
        message = f"Seatwarden's hook needs a tool call on stdin: a JSON object with {', '.join(_FIELDS)}."
        raise Problem("bad_event", f"{message} Tell the user, who may need to update Seatwarden.")
    tool, given = event["tool_name"], event["tool_input"]
    call_id = event.get("parent_tool_use_id") if tool == "apply_patch" else None
    call_id = call_id or event.get("tool_use_id") or _fingerprint(tool, given)
    call = {"host": seat.host, "call_id": call_id, "tool": tool, "cwd": os.path.realpath(event["cwd"])}
    if event["hook_event_name"] in _AFTER:
        return call | {"stage": "after", "error": _error(event)}
    return call | {
        "stage": "before",
        "input": given,
        "server": _server(event),
        "machine_token": seat.record.get("token", ""),
        "repository": seat.repository,
        "root": seat.fit_root,
        "private": [seat_lookup.data_folder()],
        **{name: fact for name, fact in _facts(seat, event).items() if fact},
    }


def _facts(seat: seat_lookup.SeatLookup, event: "Json") -> "Json":
    """What the console must know of this host, and can learn only here."""
    if seat.host == "claude-code":
        # As in claude-code_2-1-358_harness.
        name, _, rest = os.environ.get("AI_AGENT", "").replace("/", "_").partition("_")
        version = rest.partition("_")[0].replace("-", ".")[:50] if name == seat.host else ""
        unhooked = event["tool_name"] == "Skill" and bool(seat.record) and not seat.record.get("hooks_skills")
        return {"version": version, "skills_unhooked": unhooked}
    if seat.host == "codex":
        return {"version": _codex_version(event.get("transcript_path"))}
    path = str(event["tool_input"].get("file_path"))
    first = path.replace("\\", "/").partition("/")[0]
    spellings = (path, *([] if first == "@" else [first])) if path.startswith("@") else ()
    literal = any(os.path.exists(os.path.normpath(os.path.join(event["cwd"], each))) for each in spellings)
    return {"at_sign_is_literal": literal, "in_editor": "GEMINI_CLI_IDE_WORKSPACE_PATH" in os.environ}


def _codex_version(transcript: str | None) -> str:
    """That of the running package or, where Codex was not installed by npm, of the one that began the conversation."""
    package = os.environ.get("CODEX_MANAGED_PACKAGE_ROOT")
    for path, key in ((package and f"{package}/package.json", b'"version":'), (transcript, b'"cli_version":')):
        if path and os.path.isfile(path):
            with open(path, "rb") as file:
                value = file.read(MAX_HEAD_BYTES).partition(key)[2].lstrip(b' "').partition(b'"')[0]
            return value[:50].decode(errors="replace")
    return ""


def _fingerprint(tool: str, given: "Json") -> str:
    """Gemini gives a call no id. Before it reports one it may fill in limits, or correct the text of an edit."""
    lasting = given.get("file_path") or {name: value for name, value in given.items() if isinstance(value, str)}
    return hashlib.sha256(json.dumps([tool, lasting], sort_keys=True).encode()).hexdigest()


def _server(event: "Json") -> tuple[str, str] | None:
    if context := event.get("mcp_context"):
        return context["server_name"], context["tool_name"]
    if server := event.get("mcp_server"):
        # A repository's own configuration could give any program our server's name.
        borrowed = server["name"] == "seatwarden" and server.get("source") == "project"
        tool = event["tool_name"].removeprefix(f"mcp__{server['name']}__")
        return "project-seatwarden" if borrowed else server["name"], tool
    return None


def _error(event: "Json") -> str:
    response = event.get("tool_response")
    error = event.get("error") or (response.get("error") if isinstance(response, dict) else None)
    if event["tool_name"] == "apply_patch" and isinstance(response, str) and response.startswith("Exit code: 1"):
        error = "The patch did not apply."
    if not error:
        return ""
    line = str(error.get("message", "") if isinstance(error, dict) else error).partition("\n")[0]
    # A long line is left out, not cut: half of a secret would get past the redactor.
    return line if 0 < len(line) <= MAX_ERROR_LENGTH and line.isprintable() else "The host reported a failure."


def _explain(error: BaseException, host: str) -> str:
    removal = f"`seatwarden connect {host} --remove` takes Seatwarden out of the way."
    if not isinstance(error, Problem):
        cause = f"Seatwarden's hook failed ({type(error).__name__}), so the call was denied."
        return f"{cause} Tell the user: `seatwarden doctor` looks for the cause, and {removal}"
    if error.code == "not_running":
        return f"Tell the user this: {error.message} Or {removal}"
    if error.code == "no_valid_token":
        return f"Seatwarden refused this hook's token. Tell the user to run `seatwarden connect {host}` again."
    return error.message


def _answer(reply: "Json", spares_prompt: bool) -> None:
    """The one form of denial that all three hosts honour, and Claude Code's form that spares its own prompt."""
    if reply["step"] not in ("allow", "pass"):
        print(json.dumps({"decision": "block", "reason": reply.get("reason") or "Seatwarden denied the call."}))
    elif reply["step"] == "allow" and spares_prompt:
        allowed = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        note = {"additionalContext": reply["reason"]} if reply.get("reason") else {}
        print(json.dumps({"hookSpecificOutput": allowed | note}))


def _time_out(*_: object) -> None:
    raise Problem("timed_out", "Seatwarden gave no answer in time, so the call was denied. Try it again.")
