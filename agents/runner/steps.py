"""Performs an action's steps (resolve, rehearse, act and undo) on the runner's own files.

A step runs only if both the console's order and the runner's start-up flags allow it.
"""

import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import orjson

from agents.confine import changes, journal
from agents.confine.credentials.values import for_call
from agents.confine.journal import Phase
from agents.confine.reach import Reach
from agents.confine.sandbox import worktrees
from agents.confine.sandbox.stage import remove_tree
from agents.errors import Conflict, Failed, Refused, Uncertain
from agents.policy.touches import Effect
from agents.runner import hidden_paths, signing
from agents.runner.messages import (
    Answer,
    Capability,
    Done,
    Fault,
    Question,
    Report,
    Resolved,
    RunnerOptions,
    Step,
    Work,
)
from agents.runner.redaction import RemoteRedactor
from agents.tools.base import Context, Outcome, RehearsingTool, Resolution, Tool
from agents.tools.files import create, delete, edit, listing, move, read, search
from agents.tools.shell import run
from vault.redactor import Redactor

_SHAPES_ONLY = Redactor()
CONSOLE_LOST = "console_lost"
TOOLS: dict[str, Tool[Any]] = {
    module.TOOL.name: module.TOOL for module in (read, listing, search, create, edit, move, delete, run)
}


@dataclass(frozen=True)
class Caller:
    """The console, as one step sees it."""

    stopped: threading.Event
    progress: Callable[[str], None]
    ask: Callable[[Question], Answer]


class NoSecrets:
    def check(self, name: str, host: str, port: int) -> NoReturn:
        raise Refused("no_vault", "A runner has no secrets.")

    reveal = check

    def usable(self) -> dict[str, tuple[str, ...]]:
        return {}

    def exists(self, name: str) -> bool:
        return False


class StepExecutor:
    def __init__(
        self, offer: RunnerOptions, data_folder: Path, folder: Path, toolchains: tuple[str, ...], port: int
    ) -> None:
        self.offer, self.start = offer, secrets.token_hex(16)
        self._root, self._data_folder, self._folder = Path(offer.root), data_folder, folder
        self._toolchains, self._port = toolchains, port
        self._git_folder = worktrees.git_folder(self._root)

    def perform(self, capability: Capability, work: Work, caller: Caller) -> Report:
        """Each step resolves for itself, so the flags are held against what would really happen."""
        tool, context = TOOLS[capability.tool], self._context(capability, work, caller)
        args = tool.parse(work.args)
        if isinstance(tool, RehearsingTool) and not self.offer.shell:
            raise _forbidden("run commands", "--allow-shell")
        if work.args.get("network") and not self.offer.network:
            raise _forbidden("let commands reach the network", "--allow-network")
        resolution = tool.resolve(args, context)
        if any(touch.effect is Effect.CHANGE for touch in resolution.touches) and not self.offer.write:
            raise _forbidden("change files", "--allow-write")
        if capability.step is Step.RESOLVE:
            return Report(resolved=self._resolved(resolution))
        if never := next((touch.never for touch in resolution.touches if touch.never), ""):
            raise Refused("denied", never)
        if capability.step is Step.REHEARSE and isinstance(tool, RehearsingTool):
            outcome = _rehearse(tool, args, resolution, context)
        elif resolution.failure or self._state(resolution) != work.state:
            raise Failed("changed", "The target has changed meanwhile, so nothing was done. Look again and resend.")
        else:
            outcome = tool.act(args, resolution, context)
        undoable = changes.undoable(context.action_folder)
        return Report(done=Done(result=outcome.result, record=outcome.record, undoable=undoable))

    def undo(self, actions: Sequence[str]) -> Report:
        """It can be asked again after a lost reply, and then succeeds with nothing left to restore."""
        if not self.offer.write:
            raise _forbidden("change files", "--allow-write")
        folders = list(map(self._action_folder, actions))
        applied = [folder for folder in folders if journal.phase(folder) is not Phase.UNDONE]
        records = map(journal.load, filter(changes.undoable, applied))
        roots = {str(change.root) for record in records for change in record.reversal}
        if roots - {self.offer.root, self._git_folder}:
            raise Conflict("other_root", "The runner had another root then. Start it with that --root, and undo again.")
        restored = dict(zip(applied, changes.undo_all(applied), strict=True)) if applied else {}
        paths, *earlier = (restored.get(folder, []) for folder in folders)
        return Report(done=Done(result={"paths": paths, "earlier": earlier} if earlier else {"paths": paths}))

    def recover(self, capability: Capability, networked: bool) -> Report:
        """What became of a step that a crash cut short."""
        folder = self._action_folder(capability.action)
        stands = changes.recover(folder)
        if capability.step is Step.UNDO:
            return Report(fault=Fault.of(Conflict("interrupted", "The runner stopped during the undo. Undo again.")))
        if stands:
            return Report(done=Done(result=None, undoable=True))
        if networked or (stands is None and journal.phase(folder)):
            message = "The runner stopped while acting, so the action may have had its effect. Check before you repeat."
            return Report(fault=Fault.of(Uncertain("runner_lost", message)))
        return Report(fault=Fault.of(Failed("interrupted", "The runner stopped before the action had any effect.")))

    def forget(self, action: str) -> None:
        remove_tree(self._action_folder(action))

    def _action_folder(self, action: str) -> Path:
        return self._folder / "actions" / (action or "none")

    def _state(self, resolution: Resolution) -> str:
        """The root is part of it, so that an approval does not follow a runner that is restarted elsewhere."""
        return signing.digest(orjson.dumps([self.offer.root, resolution.touches, resolution.state]).decode())

    def _resolved(self, resolution: Resolution) -> Resolved:
        return Resolved(
            touches=resolution.touches,
            preview=resolution.preview,
            state=self._state(resolution),
            record=resolution.record,
            failure=Fault.of(resolution.failure) if resolution.failure else None,
            start=self.start,
            splice=resolution.splice,
        )

    def _context(self, capability: Capability, work: Work, caller: Caller) -> Context:
        acting = capability.step is not Step.RESOLVE and not work.rehearsed
        values = for_call(self._root, capability.tool, work.args, acting=acting)
        return Context(
            seat=capability.seat,
            workspace=self._root,
            data_folder=self._data_folder,
            seat_folder=self._folder / "seats" / capability.seat,
            action_folder=self._action_folder(capability.action),
            reach=Reach(
                work.private_hosts, self._toolchains, work.variables, self._git_folder, own_ports=(self._port,)
            ),
            redactor=values.added_to(RemoteRedactor(work, caller.ask) if work.ask else _SHAPES_ONLY),
            secrets=NoSecrets(),
            hidden=hidden_paths.compiled(work.hiding),
            guarded=hidden_paths.compiled(work.hiding, asks=True),
            permits=lambda touch: False,
            cancelled=caller.stopped,
            progress=caller.progress,
            rehearsed=work.rehearsed,
            action=capability.action,
        )


def _rehearse(tool: RehearsingTool[Any], args: Any, resolution: Resolution, context: Context) -> Outcome:
    # An edited command starts clean, without the change set of the one that it replaces.
    remove_tree(context.action_folder)
    try:
        return tool.rehearse(args, resolution, context)
    except Failed as failure:
        if failure.code == CONSOLE_LOST and args.network:
            raise Uncertain(failure.code, f"{failure.message} The command may have sent something.") from failure
        raise


def _forbidden(deed: str, flag: str) -> Refused:
    return Refused("runner_forbids", f"The seat's runner does not {deed}. Ask the operator to start it with {flag}.")
