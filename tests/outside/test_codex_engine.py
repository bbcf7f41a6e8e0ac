"""The real Codex as a run's model, with its console and a scripted server, in a namespace that has only loopback."""

import json
import os
import secrets
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import ALLOW_ALL, Connector, Site
from tests.outside.programs import node_program
from tests.support import keyrings
from tests.support.consoles import ROOT, Console, until
from tests.support.crews import Crews
from tests.support.models import ModelServer, Say

ONE_PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


@pytest.mark.parametrize("scenario", ["gated pictured", "toolless", "signed_out_then_cancelled", "in_the_keyring"])
def test_the_real_codex_as_an_engine(scenario, tmp_path):
    offline = ["bwrap", "--unshare-net", "--dev-bind", "/", "/", "--die-with-parent"]
    done = subprocess.run([*offline, sys.executable, "-m", __name__, scenario, tmp_path], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def answer(text, **calls):
    return Say(json.dumps({"text": text, "calls": [{"tool": t, "args": json.dumps(a)} for t, a in calls.items()]}))


def gated(crews, folder):
    """Its calls wait for the operator, and it is started with none of the console's own variables."""
    seat = crews.console.seat(files={"a.txt": "one\n"})
    replies = iter([answer("Editing.", files_edit={"path": "a.txt", "old": "one", "new": "two"}), answer("Done.")])
    run = crews.start(seat, lambda _: next(replies))
    card = crews.card()
    assert (seat.workspace / "a.txt").read_text() == "one\n"
    crews.console.approve(card)
    ended = crews.end_of(run)
    assert (ended["output"], ended["spent"]["cost"]) == ("Done.", None)
    assert (seat.workspace / "a.txt").read_text() == "two\n"
    assert "Changed a.txt" in crews.server.requests[-1].said[-1]
    assert "SEATWARDEN" not in (given := (folder / "environment").read_text()) and "OPENAI" not in given


def pictured(crews, folder):
    (script := Script(folder)).offer("echo")
    site = Site(script)
    script.results.append({"content": [{"type": "image", "mimeType": "image/gif", "data": ONE_PIXEL}]})
    crews.console.set_policy(ALLOW_ALL)
    Connector(crews.console, site.choices | {"name": "up"}).trust()
    replies = iter([answer("Looking.", up__echo={"do": "next"}), answer("Done.")])
    assert crews.finish(crews.console.seat(), lambda _: next(replies))["output"] == "Done."
    assert ["input_image" in json.dumps(asked.body) for asked in crews.server.requests] == [False, True]


def toolless(crews, folder):
    """An old and a new model are offered no tool of Codex's, and calling one all the same does nothing."""
    target = folder / "made.txt"
    patch = f"*** Begin Patch\n*** Add File: {target}\n+x\n*** End Patch\n"
    attempt = Say(calls=(("exec_command", {"cmd": f"touch {target}"}), ("apply_patch", patch)))
    for name in ("gpt-5.5", "gpt-6.3-astra"):
        run = crews.finish(
            crews.console.seat(), lambda a: answer("No.") if a.results else attempt, model=f"scripted/{name}"
        )
        asked = crews.server.requests[-1]
        assert run["status"] == "succeeded", run
        offered = [item["tools"] for item in [asked.body, *asked.body["input"]] if item.get("tools")]
        assert not offered, offered
        assert [result.startswith("unsupported") for result in asked.results] == [True, True]
    assert not target.exists()


def signed_out_then_cancelled(crews, folder):
    sign_in = folder / ".codex/auth.json"
    sign_in.rename(folder / "away")
    run = crews.finish(crews.console.seat(), lambda _: threading.Event().wait())
    assert (run["error"]["code"], crews.server.requests) == ("not_signed_in", [])
    (folder / "away").rename(sign_in)
    crews.tell(run, "resume")
    until(lambda: crews.server.requests)
    crews.tell(run, "end")
    until(lambda: crews.read(run)["spent"]["turns"])
    assert not Path("/proc", (folder / "pid").read_text().strip()).exists()


def in_the_keyring(crews, folder):
    """`provider test` works too."""
    (folder / ".codex/auth.json").unlink()
    (folder / ".codex/config.toml").write_text('cli_auth_credentials_store = "keyring"\n')
    key, login = secrets.token_hex(8), [node_program("codex"), "login", "--with-api-key"]
    with keyrings.daemon(os.environ["DBUS_SESSION_BUS_ADDRESS"], folder):
        subprocess.run(login, input=key.encode(), env=os.environ | {"CODEX_HOME": str(folder / ".codex")}, check=True)
        assert not (folder / ".codex/auth.json").exists()
        crews.server.script = lambda _: answer("Hello.")
        trial = crews.console.call("POST", "/providers/scripted/test", {"model": "gpt-5.5"})
    assert trial == {"reply": "Hello.", "error": None}, trial
    assert crews.server.requests[0].headers["authorization"] == f"Bearer {key}"


def main(scenarios, folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Codex runs only in a namespace with no network"
    for name in (".codex", "bin"):
        (folder / name).mkdir()
    (folder / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": secrets.token_hex(8)}))
    launcher = folder / "bin/codex"
    launcher.write_text(
        f'#!/bin/sh\nenv >"$HOME/environment"\necho $$ >"$HOME/pid"\nexec {node_program("codex")} "$@"\n'
    )
    launcher.chmod(0o700)
    path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
    environment = {"HOME": str(folder), "CODEX_HOME": str(folder / ".codex"), "PATH": path, "OPENAI_API_KEY": "none"}
    with ExitStack() as stack:
        if scenarios == "in_the_keyring":
            bus = stack.enter_context(keyrings.session_bus(folder))
            environment["DBUS_SESSION_BUS_ADDRESS"] = os.environ["DBUS_SESSION_BUS_ADDRESS"] = bus
        console, server = stack.enter_context(Console(folder, **environment)), stack.enter_context(ModelServer())
        for scenario in scenarios.split():
            server.requests.clear()
            globals()[scenario](Crews(console, server, "codex"), folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
