import base64
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.console.mcp.peers import Peer, only_action
from tests.outside.programs import node_program
from tests.support.consoles import until

OFFICIAL = [sys.executable, str(Path(__file__).with_name("official.py"))]


@pytest.fixture
def official(request):
    """Its URL, and a function that restarts it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        processes, path = [], getattr(request, "param", "mcp")

        def stop():
            for process in processes:
                process.kill()
                process.wait()

        def restart():
            stop()
            processes.append(subprocess.Popen([*OFFICIAL, str(listener.fileno()), path], pass_fds=[listener.fileno()]))

        restart()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", restart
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
    assert_asks_and_reads(connector, seat)
    with (peer := Peer(seat)).stream() as notices:
        assert peer.ask("resources/subscribe", uri="notes://tea") == {}
        with ThreadPoolExecutor(1) as pool:
            # The server's new stream opens in the background, so the first edit may come before it.
            notice = pool.submit(next, notices)
            until(lambda: seat.act(connector.tool("edit")) and notice.done(), every=0.1)
        assert notice.result()["params"] == {"uri": "notes://tea"}


@pytest.mark.parametrize("official", ["sse"], indirect=True)
def test_a_server_on_the_older_sse_transport_works_also_across_a_restart(connect, official, seat):
    url, restart = official
    connector = connect({"url": url}).trust()

    assert_asks_and_reads(connector, seat)
    restart()
    assert seat.act(connector.tool("add"), a=1, b=2)["result"]["structuredContent"] == {"result": 3}


def assert_asks_and_reads(connector, seat):
    call = seat.api.post("/actions", json={"tool": connector.tool("greet"), "args": {}, "wait": 0}).json()
    seat.console.approve(only_action(seat, "pending"), args={"name": "Ada"})
    greeted = seat.api.get(f"/actions/{call['id']}", params={"wait": 30}).json()
    assert greeted["result"]["structuredContent"] == {"result": "Hello, Ada"}
    assert Peer(seat).ask("resources/read", uri="notes://tea")["contents"][0]["text"] == "About tea"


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
    assert [name for name, fault in connector.tools("fault").items() if fault] == ["simulate-research-query"]
    peer = Peer(seat)
    assert peer.ask("resources/read", uri=peer.ask("resources/list")["resources"][0]["uri"])["contents"]
    assert peer.ask("resources/read", uri="demo://resource/dynamic/text/1")["contents"]
    prompt = {"type": "ref/prompt", "name": f"{connector.name}__completable_prompt"}
    completed = peer.ask("completion/complete", ref=prompt, argument={"name": "department", "value": "Eng"})
    assert completed["completion"]["values"] == ["Engineering"]


def test_the_reference_filesystem_server_works(connect, seat, tmp_path):
    (tmp_path / ".env").write_text("MODE=private\n")
    connector = connect({"command": [str(node_program("mcp-server-filesystem")), str(tmp_path)]}).trust()
    note = str(tmp_path / "note.txt")

    seat.act(connector.tool("write_file"), path=note, content="kept")

    assert seat.act(connector.tool("read_text_file"), path=note)["result"]["content"][0]["text"] == "kept"
    assert seat.act(connector.tool("read_text_file"), path=str(seat.workspace / "a.txt"))["status"] == "failed"
    assert connector.tools("proposal")["write_file"] == "write"
    assert seat.act(connector.tool("read_text_file"), path=str(tmp_path / ".env"))["status"] == "failed"
    for tool, args in [
        ("write_file", {"path": str(tmp_path / ".mcp.json"), "content": "{}"}),
        ("move_file", {"source": note, "destination": "sub/../.envrc"}),
    ]:
        asked = seat.post(connector.tool(tool), args).json()
        assert (asked["status"], "outside the sandbox" in asked["decision"]["reason"]) == ("pending", True)
        seat.console.answer(asked, "deny")


def test_the_reference_memory_server_keeps_its_file(connect, seat, tmp_path):
    env = {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}
    connector = connect({"command": [node_program("mcp-server-memory")], "env": env}).trust()

    seat.act(connector.tool("create_entities"), entities=[{"name": "Soup", "entityType": "dish", "observations": []}])

    assert "Soup" in (tmp_path / "memory.jsonl").read_text()


def test_a_server_that_keeps_its_file_beside_its_code_is_told_the_step(connect, seat):
    connector = connect({"command": [node_program("mcp-server-memory")]}).trust()

    made = seat.act(connector.tool("create_entities"), entities=[{"name": "a", "entityType": "b", "observations": []}])

    assert "--folder" in made["error"]["message"]
