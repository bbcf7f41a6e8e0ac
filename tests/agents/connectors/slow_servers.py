"""The reference servers that are slow to start, each in the sandbox. `make connectors` runs these."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.outside.programs import node_program, python_with
from tests.support.consoles import checked
from tests.support.egress import next_card
from tests.support.sites import Reply, site

PAGE = Reply(
    b"<html><title>Menu</title><body><p>Soup of the day</p></body></html>", headers={"Content-Type": "text/html"}
)


def python_program(name):
    return str(Path(python_with("mcp-servers")).with_name(name))


def text_of(action):
    assert action["status"] == "succeeded", action
    return action["result"]["content"][0]["text"]


@pytest.fixture
def web():
    with site({"/menu": PAGE}) as server:
        yield server


def test_the_git_server_commits(connect, seat, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "a.txt").write_text("one\n")
    connector = connect({"command": [python_program("mcp-server-git"), "--repository", str(tmp_path)]}).trust()

    text_of(seat.act(connector.tool("git_add"), repo_path=str(tmp_path), files=["a.txt"]))
    text_of(seat.act(connector.tool("git_commit"), repo_path=str(tmp_path), message="Add a"))

    assert subprocess.check_output(["git", "-C", tmp_path, "log", "--format=%s"], text=True) == "Add a\n"


def test_the_time_server_converts(connect, seat):
    connector = connect({"command": [python_with("mcp-servers"), "-m", "mcp_server_time"]}).trust()
    asked = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}

    assert "T21:00" in text_of(seat.act(connector.tool("convert_time"), **asked))


def test_the_fetch_server_asks_at_first_use_of_a_host(connect, console, seat, web):
    # The site stands in for the operator's proxy, so that the server sees an ordinary name.
    console.call("PUT", "/proxy", {"url": web.url})
    web.routes["http://diner.example/menu"] = PAGE
    connector = connect({"command": [python_program("mcp-server-fetch")]}).trust()
    call = checked(seat.post(connector.tool("fetch"), {"url": "http://diner.example/menu", "raw": True}))

    card = next_card(seat, "net.connect", call)
    assert web.connections == 0
    console.approve(card)

    assert "Soup of the day" in text_of(seat.wait(call))
    console.call("PUT", "/proxy", {"url": ""})


def test_playwright_drives_a_browser(connect, seat, web):
    command = [node_program("playwright-mcp"), "--executable-path", shutil.which("chromium")]
    connector = connect({"command": command, "hosts": [web.host]}).trust()

    def call(tool, **args):
        return text_of(seat.wait(checked(seat.post(connector.tool(tool), args))))

    call("browser_navigate", url=f"{web.url}/menu")

    assert "Soup of the day" in call("browser_snapshot")
