"""The commands that confined hosts have left running in the console's process, such as development servers.

Each has a sandbox of its own, over an overlay of the workspace that is thrown away, and no way out. A run's started
commands share one loopback with its offline commands. They end with their run, with a pause and with the console.
"""

import logging
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from django.conf import settings

from agents.confine.sandbox.loopback import SharedLoopback
from agents.confine.sandbox.process import KILLED
from agents.confine.sandbox.stage import clear_stage, remove_tree
from agents.confine.sandbox.watchdog import Limits
from agents.core import installation
from agents.drafts.background import GRACE_SECONDS, Printing
from agents.errors import Failed, Problem
from agents.models import Run
from agents.states import SeatStatus
from agents.tools.base import Context
from agents.tools.shell.rehearse import Command, run_and_discard

logger = logging.getLogger(__name__)

FOLDER = "background"
MAX_RUNNING = 8
MAX_REMEMBERED = 32
LEFT_BEHIND = "What it left in the background ended with it. Keep the server in the foreground, with no `&`."

_changing = threading.Lock()
# By run.
_groups: dict[str, "_Group"] = {}


class Started(Printing):
    def __init__(self, line: str, loopback: SharedLoopback, context: Context) -> None:
        super().__init__()
        # Why it was stopped, unless the agent did that.
        self.notes: list[str] = []
        self._stopping = threading.Event()
        work = Command(line, float("inf"), (), Limits(), loopback), replace(context, cancelled=self._stopping)
        threading.Thread(target=self._follow, args=work, name="background", daemon=True).start()

    def ask_to_stop(self, cause: str = "") -> None:
        """What it wrote is discarded anyway, so it gets no time to end by itself."""
        if self.running and not self._stopping.is_set():
            self.notes += [f"The command was stopped, because {cause}."] if cause else []
            self._stopping.set()

    def stop(self) -> None:
        self.ask_to_stop()
        self.wait(GRACE_SECONDS)

    def _follow(self, command: Command, context: Context) -> None:
        stage, exit_code = _root() / self.id, KILLED
        try:
            ending = run_and_discard(command, context, stage, self._add)
            exit_code = ending.exit_code
            self.notes += [f"The command {ending.excess}, so it was stopped."] if ending.excess else []
            self.notes += [LEFT_BEHIND] if ending.left_running else []
        except Problem as problem:
            self.notes.append(problem.message)
        except OSError as error:
            logger.exception("The started command %s broke off", self.id)
            self.notes.append(f"The command's sandbox broke off ({error.strerror}). Start it again.")
        finally:
            clear_stage(stage)
            self._end(exit_code)


@dataclass
class _Group:
    loopback: SharedLoopback = field(default_factory=SharedLoopback)
    commands: dict[str, Started] = field(default_factory=dict)

    def running(self) -> list[Started]:
        return [each for each in list(self.commands.values()) if each.running]


def begin(line: str, context: Context) -> Started:
    with _changing:
        group = _groups[context.run] = _groups.get(context.run) or _Group()
        if len(group.running()) >= MAX_RUNNING:
            raise Failed("too_many", f"The run has {MAX_RUNNING} started commands. End one with shell.stop.")
        if len(group.commands) >= MAX_REMEMBERED:
            del group.commands[next(each.id for each in group.commands.values() if not each.running)]
        started = Started(line, group.loopback, context)
        group.commands[started.id] = started
    return started


def find(run: str, process: str) -> Started:
    if (group := _groups.get(run)) and (started := group.commands.get(process)):
        return started
    message = "This run has no such process. Processes end when the console stops. Start it with shell.start."
    raise Failed("no_such_process", message)


def loopback_of(run: str) -> SharedLoopback | None:
    """None while the run has nothing running, so that its commands do not compete for ports."""
    group = _groups.get(run)
    return group.loopback if group and group.running() else None


def sweep() -> None:
    if not (groups := dict(_groups)):
        return
    runs = Run.objects.filter(ended=None).select_related("seat").in_bulk(groups)
    stopped = installation.current().stopped
    for run_id, group in groups.items():
        run = runs.get(run_id)
        if run is None or stopped or run.seat.status != SeatStatus.ACTIVE:
            for each in group.running():
                each.ask_to_stop("the operator paused or stopped the seat")
        with _changing:
            if run is None and not group.running():
                _groups.pop(run_id, None)


def start() -> None:
    """At the console's start: the commands of its last process died with that."""
    remove_tree(_root())


def stop() -> None:
    for group in list(_groups.values()):
        for each in group.running():
            each.stop()


def _root() -> Path:
    return Path(settings.HOME, FOLDER)
