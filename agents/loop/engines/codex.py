"""The engine that uses the operator's own Codex CLI as a model.

Codex's own tools are all disabled, and its sign-in is never opened here. Each turn is one `codex exec` in an empty
folder. Codex is sent the transcript as text and replies with the tool calls that it wants, which go to the gate like
any model's.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import orjson
from pydantic import BaseModel, ConfigDict, ValidationError

from agents import ids
from agents.core import installation
from agents.crews.models import Role
from agents.crews.providers import Model
from agents.crews.usage import Usage
from agents.loop.engines.base import (
    REPLY_SECONDS,
    Entry,
    NoReply,
    Prompt,
    Reply,
    ToolCall,
    TransientFailure,
    interrupted,
)
from agents.tools.base import Json
from vault import store

# The last two lead to the keyring, where Codex may keep its sign-in.
PASSED_ON = ("PATH", "HOME", "CODEX_HOME", "LANG", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")
SIGN_IN_STORE = "cli_auth_credentials_store"
STOP_CHECK_SECONDS = 0.1
FLAGS = (
    "--json",
    "--ephemeral",
    "--ignore-user-config",
    "--ignore-rules",
    "--skip-git-repo-check",
    "--sandbox=read-only",
)
SETTINGS = {
    "approval_policy": "never",
    "web_search": "disabled",
    "analytics.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "project_doc_max_bytes": 0,
}
# Codex takes these tools from its description of a model, whichever features are off.
NO_TOOLS: Json = {
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "tool_mode": None,
    "multi_agent_version": None,
}
HARMLESS_ITEMS = ("agent_message", "reasoning", "error")
HOW_TO_CALL = """

You are sent the conversation so far, one JSON object a line, and write your next message in it. To use tools, list \
them in `calls`, each with its arguments as a JSON object in a string; their results come in your next turn. The tools:
"""


class Wanted(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str
    args: str


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    calls: list[Wanted]


def ask(model: Model, prompt: Prompt, stopped: threading.Event) -> Reply:
    with tempfile.TemporaryDirectory(prefix="seatwarden-codex-") as name:
        folder = Path(name)
        _require_sign_in(folder, stopped)
        arguments = _arguments(model, prompt, folder, stopped)
        history = b"\n".join(orjson.dumps(_line(entry)) for entry in prompt.entries)
        output = _codex(["exec", *arguments, "-"], folder, stopped, history)
    return _reply([orjson.loads(line) for line in output.splitlines()])


def _require_sign_in(folder: Path, stopped: threading.Event) -> None:
    if not shutil.which("codex"):
        raise NoReply("no_codex", "Codex is not on the console's PATH. Install it, then start the console again.", True)
    status = _run(["login", "status"], folder, stopped)
    if status.returncode:
        said = store.redactor().text(_last_line(status.stderr))
        raise NoReply("not_signed_in", f"Codex is not signed in. Run `codex login`. ({said})", free=True)


def _sign_in_store() -> Json:
    """The one setting of the operator's that a turn needs: without it, Codex looks only in its file."""
    path = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    with suppress(OSError, ValueError, KeyError):
        return {SIGN_IN_STORE: tomllib.loads(path.read_text("utf-8-sig"))[SIGN_IN_STORE]}
    return {}


def _arguments(model: Model, prompt: Prompt, folder: Path, stopped: threading.Event) -> list[str]:
    # Asked of Codex itself, so that what a later release adds is off too.
    features = [line.split() for line in _codex(["features", "list"], folder, stopped).decode().splitlines()]
    described = {
        each["slug"]: each for each in orjson.loads(_codex(["debug", "models", "--bundled"], folder, stopped))["models"]
    }
    if model.name not in described:
        raise NoReply("unknown_model", f"Codex has no model {model.name}. It has {', '.join(described)}.", free=True)
    (folder / "models.json").write_bytes(orjson.dumps({"models": [described[model.name] | NO_TOOLS]}))
    (folder / "answer.json").write_bytes(orjson.dumps(Answer.model_json_schema()))
    (folder / "instructions.md").write_bytes((prompt.instructions + HOW_TO_CALL).encode() + orjson.dumps(prompt.tools))
    pictures = [picture for entry in prompt.entries for picture in entry.pictures]
    names = [f"{number}.{picture.media_type.removeprefix('image/')}" for number, picture in enumerate(pictures)]
    for name, picture in zip(names, pictures, strict=True):
        (folder / name).write_bytes(picture.data)
    files = {
        "model_catalog_json": str(folder / "models.json"),
        "model_instructions_file": str(folder / "instructions.md"),
    }
    settings = SETTINGS | files | _sign_in_store() | _endpoint(model.provider.url)
    return [
        *(f"--image={name}" for name in names),
        *FLAGS,
        f"--model={model.name}",
        f"--output-schema={folder / 'answer.json'}",
        *(f"--disable={name}" for name, *stage, on in features if on == "true" and stage != ["removed"]),
        *(f"--config={name}={orjson.dumps(value).decode()}" for name, value in settings.items()),
    ]


def _endpoint(url: str) -> Json:
    chosen = {"name": "chosen", "base_url": url, "requires_openai_auth": True}
    settings = {f"model_providers.chosen.{name}": value for name, value in chosen.items()}
    return {"model_provider": "chosen", **settings} if url else {}


def _line(entry: Entry) -> Json:
    if entry.role == Role.TOOL:
        attached = {"pictures_attached": len(entry.pictures)} if entry.pictures else {}
        return {"you_called": entry.tool, "args": entry.args, "result": entry.text} | attached
    return {"you" if entry.role == Role.MODEL else str(entry.role): entry.text}


def _codex(arguments: list[str], folder: Path, stopped: threading.Event, given: bytes = b"") -> bytes:
    done = _run(arguments, folder, stopped, given)
    if not done.stdout:
        raise _failure(_last_line(done.stderr))
    return done.stdout


def _last_line(complaints: bytes) -> str:
    return complaints.decode(errors="replace").strip().rpartition("\n")[2]


def _run(
    arguments: list[str], folder: Path, stopped: threading.Event, given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    if proxy := installation.current().proxy:
        environment["HTTPS_PROXY"] = proxy
    deadline = time.monotonic() + REPLY_SECONDS
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given)
        stdin.seek(0)
        with subprocess.Popen(
            ["codex", *arguments],
            cwd=folder,
            env=environment,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            while not stopped.is_set() and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    output, complaints = process.communicate(timeout=STOP_CHECK_SECONDS)
                    return subprocess.CompletedProcess(arguments, process.returncode, output, complaints)
            os.killpg(process.pid, signal.SIGKILL)
    raise interrupted()


def _reply(events: list[Json]) -> Reply:
    items = [event["item"] for event in events if "item" in event]
    if own := [item["type"] for item in items if item["type"] not in HARMLESS_ITEMS]:
        raise NoReply("ungated_tool", f"This release of Codex kept a tool of its own ({own[0]}). Use another provider.")
    ending = events[-1]
    if ending["type"] != "turn.completed":
        raise _failure(ending.get("error", {}).get("message", "it ended without a reply"))
    said = [item["text"] for item in items if item["type"] == "agent_message"]
    try:
        answer = Answer.model_validate_json(said[-1] if said else "")
    except ValidationError:
        raise TransientFailure("bad_reply", "Codex did not answer in the form that it was asked for.") from None
    counts = ending["usage"]
    usage = Usage(counts["input_tokens"], counts["output_tokens"], counts["cached_input_tokens"])
    calls = tuple(ToolCall(ids.new(), wanted.tool, wanted.args) for wanted in answer.calls)
    return Reply(answer.text, calls, usage if usage.input_tokens else None)


def _failure(words: str) -> NoReply:
    """Codex has already tried again wherever that could help."""
    return NoReply(
        "codex_failed",
        f"Codex failed: {store.redactor().text(words)}. Check that `codex exec hello` works in a terminal.",
    )
