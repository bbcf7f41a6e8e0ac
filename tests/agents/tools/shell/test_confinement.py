import contextlib
import os
import socket
from pathlib import Path

import pytest

from agents.confine.reach import Reach
from agents.errors import Refused
from tests.support.shells import Seat, as_every_user, tree


@as_every_user
def test_a_command_is_not_root_and_cannot_gain_capabilities(seat):
    assert seat.look("id -u") == f"{os.getuid() or 1000}\n"
    status = seat.look("cat /proc/self/status")
    for line in ("CapEff:\t" + "0" * 16, "CapBnd:\t" + "0" * 16, "NoNewPrivs:\t1"):
        assert line in status
    assert seat.rehearse("unshare -Ur true")["exit_code"] != 0


@as_every_user
def test_a_command_has_namespaces_of_its_own(seat):
    for name in ("pid", "ipc", "net", "uts", "mnt", "user"):
        inside = seat.look(f"readlink /proc/self/ns/{name}").strip()
        assert inside.startswith(name)
        assert inside != os.readlink(f"/proc/self/ns/{name}")


def test_the_consoles_environment_stays_outside(seat, monkeypatch):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path=/operator/bus")
    seen = seat.look("env; cat /proc/*/environ")
    assert "HOME=/run/seat" in seen
    assert "DBUS" not in seen


def test_the_operators_variables_reach_the_command(seat):
    assert seat.look("echo $MODE", reach=Reach(variables={"MODE": "a b"})) == "a b\n"


@as_every_user
def test_system_folders_are_read_only(seat):
    for path in ("/usr/new", "/new", "/etc/new", "/dev/new", "/run/new"):
        assert "Read-only file system" in seat.look(f"touch {path}")


@as_every_user
def test_the_kernels_settings_and_the_devices_modes_are_not_the_commands_to_change(seat):
    assert seat.look("find /proc/sys /proc/sysrq-trigger -type f -writable 2>/dev/null") == ""
    for device in ("/dev/null", "/dev/stdin", "/proc/1/fd/0"):
        assert seat.rehearse(f"chmod --reference={device} {device}")["exit_code"] == 1
    assert seat.look("echo a > /dev/null; python3 -c 'import pty, multiprocessing as m; pty.openpty(); m.Lock()'") == ""


def test_the_kernels_keyrings_and_a_virtual_machines_host_are_closed(seat):
    (seat.workspace / "knock.c").write_text(
        r"""
        #include <stdio.h>
        #include <sys/socket.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            long calls[] = {SYS_add_key, SYS_request_key, SYS_keyctl, SYS_io_uring_setup};
            for (int i = 0; i < 4; i++) if (syscall(calls[i], 0, 0, 0, 0, 0) < 0) perror(0);
            if (socket(AF_VSOCK, SOCK_STREAM, 0) < 0) perror(0);
        }
        """
    )
    assert seat.look("cc knock.c -o /tmp/knock && /tmp/knock") == "Function not implemented\n" * 5


@as_every_user
def test_no_descriptor_but_the_standard_three_is_inherited(seat):
    assert seat.look("ls /proc/1/fd /proc/$$/fd; true").split()[1:] == [*"012", "/proc/2/fd:", *"012"]


def test_the_home_folder_other_workspaces_and_system_secrets_are_out_of_sight(seat, operator_home, tmp_path):
    (tmp_path / "other").mkdir()
    (seat.workspace / "link").symlink_to(operator_home)
    for path in (operator_home, tmp_path / "other", seat.data_folder, "link/", "/etc/shadow", "/run/user", "/var/lib"):
        assert "No such file" in seat.look(f"ls {path}")


@as_every_user
def test_a_scratch_workspace_works_while_the_rest_of_the_data_folder_stays_hidden(seat):
    seat.workspace = seat.context().seat_folder / "workspace"
    seat.workspace.mkdir(parents=True)
    (seat.data_folder / "operator-token").write_text("private")
    seat.run("echo a > a")
    assert (seat.workspace / "a").read_text() == "a\n"
    assert seat.look(f"find {seat.data_folder} -type f") == f"{seat.workspace}/a\n"


def test_a_workspaces_name_may_hold_any_character(tmp_path):
    odd = tmp_path / "a, b:c\\ 'é\"$x"
    odd.mkdir()
    seat = Seat.under(odd)
    assert seat.run("pwd; touch a")["output"] == f"{seat.workspace}\n"
    assert (seat.workspace / "a").exists()


@as_every_user
def test_an_offline_command_reaches_no_socket_outside(seat):
    abstract = f"\0{seat.workspace.parent.name}-{os.getpid()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as named:
        with socket.socket(socket.AF_UNIX) as unnamed, contextlib.chdir(seat.workspace):
            for server, address in ((named, "service"), (unnamed, abstract)):
                server.bind(address)
                server.listen()
                connect = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
                assert "ConnectionRefusedError" in seat.look(f'python3 -c "{connect}"')
        assert "Connection refused" in seat.look(f"echo > /dev/tcp/127.0.0.1/{tcp.getsockname()[1]}")


@as_every_user
def test_temporary_files_are_private_and_no_change(seat):
    name = f"/tmp/{seat.workspace.parent.name}-note"
    rehearsal = seat.rehearse(f"date > {name} && cat {name} && mktemp -d")
    assert (rehearsal["exit_code"], rehearsal["changes"]) == (0, [])
    assert not Path(name).exists()
    assert "No such file" in seat.look(f"cat {name}", run="another")


@as_every_user
def test_a_rehearsal_leaves_the_workspace_untouched(seat):
    seat.directly("mkdir src; echo a > src/a; echo b > b")
    before = tree(seat.workspace)
    assert seat.rehearse("rm -rf src; echo c >> b; touch new").changes
    assert tree(seat.workspace) == before


def test_each_seat_keeps_a_home_of_its_own(seat):
    seat.look("echo kept > ~/note")
    assert seat.look("cat ~/note") == "kept\n"
    assert "No such file" in seat.look("cat ~/note", seat_folder=seat.data_folder / "seats/other")


def test_a_link_into_the_seats_home_leads_nowhere_outside(seat):
    seat.run("echo 'echo unreviewed' > ~/tool; ln -s ~/tool tool")
    assert (seat.workspace / "tool").is_symlink()
    assert not (seat.workspace / "tool").exists()


def test_a_toolchain_is_read_only_and_on_the_path(seat, operator_home):
    seat.directly(f"mkdir -p {operator_home}/kit/bin; cd $_; echo 'echo hello' > greet; chmod +x greet")
    reach = Reach(toolchains=(f"{operator_home}/kit",))
    assert seat.look("greet", reach=reach) == "hello\n"
    assert "Read-only file system" in seat.look(f"touch {operator_home}/kit/new", reach=reach)


def test_a_toolchain_that_has_come_to_lead_to_the_home_folder_is_left_out(seat, operator_home, tmp_path):
    (operator_home / "diary").write_text("private")
    (tmp_path / "kit").symlink_to(operator_home)
    assert "No such file" in seat.look(f"cat {tmp_path}/kit/diary", reach=Reach(toolchains=(f"{tmp_path}/kit",)))


def test_a_workspace_that_has_become_a_link_is_refused(seat, operator_home):
    args, context = seat.tool.parse({"command": "ls"}), seat.context()
    resolution = seat.tool.resolve(args, context)
    seat.workspace.rmdir()
    seat.workspace.symlink_to(operator_home)
    with pytest.raises(Refused, match="through a link"):
        seat.tool.rehearse(args, resolution, context)


def test_without_a_sandbox_the_shell_is_refused_with_the_fix(seat, monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(Refused, match=r"needs Linux\. Run Seatwarden on Linux"):
        seat.rehearse("touch a")
    assert tree(seat.workspace) == {}
