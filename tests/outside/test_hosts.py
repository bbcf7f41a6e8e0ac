"""Each real host, with its console and its model, in a network namespace that has only loopback."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.consoles import ROOT, Console
from tests.hooks import repository
from tests.models import ModelServer, Say, in_order
from tests.outside.hosts import HOSTS


@pytest.mark.parametrize("name", HOSTS)
def test_a_real_host_is_gated_confined_and_stopped_when_the_console_is_down(name, tmp_path):
    offline = ["bwrap", "--unshare-net", "--dev-bind", "/", "/", "--die-with-parent"]
    done = subprocess.run([*offline, sys.executable, "-m", __name__, name, tmp_path], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def converse(host, model, project, script):
    """Run the host, approving every card. Returns the cards' summaries, and what the model was last asked."""
    model.script, cards = script, []
    with ThreadPoolExecutor() as pool:
        work = pool.submit(host.work_in, project)
        while not wait([work], timeout=0.1).done:
            # The script may stop the console.
            with suppress(httpx.TransportError):
                for card in host.console.items("/approvals"):
                    cards.append(card["preview"]["summary"])
                    host.console.approve(card, digest=card["digest"])
        work.result()
    return cards, model.requests[-1]


def gated(host, model, project):
    calls = [
        host.shell("cat a.txt"),
        host.shell("cp .env leak.txt"),
        host.create(project / "b.txt", "two\n"),
        host.ours("files_read", path="b.txt"),
    ]
    cards, asked = converse(host, model, project, in_order(*calls, Say("Done.")))
    allowed, denied, _, over_mcp = asked.results
    assert cards == [f"take a seat in {project}", "create b.txt"], (cards, asked.results)
    assert "first line" in allowed, allowed
    assert "credentials" in denied and not (project / "leak.txt").exists(), denied
    assert "two" in over_mcp, over_mcp
    actions = host.console.items("/actions")[::-1]
    assert [(action["tool"], action["mode"], action["status"]) for action in actions[1:]] == [
        ("shell.run", "advised", "succeeded"),
        ("shell.run", "advised", "denied"),
        ("files.edit" if "codex" in host.command else "files.create", "advised", "succeeded"),
        ("files.read", "executed", "succeeded"),
    ], actions
    assert len({action["run"] for action in actions[1:]}) == 1, actions
    host.console.call("POST", f"/actions/{actions[3]['id']}/undo")
    assert not (project / "b.txt").exists()


def confined_then_down(host, model, project):
    def script(asked):
        if asked.turn == 0:
            return host.ours("shell_run", command=f"ls -d {host.home}; echo made > c.txt")
        if asked.turn == 1:
            host.console.kill()
            return host.create(project / "d.txt", "never\n")
        return Say("Done.")

    cards, asked = converse(host, model, project, script)
    sandboxed, down = asked.results
    assert host.shell_tool not in asked.tools, asked.tools
    assert len(cards) == 1 and (project / "c.txt").read_text() == "made\n", sandboxed
    assert "No such file" in sandboxed, sandboxed
    assert "seatwarden up" in down and not (project / "d.txt").exists(), down


def distrusted(host):
    assert "Connected, gated" in host.cli("doctor", check=False).stdout
    config = host.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("sha256:", "sha256:0"))
    assert "does not trust" in host.cli("doctor", check=False).stdout


def main(name, folder):
    project = repository(folder / "project", {"a.txt": "first line\n", ".env": "KEY=value\n"})
    with Console(folder) as console, ModelServer() as model:
        host = HOSTS[name](console, folder, model.url)
        host.cli("connect", name)
        gated(host, model, project)
        if name == "codex":
            distrusted(host)
        host.cli("connect", name, "--confined")
        confined_then_down(host, model, project)
        host.cli("connect", name, "--remove")
        assert not [path for path in host.settings if "seatwarden" in (host.home / path).read_text()]


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
