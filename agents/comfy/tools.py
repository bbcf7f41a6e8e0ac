"""The ComfyUI tools: `comfy.start` and `comfy.stop`, which always ask, and `comfy.run.NAME` for each workflow."""

import shlex
from dataclasses import replace
from pathlib import Path

from agents.comfy import client, graphs, outputs, process
from agents.comfy.models import RUN, START, STOP, Sidecar, Workflow
from agents.confine.egress.urls import parse_url
from agents.connectors.schemas import Schema
from agents.connectors.tool import preview_of
from agents.core import actions
from agents.core.result_text import COMFY_LANE
from agents.errors import Failed, Refused
from agents.policy.touches import Effect, Kind, Touch
from agents.secrets.access import record_use
from agents.states import Actor
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview
from vault import store
from vault.errors import VaultError


class _Control(Tool[Arguments]):
    arguments = Arguments
    always_writes = True
    # Not the workflows' lane, so that a full one cannot hold up a stop.
    lane = "comfy.control"

    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    def _resolution(self, preview: Preview) -> Resolution:
        reason = "Starting or stopping ComfyUI always needs approval."
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.SEND, always_ask=reason)
        return Resolution((touch,), preview, process.identity(self._sidecar), {"url": self._sidecar.url})


class Start(_Control):
    name = START
    description = "Start the ComfyUI server that runs the picture workflows. The operator is asked."

    def resolve(self, args: Arguments, context: Context) -> Resolution:
        sidecar = self._sidecar
        warnings = ["It runs as you, outside the sandbox."]
        folder, workspace = Path(sidecar.cwd).resolve(), context.workspace.resolve()
        if folder.is_relative_to(workspace) or workspace.is_relative_to(folder):
            warnings.append("Its folder overlaps this seat's workspace, so the seat may have changed its code.")
        facts = (Passage("Folder", sidecar.cwd), Passage("Address", sidecar.url))
        command = Passage("Command", shlex.join(sidecar.command))
        return self._resolution(Preview("start ComfyUI", tuple(warnings), facts, (command,)))

    def act(self, args: Arguments, resolution: Resolution, context: Context) -> Outcome:
        found = {"state": process.start(self._sidecar, Actor.CONSOLE, context.cancelled)}
        return Outcome(found, found)


class Stop(_Control):
    name = STOP
    description = "Stop the ComfyUI server, which frees its memory. The operator is asked."

    def resolve(self, args: Arguments, context: Context) -> Resolution:
        return self._resolution(Preview("stop ComfyUI", ("Whatever it is running or has queued is lost.",)))

    def act(self, args: Arguments, resolution: Resolution, context: Context) -> Outcome:
        process.stop_own(self._sidecar, Actor.CONSOLE)
        return Outcome({"state": "stopped"}, {"state": "stopped"})


class Run(Tool[Json]):  # type: ignore[type-var]
    always_writes = True
    additive = True
    lane = COMFY_LANE

    def __init__(self, sidecar: Sidecar, workflow: Workflow) -> None:
        self._sidecar, self._workflow = sidecar, workflow
        self.name = RUN + workflow.name
        self.digest = workflow.digest + workflow.description
        about = f"Run the ComfyUI workflow {workflow.name}, and get its pictures."
        self.description = f"{about} {workflow.description}".strip()

    def schema(self) -> Json:
        return graphs.schema(self._workflow.graph, self._workflow.inputs)

    def parse(self, args: Json) -> Json:
        # Models write null for what they leave out.
        given = {name: value for name, value in args.items() if value is not None}
        Schema(self.schema()).check(self.name, given)
        return given

    def resolve(self, args: Json, context: Context) -> Resolution:
        sidecar, workflow = self._sidecar, self._workflow
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.SEND, scope=f"tool:{self.name}", outward=True)
        preview = preview_of(f"run the ComfyUI workflow {workflow.name}", args)
        warnings = ("Its API nodes, if it has any, spend your Comfy account's credits.",) if sidecar.api_secret else ()
        preview = replace(preview, warnings=warnings, facts=(Passage("Server", sidecar.url), *preview.facts))
        state = f"{sidecar.url} {sidecar.secret} {sidecar.api_secret} {workflow.digest}"
        return Resolution((touch,), preview, state, {"workflow": workflow.digest, "arguments": list(args)})

    def act(self, args: Json, resolution: Resolution, context: Context) -> Outcome:
        sidecar, workflow = self._sidecar, self._workflow
        reach = process.reach_of(sidecar)
        if not process.is_listening(sidecar):
            fix = "Call comfy_start first." if sidecar.command else "Ask the operator to start it."
            raise Failed("not_running", f"ComfyUI is not running at {sidecar.url}. {fix}")
        job = client.Job(sidecar.url, reach, self._key(sidecar.secret, context))
        graph = graphs.filled(workflow.graph, workflow.inputs, args)
        skipped = job.submit(graph, self._key(sidecar.api_secret, context))
        entry = job.wait(workflow.timeout_seconds, context.cancelled, context.progress)
        is_local = parse_url(sidecar.url).host.is_loopback and not sidecar.api_secret
        return outputs.outcome(job, entry, skipped, "" if is_local else "ComfyUI", context)

    def _key(self, name: str, context: Context) -> str:
        if not name:
            return ""
        url = parse_url(self._sidecar.url)
        try:
            value = store.reveal(name, seat=None, host=url.host.name, port=url.port).strip()
        except VaultError as error:
            raise Refused(error.code, error.message) from None
        record_use(actions.get(context.action), name, str(url.endpoint))
        return value
