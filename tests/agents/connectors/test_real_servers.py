import base64
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.outside.programs import node_program
from tests.support.consoles import until

OFFICIAL = [sys.executable, str(Path(__file__).with_name("official.py"))]


@pytest.fixture
def official():
    """Its URL, and a function that restarts it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        processes = []

        def stop():
            for process in processes:
                process.kill()
                process.wait()

        def restart():
            stop()
            processes.append(subprocess.Popen([*OFFICIAL, str(listener.fileno())], pass_fds=[listener.fileno()]))

        restart()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", restart
        stop()


def test_the_sdks_server_works_in_the_newest_revision_and_across_a_restart(connect, official, seat):
    url, restart = official
    connector = connect({"url": url}).trust()
    assert connector.read()["health"]["revision"] == "2026-07-28"

    assert seat.act(connector.tool("locate"), region="süd")["result"]["structuredContent"] == {"result": "süd"}
    restart()
    assert seat.act(connector.tool("add"), a=1, b=2)["result"]["structuredContent"] == {"result": 3}
    seat.act(connector.tool("grow"))
    until(lambda: connector.tools().get("grown") == "new")


def test_the_sdks_server_works_on_stdio(connect, seat):
    connector = connect({"command": OFFICIAL}).trust()

    assert seat.act(connector.tool("add"), a=1, b=2)["result"]["structuredContent"] == {"result": 3}


def test_the_reference_everything_server_works(connect, seat):
    connector = connect({"command": [str(node_program("mcp-server-everything"))]}).trust()

    assert "hello" in seat.act(connector.tool("echo"), message="hello")["result"]["content"][0]["text"]
    parts = seat.act(connector.tool("get-tiny-image"))["result"]["content"]
    assert [base64.b64decode(part["data"])[1:4] for part in parts if part["type"] == "image"] == [b"PNG"]
    weather = seat.act(connector.tool("get-structured-content"), location="Chicago")["result"]
    assert "temperature" in weather["structuredContent"]
    assert seat.act(connector.tool("trigger-long-running-operation"), duration=0.1, steps=2)["status"] == "succeeded"
    assert not any(connector.tools("fault").values())


def test_the_reference_filesystem_server_works(connect, seat, tmp_path):
    connector = connect({"command": [str(node_program("mcp-server-filesystem")), str(tmp_path)]}).trust()
    note = str(tmp_path / "note.txt")

    seat.act(connector.tool("write_file"), path=note, content="kept")

    assert seat.act(connector.tool("read_text_file"), path=note)["result"]["content"][0]["text"] == "kept"
    assert seat.act(connector.tool("read_text_file"), path=str(seat.workspace / "a.txt"))["status"] == "failed"
    assert connector.tools("proposal")["write_file"] == "write"


def test_the_reference_memory_server_keeps_its_file(connect, seat, tmp_path):
    env = {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}
    connector = connect({"command": [node_program("mcp-server-memory")], "env": env}).trust()

    seat.act(connector.tool("create_entities"), entities=[{"name": "Soup", "entityType": "dish", "observations": []}])

    assert "Soup" in (tmp_path / "memory.jsonl").read_text()
