import subprocess
import sys
import threading
import uuid
from pathlib import Path

import pytest
from pydantic import ValidationError

from agents.confine.sandbox.watchdog import Limits
from agents.errors import Failed
from agents.tools.shell.run import TOOL, Shell
from tests.support.consoles import until
from tests.support.shells import as_every_user, processes_with, tree

MIB = 1 << 20


def sleeper():
    """A name that no other process has, and a line that leaves a process of that name behind."""
    name = f"sleeper-{uuid.uuid4().hex}"
    return name, f"setsid bash -c 'trap \"\" TERM HUP; exec -a {name} sleep 300' &"


@as_every_user
def test_a_background_process_neither_delays_nor_survives_the_command(seat):
    name, background = sleeper()
    rehearsal = seat.rehearse(f"{background} echo up")
    assert (rehearsal["output"], rehearsal["exit_code"], rehearsal["timed_out"]) == ("up\n", 0, False)
    assert processes_with(name) == []


def test_nothing_waits_for_input(seat):
    rehearsal = seat.rehearse("read -p 'Sure? ' a")
    assert (rehearsal["exit_code"], rehearsal["timed_out"]) == (1, False)
    assert "No such device" in seat.look("cat /dev/tty")


@as_every_user
def test_a_time_out_kills_everything_and_discards_the_changes(seat):
    name, background = sleeper()
    for seconds in (0.1, 1e-9):
        rehearsal = seat.rehearse(f"touch a; {background} sleep 300", timeout=seconds)
        assert (rehearsal["timed_out"], rehearsal["changes"]) == (True, [])
        assert processes_with(name) == []
        assert not rehearsal.context.action_folder.exists()


@as_every_user
def test_a_stop_kills_every_descendant_and_discards_the_changes(seat):
    name, background = sleeper()
    stop = threading.Event()
    with pytest.raises(Failed) as failure:
        seat.rehearse(f"touch a; {background} echo up; sleep 300", cancelled=stop, progress=lambda text: stop.set())
    assert failure.value.code == "stopped"
    assert processes_with(name) == []
    assert tree(seat.workspace) == tree(seat.data_folder / "actions") == {}


def test_the_sandbox_dies_with_a_killed_console(tmp_path):
    name, background = sleeper()
    script = (
        "import sys, pathlib, tests.support.shells as s; s.Seat.under(pathlib.Path(sys.argv[1])).rehearse(input(), "
    )
    script += "progress=lambda text: print(text, flush=True))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[4], **pipes) as console:
        print(f"{background} echo up; sleep 300", file=console.stdin, flush=True)
        assert console.stdout.readline() == "up\n"
        assert processes_with(name)
        console.kill()
    until(lambda: not processes_with(name))


@as_every_user
def test_too_much_memory_stops_the_command(seat):
    seat.tool = Shell(Limits(memory=30 * MIB))
    rehearsal = seat.rehearse("touch a; python3 -c 'import time; a = b\"x\" * (60 << 20); time.sleep(300)'")
    assert "too much memory" in rehearsal.notes
    assert (rehearsal["timed_out"], rehearsal["changes"]) == (False, [])


@as_every_user
def test_too_many_processes_stop_the_command(seat):
    seat.tool = Shell(Limits(processes=10))
    assert "too many processes" in seat.rehearse("for i in {1..20}; do sleep 300 & done; wait").notes


def test_endless_output_stops_the_command(seat):
    seat.tool = Shell(Limits(output=MIB))
    assert "printed too much" in seat.rehearse("yes").notes


@pytest.mark.parametrize(
    "command",
    [
        "head -c 2M /dev/zero > a",
        "for i in 1 2 3; do head -c 600K /dev/zero > $i; done; sleep 300",
        "for i in 1 2 3; do truncate -s 600K $i; done",
        "touch {1..200}",
    ],
)
def test_writing_too_much_stops_the_command_and_keeps_nothing(seat, command):
    seat.tool = Shell(Limits(written=MIB, files=100))
    rehearsal = seat.rehearse(command)
    assert "wrote too much" in rehearsal.notes
    assert tree(seat.data_folder / "actions") == {}


@as_every_user
def test_a_closed_folder_does_not_hide_its_size_from_the_limit(seat):
    seat.tool = Shell(Limits(written=MIB))
    assert "wrote too much" in seat.rehearse("mkdir -m 300 d; truncate -s 600K d/{1..3}").notes


def test_an_overfull_home_is_emptied(seat):
    seat.tool = Shell(Limits(written=MIB))
    assert "wrote too much" in seat.rehearse("truncate -s 600K ~/{1..3}; sleep 300").notes
    assert seat.look("ls ~") == ""


@as_every_user
def test_folders_nested_too_deep_are_refused_and_removed(seat):
    with pytest.raises(Failed, match="nest more than"):
        seat.rehearse(f"mkdir -p {'d/' * 1200}")
    assert tree(seat.data_folder / "actions") == {}


def test_a_command_has_two_minutes_by_default():
    assert TOOL.parse({"command": "true"}).timeout == 120


@pytest.mark.parametrize(
    "args",
    [
        {"timeout": 1801},
        {"timeout": 0},
        {"timeout": float("nan")},
        {"command": ""},
        {"command": "a\0b"},
        {"command": "\ud800"},
        {"command": "é" * 70_000},
        {"network": ["https://example.com/"]},
    ],
)
def test_arguments_past_a_limit_are_refused(args):
    with pytest.raises(ValidationError):
        TOOL.parse({"command": "true", **args})
