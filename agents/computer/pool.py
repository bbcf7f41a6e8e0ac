"""The pool of open computers, each of which is one run's browser and desktop.

Their number is capped. A computer is closed when its run ends, when it has been idle for long, or when the console
stops.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from agents.computer.machine import Machine, root_folder
from agents.confine.sandbox.stage import remove_tree
from agents.core import lineage
from agents.core.principal import Principal
from agents.errors import Failed
from agents.models import Action, Installation, Run, Seat
from agents.states import UNFINISHED, SeatStatus
from agents.tools.computer_access import LANE

MAX_OPEN = 6
IDLE_SECONDS = 15 * 60
STOP_SECONDS = 10

_machines: dict[str, Machine] = {}
_changing = threading.Lock()


def start() -> None:
    """Clear away what a crash left."""
    remove_tree(root_folder())


def stop() -> None:
    for machine in list(_machines.values()):
        _close(machine, STOP_SECONDS)


def find(run_id: str) -> Machine | None:
    return _machines.get(run_id)


def of_seat(seat: Seat) -> list[Machine]:
    return [machine for machine in list(_machines.values()) if machine.run.seat_id == seat.id]


@contextmanager
def browsers_closed(seat: Seat) -> Iterator[None]:
    """For a change to the seat's logins. An open browser would stay signed in, and later save its cookies over it."""
    with ExitStack() as turns:
        for machine in of_seat(seat):
            turns.enter_context(machine.turn_within(STOP_SECONDS))
            if machine.browser and machine.kept_cookies is not None:
                machine.hand_back()
                machine.browser.close()
                machine.kept_cookies = None
        yield


def machine_for(run: Run) -> Machine:
    """The run's computer. At the cap, the one that has been idle the longest makes room."""
    if machine := find(run.id):
        return machine
    with _changing:
        if run.id not in _machines and len(_machines) >= MAX_OPEN:
            spare = (machine for machine in _unneeded() if not machine.controlled)
            if not any(map(_close, spare)):
                raise Failed("no_room", f"All {MAX_OPEN} computers are in use. Try again later.")
        return _machines.setdefault(run.id, Machine(run))


def sweep() -> None:
    """Close the computers that are done with, and take the network from those whose seats may not act."""
    if not _machines:
        return
    as_of = time.monotonic()
    machines, unneeded, installation = list(_machines.values()), _unneeded(), Installation.objects.get()
    runs = Run.objects.select_related("seat").in_bulk([machine.run.id for machine in machines])
    for machine in machines:
        run = runs.get(machine.run.id)
        if run is None or run.ended or run.seat.status == SeatStatus.RETIRED:
            _close(machine)
            continue
        if machine.browser:
            barred = Principal(run.seat, run, installation).barred or lineage.of(run).barred
            machine.browser.perimeter.set_barred(bool(barred), as_of)
        spent = not machine.screen or time.monotonic() - machine.last_used > IDLE_SECONDS
        if spent and machine in unneeded:
            _close(machine)


def _unneeded() -> list[Machine]:
    """Those for which no action waits or runs, the longest idle first."""
    machines = sorted(_machines.copy().values(), key=lambda machine: machine.last_used)
    busy = Action.objects.filter(status__in=UNFINISHED, lane=LANE).values_list("run_id", flat=True)
    needed = set(busy)
    return [machine for machine in machines if machine.run.id not in needed]


def _close(machine: Machine, patience: float = 0) -> bool:
    """False if it is in use."""
    with suppress(Failed), machine.turn_within(patience):
        try:
            machine.close()
        finally:
            _machines.pop(machine.run.id, None)
        return True
    return False
