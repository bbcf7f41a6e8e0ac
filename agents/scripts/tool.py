"""The `code.run` tool, which starts a script that can do nothing but compute and call the seat's other tools.

The script itself touches nothing, so every preset allows it. `agents.loop.scripts` puts each of its calls to the gate.
"""

import hashlib

from pydantic import Field

from agents import extras
from agents.policy.touches import Effect, Kind, Touch
from agents.scripts import live
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview

MAX_CODE_LENGTH = 20_000
MAX_CALLS = 200
MAX_SECONDS = 10
MAX_MEMORY_BYTES = 64 << 20
MAX_OUTPUT_LENGTH = 30_000


class ScriptArguments(Arguments):
    code: str = Field(min_length=1, max_length=MAX_CODE_LENGTH, description="The script's Python source.")


class RunScript(Tool[ScriptArguments]):
    name = "code.run"
    description = (
        "Run a short Python script that calls your other tools, to do many calls in one turn. You get back only what "
        "it prints and its last expression. Tools are plain functions with keyword arguments and no await: "
        'files_read(path="a.txt")["text"], files_list(glob="**/*.py")["items"] (each has path and type), '
        'files_search(pattern="x")["items"] (path, line, text), shell_run(command="ls") (exit_code, output), '
        'web_fetch(url=u)["text"], or call("any-tool", {...}). Each returns a dict; check its "truncated". A denied '
        "call raises PermissionError and a failed one RuntimeError. A call that needs approval waits for it. "
        "Call tools in loops and comprehensions, not in a function given to map, filter or sorted. "
        "It is a subset of Python with json, re and math, and no files, network or sleep of its own. "
        f"Limits: {MAX_CALLS} calls, {MAX_SECONDS} s of computing, {MAX_MEMORY_BYTES >> 20} MiB, "
        f"{MAX_OUTPUT_LENGTH:,} characters of output."
    )
    arguments = ScriptArguments
    lane = live.LANE

    def resolve(self, args: ScriptArguments, context: Context) -> Resolution:
        extras.CODE.require()
        return Resolution(
            (Touch(self.name, Kind.TOOL, self.name, Effect.READ, scope=f"tool:{self.name}"),),
            Preview("run a script", passages=(Passage("Script", args.code),)),
            record={"characters": len(args.code), "sha256": hashlib.sha256(args.code.encode()).hexdigest()},
        )

    def act(self, args: ScriptArguments, resolution: Resolution, context: Context) -> Outcome:
        live.begin(context.action, context.seat, args.code)
        return Outcome({}, continues=True)


TOOL = RunScript()
