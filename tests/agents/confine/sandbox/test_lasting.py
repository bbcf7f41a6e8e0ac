import os
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from agents.confine import paths
from agents.confine.reach import Reach
from agents.confine.sandbox import process
from agents.confine.sandbox.lasting import LastingSandbox
from agents.confine.sandbox.seat_view import seat_view
from agents.confine.sandbox.stage import remove_tree
from agents.confine.sandbox.view import Overlay
from agents.confine.sandbox.watchdog import Limits
from agents.confine.stopping import NEVER_STOPPED
from tests.support.consoles import ROOT, until

CONFINEMENT = """
grep -E '^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp|Seccomp_filters|SigIgn|SigBlk|Umask):' /proc/self/status
cut -d' ' -f5,6 /proc/self/mountinfo; env | sort; ulimit -a; hostname; ls /proc/self/fd; readlink /proc/self/fd/0
cat /proc/self/oom_score_adj /proc/self/cgroup; cut -d: -f1 /proc/net/dev; unshare -U true 2>/dev/null; echo $?
"""
SERVER = "python3 -m http.server 3000 --bind 127.0.0.1"


def make_view(folder):
    stage, workspace = folder / "draft", folder / "project"
    for place in (workspace, *(stage / name for name in ("upper", "work", "lower", "home", "tmp"))):
        place.mkdir(parents=True)
    overlay = Overlay(workspace, upper="upper", work="work", source=stage / "lower")
    return replace(seat_view(stage, (overlay,), Reach(), folder, stage / "home"), temporary=stage / "tmp")


def run(sandbox, line):
    with sandbox.spawn(line, Limits()) as command:
        return b"".join(command.output()).decode(), command.wait()


def compare_with_single_command(folder):
    view, printed = make_view(folder), bytearray()
    process.run(view, CONFINEMENT, seconds=60, limits=Limits(), cancelled=NEVER_STOPPED, output=printed.extend)
    with closing(LastingSandbox(view)) as sandbox:
        output, _ = run(sandbox, CONFINEMENT)
        run(sandbox, "echo inside >a")
        with sandbox.files() as root, open(paths.open_file(root, "a")) as file:
            assert file.read() == "inside\n"
        assert not sandbox.processes.running()
    assert output == printed.decode(), set(output.splitlines()) ^ set(printed.decode().splitlines())
    assert "CapBnd:\t0000000000000000" in output
    assert "Seccomp:\t2" in output


@pytest.fixture
def sandbox(tmp_path):
    with closing(LastingSandbox(make_view(tmp_path))) as started:
        yield started


def test_a_joined_command_is_confined_exactly_like_a_single_one(tmp_path):
    compare_with_single_command(tmp_path)


def test_that_also_holds_for_an_ordinary_user():
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o777)
    script = f"""
import os, pathlib, sys
from {__name__} import compare_with_single_command
if os.getuid() == 0:
    os.setgroups([]), os.setgid(65534), os.setuid(65534)
    import ctypes; ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)
    sys.executable = "/usr/bin/python3"
compare_with_single_command(pathlib.Path(sys.argv[1]))
"""
    try:
        done = subprocess.run([sys.executable, "-c", script, folder], cwd=ROOT, capture_output=True, text=True)
    finally:
        remove_tree(folder)
    assert done.returncode == 0, done.stderr


def test_processes_files_and_ports_last_between_commands_and_end_with_the_sandbox(sandbox, tmp_path):
    assert run(sandbox, f"echo t >/tmp/t; echo h >~/h; echo w >w; {SERVER} & exit 3") == ("", 3)
    assert run(sandbox, "cat /tmp/t ~/h w") == ("t\nh\nw\n", 0)
    until(lambda: sandbox.processes.ports() == [3000])
    # The server logs each request to the pipe of a command that has ended.
    for _ in range(2):
        with sandbox.connect(3000, 10) as connection, connection.makefile("rb") as reply:
            connection.sendall(b"GET /w HTTP/1.0\r\n\r\n")
            assert reply.read().endswith(b"w\n")
    with pytest.raises(ConnectionRefusedError):
        sandbox.connect(3001, 10)
    assert os.listdir(tmp_path / "project") == []
    sandbox.close()
    assert not sandbox.processes.running()
    with closing(LastingSandbox(sandbox.view)) as again:
        assert run(again, "cat /tmp/t ~/h w") == ("t\nh\nw\n", 0)


def test_killing_a_command_ends_its_daemons_and_spares_other_commands(sandbox):
    run(sandbox, "tail -f /dev/null &")
    with sandbox.spawn("(setsid sleep 600 &); sleep 600", Limits()) as command:
        until(lambda: [each.name for each in sandbox.processes.running()].count("sleep") == 2)
        command.kill()
        assert command.wait() == process.KILLED
    assert [each.name for each in sandbox.processes.running()] == ["tail"]
    run(sandbox, "kill -KILL -1 1")
    assert run(sandbox, "echo alive") == ("alive\n", 0)


def test_a_link_left_where_the_workspace_is_mounted_is_not_followed(tmp_path):
    view = make_view(tmp_path)
    view = replace(view, overlays=(replace(view.overlays[0], folder=Path("/tmp/above/project")),))
    (outside := tmp_path / "outside").mkdir()
    (view.temporary / "above").symlink_to(f"/oldroot{outside}")
    with closing(LastingSandbox(view)) as sandbox:
        assert run(sandbox, "pwd -P") == ("/tmp/above/project\n", 0)
    assert os.listdir(outside) == []


def test_a_command_can_have_a_terminal_and_the_console_a_listener(sandbox):
    with sandbox.new_socket() as listener:
        listener.bind(("127.0.0.1", 3128))
        listener.listen()
        with sandbox.spawn("tty >/dev/tcp/127.0.0.1/3128; echo done", Limits(), terminal=True) as command:
            assert b"".join(command.output()) == b"done\r\n"
        with listener.accept()[0] as connection:
            assert connection.recv(100, socket.MSG_WAITALL) == b"/dev/pts/0\n"
