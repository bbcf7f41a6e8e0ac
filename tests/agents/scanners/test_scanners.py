import hashlib
import json
import subprocess
from pathlib import Path

import pytest

from agents.errors import Failed
from agents.scanners import running
from agents.scanners.scanner import Scanner
from tests.support.hooks import seated
from tests.support.sites import site

SLOPPY = 'touch ran; for f in $(ls *.txt); do echo "$f"; done'
PICKY = """read -r line
case $line in
  *odd*) echo "odd word in: $line"; exit 1;;
  *crash*) echo "it broke" >&2; exit 1;;
  *flood*) yes;;
esac"""


@pytest.fixture(autouse=True)
def _no_scanners_left(request):
    console = request.getfixturevalue("console") if "console" in request.fixturenames else None
    yield
    if console:
        console.call("PUT", "/scanner-signers", {"signers": []})
        for scanner in console.items("/scanners"):
            console.call("DELETE", f"/scanners/{scanner['name']}")


def program(folder, script=PICKY):
    (path := folder / "picky").write_text(f"#!/bin/bash\n{script}\n")
    path.chmod(0o755)
    return str(path)


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def refusal(console, name="picky", **body):
    reply = console.api.put(f"/scanners/{name}", json=body)
    assert reply.is_client_error
    return reply.json()["detail"]


def findings(preview):
    return "\n".join(passage["text"] for passage in preview["passages"] if passage["label"].startswith("Findings"))


def test_shellcheck_takes_one_command_and_its_findings_show_on_a_card_before_anything_runs(console):
    console.cli("scanner", "add", "shellcheck")
    seat = console.seat(preset="autonomous", files={"a.txt": ""})

    assert seat.act("shell.run", command="echo fine")["result"]["output"] == "fine\n"
    action = seat.act("shell.run", command=SLOPPY)

    card = console.card(action)
    assert "SC2045" in findings(card["preview"])
    assert (action["result"], card["grants"]) == (None, [])
    console.approve(action)
    assert seat.wait(action)["status"] == "succeeded"
    assert (seat.workspace / "ran").exists()
    (scanner,) = console.items("/scanners")
    scan = {"scanner": "shellcheck", "sha256": sha256(scanner["program"]), "result": "findings"}
    assert console.events(action)[0]["payload"]["request"]["scans"] == [scan]


def test_findings_deny_a_command_that_is_executed_in_a_draft_advised_or_edited(console):
    console.call("PUT", "/scanners/shellcheck", {"on_findings": "deny"})
    console.set_policy('[[rule]]\ndecision = "allow"\ntool = "shell.run"\nmatch = ["touch ran", "ls *", "echo *"]')
    plain, drafting = console.seat(), console.seat(preset="draft")

    for seat, tool in ((plain, "shell.run"), (drafting, "shell.run"), (drafting, "shell.start")):
        action = seat.act(tool, command=SLOPPY)
        assert action["status"] == "denied"
        assert "SC2045" in action["error"]["message"]
    assert "SC2045" in seated(plain).run(SLOPPY).denial
    innocent = plain.act("shell.run", command="touch other")
    console.approve(innocent, args={"command": SLOPPY})
    assert plain.wait(innocent)["status"] == "denied"
    assert list(plain.workspace.iterdir()) == []


def test_a_scanner_that_fails_denies_unless_the_operator_chose_otherwise(console, seat, tmp_path):
    console.call("PUT", "/scanners/picky", {"program": program(tmp_path), "on_findings": "show"})

    assert seat.act("shell.run", command="echo odd")["status"] == "succeeded"
    for command, cause in (("echo crash", "exit code 1 (it broke)"), ("echo flood", "printed too much")):
        action = seat.act("shell.run", command=command)
        assert action["status"] == "denied"
        assert cause in action["error"]["message"]
    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"

    console.call("PUT", "/scanners/picky", {"on_failure": "ask"})
    assert "was not checked" in console.card(seat.act("shell.run", command="echo crash"))["preview"]["warnings"][0]
    console.call("PUT", "/scanners/picky", {"on_failure": "show"})
    assert seat.act("shell.run", command="echo crash again")["status"] == "succeeded"


def test_a_changed_scanner_denies_even_an_approved_command_until_its_new_hash_is_given(console, seat, tmp_path):
    console.call("PUT", "/scanners/picky", {"program": program(tmp_path)})
    waiting = seat.act("shell.run", command="echo odd")

    changed = program(tmp_path, "exit 0")

    console.approve(waiting)
    assert "has changed" in seat.wait(waiting)["error"]["message"]
    assert "has changed" in console.items("/scanners")[0]["problem"]
    assert sha256(changed) in refusal(console, on_findings="deny")
    console.call("PUT", "/scanners/picky", {"sha256": sha256(changed).upper()})
    assert seat.act("shell.run", command="echo odd")["status"] == "succeeded"
    Path(changed).unlink()
    assert "cannot be read" in seat.act("shell.run", command="echo odd")["error"]["message"]


def test_a_scanner_has_no_network_workspace_or_data_folder(console, seat, tmp_path):
    with site() as server:
        script = f"""for path in {seat.workspace} {console.home} /usr/bin; do [ -e $path ] && echo "sees $path"; done
        (: </dev/tcp/127.0.0.1/{server.server_address[1]}) && echo connected
        exit 1"""
        console.call("PUT", "/scanners/picky", {"program": program(tmp_path, script)})

        assert findings(console.card(seat.act("shell.run", command="ls"))["preview"]) == "sees /usr/bin"


def test_findings_are_redacted_and_cut_and_reach_a_terminal_as_text(console, seat, tmp_path):
    console.call("PUT", "/secrets/SCANNED", {"value": "k7Qp2Xv9Lm4Zt8Rw"})
    script = r"printf '\033[2J%3985s' ''; cat; printf '%5000s.' ''; exit 1"
    console.call("PUT", "/scanners/picky", {"program": program(tmp_path, script)})

    shown = console.cli("approvals", "show", seat.act("shell.run", command="echo k7Qp2Xv9Lm4Zt8Rw")["id"]).stdout

    assert "[2J" in shown and "more characters" in shown
    assert "\033" not in shown and "k7Qp" not in shown


def test_once_a_signer_is_named_only_what_it_signed_runs(console, seat, tmp_path):
    def keygen(*arguments):
        subprocess.run(["ssh-keygen", "-q", *arguments], cwd=tmp_path, check=True, capture_output=True)

    def signed(key, **fields):
        manifest.write_text(json.dumps({"name": "picky", "sha256": sha256(path)} | fields), encoding="utf-16")
        Path(f"{manifest}.sig").unlink(missing_ok=True)
        keygen("-Y", "sign", "-n", "seatwarden-scanner", "-f", key, manifest)
        return str(manifest)

    path, manifest = program(tmp_path), tmp_path / "picky.json"
    for key in ("ours", "theirs"):
        keygen("-t", "ed25519", "-N", "", "-f", key)
    console.call("PUT", "/scanners/picky", {"program": path})

    assert "picky: It has no manifest" in console.cli("scanner", "signers", tmp_path / "ours.pub").stdout

    assert "trusted signer" in seat.act("shell.run", command="ls")["error"]["message"]
    assert "needs a signed manifest" in refusal(console)
    assert "no trusted signer" in refusal(console, manifest=signed("theirs"))
    assert "not the pinned one" in refusal(console, manifest=signed("ours", sha256="0" * 64))
    assert refusal(console, manifest=signed("ours", name="another")).startswith("name:")
    assert refusal(console, manifest=signed("ours"), args=["--lax"]).startswith("args:")
    manifest.write_bytes(manifest.read_bytes() + b" \0")
    assert "no trusted signer" in refusal(console, manifest=str(manifest))
    console.call("PUT", "/scanners/picky", {"manifest": signed("ours")})
    assert seat.act("shell.run", command="ls")["status"] == "succeeded"
    private = console.api.put("/scanner-signers", json={"signers": [(tmp_path / "ours").read_text()]})
    assert "public keys" in private.json()["detail"]


def test_what_cannot_scan_is_not_added_and_no_seat_adds_or_removes_one(console, seat, tmp_path):
    assert "no executable file" in refusal(console, program=str(tmp_path))
    assert refusal(console, "Two Words").startswith("name:")
    assert "exit code 3" in refusal(console, "shellcheck", args=["--no-such-option"])
    assert console.items("/scanners") == []
    assert {seat.api.put("/scanners/a", json={}).status_code, seat.api.delete("/scanners/a").status_code} == {403}


def test_a_scanner_that_hangs_is_stopped(home, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "MAX_SECONDS", 0.1)
    path = program(tmp_path, "sleep 600")

    with pytest.raises(Failed, match="ran out of time"):
        running.findings(Scanner(name="picky", program=path, sha256=sha256(path)), "ls", [])
