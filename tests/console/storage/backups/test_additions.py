"""What the optional parts store, backed up from either database and restored into the other."""

import httpx
import pytest

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import ALLOW_ALL, Connector, Program
from tests.support import launches, wasm
from tests.support.chats import Telegram, stand_in
from tests.support.consoles import Console, Seat
from tests.support.drafts import result
from tests.support.modes import Mode

SLOPPY = "for f in $(ls *.txt); do echo $f; done"


@pytest.mark.modes(*Mode)
def test_settings_and_notes_come_back_and_no_way_in_does(own_console, run_mode, postgres, tmp_path):
    first, script = own_console, Script(tmp_path / "server")
    script.folder.mkdir()
    script.offer("echo")
    seat = first.seat(files={"a.txt": "one two\n"}, memory=True, preset="autonomous")
    first.set_policy(ALLOW_ALL)
    first.call("POST", f"/seats/{seat.name}/memory", {"text": "Use tabs in Łódź."})
    first.call("POST", "/wasm", wasm.body(wasm.RELAY, seat))
    first.call("PUT", "/scanners/shellcheck", {"on_findings": "deny"})
    choices = {"folders": [str(script.folder)], "hosts": ["api.example.com"]}
    connector = Connector(first, Program(script).choices | choices).trust()
    first.call("PUT", "/tunnel", {"url": "https://console.example.com"})
    httpx.get(first.link(), trust_env=False, follow_redirects=True)
    assert first.items("/signins")
    launch = launches.start(first, seat.workspace, "echo new >b.txt; echo ready; read")
    launches.shown(first, launch, "ready")
    kept = {path: first.items(path) for path in ("/wasm", "/scanners", f"/seats/{seat.name}/memory")}
    other = {} if run_mode == Mode.SCALED else {"SEATWARDEN_DATABASE_URL": postgres.url(postgres.create())}
    restored = Console(tmp_path, key_file=False, SEATWARDEN_KEY_FILE=str(first.folder / "master.key"), **other)

    with stand_in(Telegram) as chat:
        chat.pair(first)
        assert "Left out" not in first.cli("backup", tmp_path / "backup").stderr
        first.call("DELETE", "/chat")
        restored.cli("restore", "backup")
        # With a keyring, the two consoles have one operator token.
        (restored.home / "operator-token").write_text(first.token)

        with restored:
            again = Seat(restored, seat.name, seat.token, seat.workspace)
            assert {path: restored.items(path) for path in kept} == kept
            assert [note["text"] for note in result(again, "memory.search", query="Łódź")["items"]] == [
                "Use tabs in Łódź."
            ]
            assert restored.call("GET", connector.path)["sandbox"] == connector.read()["sandbox"]
            assert again.act(connector.tool())["status"] == "succeeded"
            assert again.act("shell.run", command=SLOPPY)["status"] == "denied"
            module = again.post(f"wasm.{seat.name}", {"tool": "files.list", "args": {}}, wait=60).json()
            assert module["status"] == "succeeded"
            assert launches.now(restored, launch)["status"] == "ended"
            assert "+new" in (restored.home / f"saved-drafts/{launch['draft']}.patch").read_text()
            assert (restored.items("/signins"), restored.call("GET", "/tunnel")["url"]) == ([], "")
            assert restored.call("GET", "/chat")["state"] == "unpaired"
