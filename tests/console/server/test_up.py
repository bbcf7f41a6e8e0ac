import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from console.local.data_folder import DATABASE
from console.local.port import PORT
from tests.support.consoles import COMMAND, ROOT, Console, until
from tests.support.sites import Reply, site


@pytest.fixture
def own_console(tmp_path):
    """Starting and stopping are the subject here, so nothing is done beforehand."""
    with Console(tmp_path, afresh=True) as console:
        yield console


def one_line(done):
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    return line


def test_a_second_console_on_the_same_data_folder_is_refused_in_one_line(console):
    assert "already running" in one_line(console.cli("up", "--port", 0, check=False))
    assert console.cli("status").returncode == 0


def test_a_busy_port_is_refused_in_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]

        line = one_line(Console(tmp_path).cli("up", "--port", port, check=False))

    assert str(port) in line
    assert "--port" in line


def test_a_database_from_a_later_release_is_refused(own_console):
    own_console.stop()
    with sqlite3.connect(own_console.home / DATABASE) as database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('agents', '9999_later', '2099-01-01')"
        )

    assert "later release" in one_line(own_console.cli("up", "--port", 0, check=False))


def test_a_damaged_database_is_refused_in_one_line_and_left_as_it_is(tmp_path):
    console = Console(tmp_path)
    console.home.mkdir()
    (console.home / DATABASE).write_text("no database" * 1000)

    assert "seatwarden doctor" in one_line(console.cli("up", "--port", 0, check=False))
    assert (console.home / DATABASE).read_text() == "no database" * 1000


def test_a_folder_in_other_use_is_not_made_the_data_folder(tmp_path):
    console = Console(tmp_path)
    (console.home / "Documents").mkdir(parents=True)
    console.home.chmod(0o755)

    assert "Documents" in one_line(console.cli("up", "--port", 0, check=False))
    assert (console.home.stat().st_mode & 0o777, [path.name for path in console.home.iterdir()]) == (
        0o755,
        ["Documents"],
    )


def test_a_key_file_that_cannot_serve_is_named_at_the_start(tmp_path):
    (tmp_path / "short.key").write_text("short")

    with Console(tmp_path, key_file=False, SEATWARDEN_KEY_FILE=str(tmp_path / "short.key")) as console:
        assert "short.key is no key file" in console.log.read_text()


def test_at_a_stop_each_waiting_agent_gets_its_result_or_its_pending_action(own_console):
    def held(_):
        release.wait(60)
        return Reply(b"the held page")

    release = threading.Event()
    own_console.set_policy('[[rule]]\nname = "fetch"\ndecision = "allow"\ntool = "web.fetch"\n')
    with site({"/": held}) as server, ThreadPoolExecutor() as agents:
        seat = own_console.seat(private_hosts=[server.host])
        fetching = agents.submit(seat.post, "web.fetch", {"url": f"http://{server.host}/"}, wait=60)
        asking = agents.submit(seat.post, "files.create", {"path": "a.txt", "text": "a"}, wait=60)
        until(lambda: server.requests and own_console.items("/approvals"))

        own_console.process.terminate()
        until(lambda: not (own_console.home / PORT).exists())
        release.set()

        assert "the held page" in fetching.result().json()["result"]["text"]
        assert asking.result().json()["status"] == "pending"
    assert own_console.process.wait() == 0


def test_a_stop_ends_a_running_command_quietly(own_console):
    seat = own_console.seat()
    action = seat.post("shell.run", {"command": "sleep 600", "timeout": 900}).json()
    until(lambda: own_console.items("/actions", status="running"))

    own_console.stop()

    assert (own_console.process.returncode, own_console.log.read_text()) == (0, "")
    own_console.start()
    assert seat.wait(action)["status"] == "cancelled"


def test_after_a_kill_commands_say_so_and_the_token_is_still_there(own_console):
    own_console.kill()

    assert "seatwarden up" in one_line(own_console.cli("seat", "list", check=False))
    assert own_console.cli("token").stdout == f"{own_console.token}\n"


def test_a_stop_is_quiet_and_successful(own_console):
    own_console.seat().act("files.list")

    own_console.stop()

    assert (own_console.process.returncode, own_console.log.read_text()) == (0, "")


def test_under_ssh_the_link_comes_with_its_tunnel(console):
    done = console.cli("open", SSH_CONNECTION="192.0.2.1 50000 192.0.2.2 2222")

    assert done.stdout.startswith(f"{console.url}/signin/")
    assert f"ssh -L {console.port}:127.0.0.1:{console.port} -N -p 2222 " in done.stderr


def test_manage_py_finds_nothing_wrong_and_no_migration_missing(console):
    for arguments in (["check"], ["makemigrations", "--check", "--dry-run"], ["migrate", "--check"]):
        subprocess.run([sys.executable, ROOT / "manage.py", *arguments], env=console.environment, check=True)


def test_client_commands_import_no_django(console):
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:]]
    for arguments in (["--help"], ["seat", "list"]):
        done = subprocess.run(
            [*command, *arguments], env=console.environment, capture_output=True, text=True, check=True
        )

        assert "click" in done.stderr
        assert "django" not in done.stderr


def test_the_console_stops_while_requests_are_in_flight(own_console):
    # Each round has about an even chance of catching a request between its thread and the event loop.
    for _ in range(3):
        with ExitStack() as cleanup:
            cleanup.callback(own_console.process.kill)
            address = ("127.0.0.1", own_console.port)
            clients = [cleanup.enter_context(socket.create_connection(address)) for _ in range(60)]
            for client in clients:
                client.sendall(b"GET /signin HTTP/1.1\r\nHost: localhost\r\n\r\n")
            clients[0].recv(1)
            own_console.stop()

        assert own_console.process.returncode == 0
        own_console.start()


def test_a_wake_up_from_manage_py_goes_to_the_consoles_own_kind_of_broker(console):
    asked = "from agents.queue import dispatch; print(dispatch._producer().connection.transport_cls)"
    command = [sys.executable, ROOT / "manage.py", "shell", "--verbosity", "0", "--command", asked]

    assert subprocess.check_output(command, env=console.environment, text=True) == "console.workers.broker:Transport\n"
