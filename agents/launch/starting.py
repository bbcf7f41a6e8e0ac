"""Starts a program whole inside a draft's sandbox.

Its run is recorded, and tainted, before the program starts. Of the operator's environment it gets nothing.
"""

import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models import Q

from agents.confine.draft.store import Store
from agents.confine.egress.gatekeeper import Gatekeeper
from agents.confine.sandbox.availability import obstacle
from agents.confine.sandbox.view import HOME, View
from agents.core import principal, pubsub, runs, seats, workspace_secrets
from agents.core.pubsub import Topic
from agents.crews.call_text import one_line
from agents.drafts import comments, lifecycle, live, opening
from agents.drafts.models import Draft
from agents.drafts.operator_shell import require_not_discarded
from agents.drafts.scrollback import BRACKETED_PASTE
from agents.drafts.terminal import Size, Terminal
from agents.errors import Conflict, Invalid
from agents.launch import catalog, command_line, home_changes, homes, launches, mcp_relay, seating
from agents.launch.command_line import Start
from agents.launch.entry import Arguments, Entry, filled
from agents.launch.models import Launch
from agents.launch.running import Running, send
from agents.models import Run, Seat
from agents.states import Actor
from audit.transaction import transactional
from vault import store

PROMPT_SECONDS = 1
MAX_TITLE_LENGTH = 100

# By draft, so that two programs never start in one.
_starting: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Request:
    # A folder in the repository, where the program starts. A draft or a seat has its own workspace to fall back on.
    folder: str = ""
    # With a draft it may be empty, for the program that ran there last.
    command: Sequence[str] = ()
    task: str = ""
    seat: str = ""
    draft: str = ""
    # The PATH on which to look for programs, by default the console's.
    path: str | None = None
    # That of its terminal. With none it gets pipes.
    size: Size | None = field(default_factory=Size)
    true_colour: bool = False
    # Its output is held back until someone attaches.
    awaits_viewer: bool = False


@dataclass(frozen=True)
class _Plan:
    request: Request
    seat: Seat
    folder: Path
    command: Sequence[str]
    file: Path
    program: str
    entry: Entry | None
    project_path: list[str]


def start(request: Request, console_port: int, keeper_of: Callable[[str], Gatekeeper]) -> tuple[Launch, list[str]]:
    """Returns what the operator should know, too. `keeper_of` gives the gate's side of a run's proxy."""
    if found := obstacle(settings.HOME):
        raise Conflict("no_sandbox", f"Launching needs the sandbox. {found.reason} {found.fix}")
    with _starting[request.draft] if request.draft else ExitStack():
        draft = lifecycle.get(request.draft) if request.draft else None
        plan = _plan(request, draft)
        home = _home_for(plan, draft)
        launch = _begin(plan, draft)
        try:
            if draft is None:
                launch.draft = opening.for_run(launch.run, writes=True)
                Store(launch.draft.folder).use_home(home)
                _record(launch)
            notes = _run(launch, plan, home, console_port, partial(keeper_of, launch.run_id))
        except BaseException:
            launches.end(launch, None)
            raise
    return launch, notes


def _plan(request: Request, draft: Draft | None) -> _Plan:
    last = draft.launches.order_by("-id").first() if draft else None
    if last and last.ended is None:
        message = f"{last.program} is running in this draft. Use `seatwarden attach`, or `seatwarden draft shell`."
        raise Conflict("draft_busy", message)
    command = request.command or (last and (last.command[:1] if catalog.find(last.program) else last.command))
    if not command or not command[0]:
        raise Invalid("no_program", "Name the program to launch, such as claude.")
    program = catalog.name_of(command[0])
    entry = catalog.find(program)
    if request.folder and not (os.path.isabs(request.folder) and os.path.isdir(request.folder)):
        raise Invalid("bad_workspace", f"{request.folder} is not a folder. Give the repository's full path.")
    folder = Path(request.folder).resolve() if request.folder else None
    seat = _seat_for(request, draft, folder, program if entry else seating.SHARED_NAME)
    if barred := principal.of_seat(seat).barred:
        advice = f"See `seatwarden status` and `seatwarden seat show {seat.name}`."
        raise Conflict("seat_barred", f"Nothing can be launched. {barred.partition('. ')[0]}. {advice}")
    if store.sealed():
        raise Conflict("sealed", "The vault is sealed, so nothing can be masked. Run `seatwarden secret unlock` first.")
    folder = folder if folder and folder.is_relative_to(seat.workspace) else seat.workspace
    path, project_path = request.path, _project_path(request, seat)
    if last and last.project_path and not project_path:
        path, project_path = ":".join([*last.project_path, path or os.environ.get("PATH", "")]), last.project_path
    seat, file = seating.find_program(seat, command[0], Path(request.folder or folder).resolve(), path)
    return _Plan(request, seat, folder, command, file, program, entry, project_path)


def _seat_for(request: Request, draft: Draft | None, folder: Path | None, stem: str) -> Seat:
    if draft:
        require_not_discarded(draft)
        if request.seat and request.seat != draft.seat.name:
            raise Invalid("other_seat", f"The draft belongs to the seat {draft.seat.name}. Leave the seat out.")
        if draft.workspace != str(draft.seat.workspace) or not Store(draft.folder).exists():
            raise Conflict("draft_lost", "The draft's files are gone, or its seat has moved. Launch without a draft.")
        return draft.seat
    if not request.seat:
        if folder is None:
            raise Invalid("bad_workspace", "Give a repository, a seat or a draft to launch the program in.")
        return seating.made_for(seating.repository_of(folder), stem, request.path)
    seat = seats.get(request.seat)
    if seat.runner:
        raise Invalid("bad_seat", f"{seat.name} works on a runner, and drafts live here. Name another seat.")
    # A seat with a scratch folder has no repository to be in.
    if folder and seat.chosen_workspace and not folder.is_relative_to(seat.workspace):
        raise Invalid("other_workspace", f"The seat {seat.name} works in {seat.workspace}. Launch it from there.")
    return seat


def _home_for(plan: _Plan, draft: Draft | None) -> Path:
    """In a draft that exists, a program with no entry keeps the home that is there."""
    if draft and not plan.entry:
        return Store(draft.folder).home
    home = homes.home_of(plan.seat, plan.program)
    if draft and (files := Store(draft.folder)).home != home:
        running = live.of(draft)
        with running.files():
            running.stop_if_unused()
            if running.running:
                raise Conflict("draft_busy", "Other programs are running in this draft. End them first.")
            files.use_home(home)
    return home


@transactional
def _begin(plan: _Plan, draft: Draft | None) -> Launch:
    run, redactor = Run(seat=plan.seat), store.redactor()
    command, task = redactor.data(list(plan.command)), redactor.text(plan.request.task)
    runs.start_launched(run, plan.program, {"command": command, "task": task})
    launch = Launch(run=run, program=plan.program, command=command, task=task, has_terminal=bool(plan.request.size))
    launch.project_path = plan.project_path
    if draft:
        lifecycle.reopen(draft, Actor.OPERATOR)
        draft.run, draft.seat, draft.submitted = run, plan.seat, None
        Draft.objects.filter(id=draft.id).update(run=run, submitted=None)
        launch.draft = draft
        _record(launch)
    return launch


@transactional
def _record(launch: Launch) -> None:
    launch.save(force_insert=True)
    # The title becomes a commit's message, and what a review sends back does not name the work.
    if not (launch.draft.title or launch.task.startswith(comments.HEADING)):
        launch.draft.title = one_line(launch.task.strip().partition("\n")[0], MAX_TITLE_LENGTH)
        Draft.objects.filter(id=launch.draft_id).update(title=launch.draft.title)
    pubsub.publish(Topic.DRAFTS)


def _run(launch: Launch, plan: _Plan, home: Path, console_port: int, keeper: Callable[[], Gatekeeper]) -> list[str]:
    draft, entry, request, notes = launch.draft, plan.entry, plan.request, []
    fields = {
        "workspace": draft.workspace,
        "folder": str(plan.folder),
        "home": HOME,
        "mcp_url": mcp_relay.URL,
        "task": launch.task,
        "conversation": str(uuid.uuid5(uuid.NAMESPACE_OID, draft.id)),
    }
    if entry:
        keys = {secret.name for secret in store.listing(plan.seat.name) if secret.hosts}
        notes = homes.furnish(home, entry, fields, keys, workspace_secrets.for_seat(plan.seat))
    home_changes.begin(draft, home, entry)
    known, running = entry.arguments if entry else Arguments(), live.of(draft)
    with ExitStack() as held:
        sandbox = held.enter_context(running.sandbox(draft))
        held.enter_context(mcp_relay.serving(sandbox, launch.run_id, console_port))
        running.own_ports.add(mcp_relay.PORT)
        held.callback(running.own_ports.discard, mcp_relay.PORT)
        command = [_inside(plan.file, sandbox.view, home), *plan.command[1:]]
        line = command_line.build(command, plan.folder, known, fields, how := _start_of(launch), batch=not request.size)
        variables = {**running.network.variables_of(launch.run_id, keeper), **_variables(plan, fields)}
        variables["PATH"] = ":".join([*plan.project_path, variables.get("PATH") or sandbox.view.environment["PATH"]])
        running.thaw()
        terminal = Terminal(sandbox, line, running.limits, variables, request.size)
        started = Running(launch, terminal, held.pop_all(), request.awaits_viewer)
    if command_line.is_typed(known, how) and launch.task and request.size:
        threading.Thread(target=_type_task, args=(started,), name="launch", daemon=True).start()
    return notes


def _type_task(started: Running) -> None:
    """It is at its prompt once it has asked for bracketed paste, and shows text that has stopped changing."""
    terminal, before = started.terminal, ""
    while terminal.exit_code is None:
        time.sleep(PROMPT_SECONDS)
        shown = started.screen.text() if terminal.scrollback.is_on(BRACKETED_PASTE) else ""
        if shown and shown == before:
            break
        before = shown
    with closing(connection), suppress(Conflict):
        send(started.launch, started.launch.task)


def _variables(plan: _Plan, fields: Mapping[str, str]) -> dict[str, str]:
    """The seat's own variables come before an entry's."""
    own = filled(plan.entry.variables, fields) if plan.entry else {}
    ours = {"SEATWARDEN_MCP_URL": mcp_relay.URL, "SEATWARDEN_TASK": fields["task"]}
    colour = {"COLORTERM": "truecolor"} if plan.request.true_colour else {}
    return {name: value for name, value in (own | colour).items() if name not in plan.seat.variables} | ours


def _project_path(request: Request, seat: Seat) -> list[str]:
    """The operator's PATH entries in the workspace. Without an active `.venv`, tests would run on other packages."""
    folders = (os.path.realpath(each) for each in (request.path or "").split(":") if os.path.isabs(each))
    return [folder for folder in folders if Path(folder).is_relative_to(seat.workspace)]


def _inside(file: Path, view: View, home: Path) -> str:
    """The path at which the sandbox has the program."""
    if file.is_relative_to(view.overlays[0].folder):
        return str(file)
    real = file.resolve()
    # A toolchain is mounted under the name that it was found by, which may lead through a link.
    targets = {folder: Path(folder).resolve() for folder in view.toolchains}
    names = (folder / real.relative_to(target) for folder, target in targets.items() if real.is_relative_to(target))
    if shown := real if view.shows(real) else next(names, None):
        return str(file if view.shows(file) else shown)
    return f"{HOME}/{homes.copy_program(home, file)}"


def _start_of(launch: Launch) -> Start:
    draft = launch.draft
    earlier = Launch.objects.filter(program=launch.program, draft__seat=draft.seat_id).exclude(id=launch.id)
    last = earlier.filter(draft=draft).order_by("-id").first()
    if last is None:
        return Start.NEW
    others = earlier.exclude(draft=draft).filter(Q(ended=None) | Q(ended__gt=last.started))
    return Start.RESUME if others.exists() else Start.RESUME_LATEST
