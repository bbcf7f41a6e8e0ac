import json
import sqlite3
from contextlib import closing

import pytest

from console.local.data_folder import DATABASE
from tests.support.consoles import Console
from tests.support.terminals import terminal

VALUE = "wq81Lm20xZ-first"
PASSPHRASE = "seven brisk otters"


@pytest.fixture
def keyless(tmp_path):
    with Console(tmp_path, key_file=False) as console:
        yield console


@pytest.fixture
def guarded(keyless):
    """A console with one secret, under a passphrase."""
    keyless.call("POST", "/vault/init", {"passphrase": PASSPHRASE})
    keyless.call("PUT", "/secrets/MAIL", {"value": VALUE})
    return keyless


def restart(console):
    console.stop()
    console.start()


def code(reply):
    return reply.status_code, reply.json()["code"]


def test_with_no_terminal_the_first_secret_names_the_set_up_and_stores_nothing(keyless):
    assert "seatwarden secret init" in keyless.cli("secret", "set", "MAIL", input=VALUE, check=False).stderr
    assert keyless.items("/secrets") == []
    keyless.cli("secret", "init", "--key-file", "keys/master.key")
    keyless.cli("secret", "set", "MAIL", input=VALUE)
    restart(keyless)
    status = json.loads(keyless.cli("secret", "status", "--json").stdout)
    assert (status["sealed"], status["key_file"]) == (False, str(keyless.folder / "keys/master.key"))


def test_in_a_terminal_the_first_secret_offers_a_passphrase_or_a_key_file(keyless):
    with terminal(keyless, "secret", "set", "MAIL") as screen:
        for prompt, typed in [
            ("(passphrase, key-file): ", "passphrase"),
            ("New passphrase: ", PASSPHRASE),
            ("confirmation: ", PASSPHRASE),
            ("Value of MAIL: ", VALUE),
        ]:
            screen.expect(prompt)
            screen.type(f"{typed}\n")
        screen.expect("Stored MAIL")
    assert VALUE not in screen.raw
    assert PASSPHRASE not in screen.raw
    assert keyless.call("GET", "/vault")["source"] == "passphrase"


def test_a_sealed_vault_is_announced_refuses_actions_and_loses_no_card(guarded):
    seat = guarded.seat(files={"a.txt": VALUE})
    waiting = seat.act("files.create", path="new.txt", text="x")
    restart(guarded)
    assert "The vault is sealed" in guarded.log.read_text()
    assert guarded.call("GET", "/status")["sealed"]
    assert "sealed" in guarded.cli("secret", "status").stdout
    refused = seat.act("files.read", path="a.txt")
    assert (refused["status"], refused["error"]["code"]) == ("denied", "sealed")
    assert code(guarded.answer(waiting)) == code(guarded.answer(waiting, scope="run")) == (409, "sealed")
    assert code(guarded.api.put("/secrets/OTHER", json={"value": VALUE})) == (409, "sealed")
    assert code(guarded.api.post("/vault/unlock", json={"passphrase": "another"})) == (422, "wrong_passphrase")

    guarded.cli("secret", "unlock", input=f"{PASSPHRASE}\n")
    guarded.approve(waiting)
    assert seat.wait(waiting)["status"] == "succeeded"
    assert seat.act("files.read", path="a.txt")["result"]["text"] == "[redacted:MAIL]"
    assert len(guarded.items("/audit", q="event:vault.unlocked")) == 1


def test_an_action_approved_just_before_a_restart_waits_for_the_unlock(guarded):
    seat = guarded.seat()
    action = seat.act("files.create", path="new.txt", text="x")
    guarded.stop()
    # The row as a kill between the approval's commit and the worker's claim leaves it.
    with closing(sqlite3.connect(guarded.home / DATABASE)) as database, database:
        approval = json.dumps({"decision": "approve", "note": "", "args": None})
        database.execute("UPDATE agents_action SET status = 'queued', approval = ?", [approval])
    guarded.start()
    guarded.call("POST", "/vault/unlock", {"passphrase": PASSPHRASE})
    assert seat.wait(action)["status"] == "succeeded"


def test_rotating_the_master_key_can_change_its_source(guarded):
    seat = guarded.seat(files={"a.txt": VALUE})
    guarded.cli("secret", "rotate-master", "--key-file", "first.key")
    guarded.cli("secret", "rotate-master", "--key-file", "second.key")
    (guarded.folder / "first.key").unlink()
    restart(guarded)
    assert guarded.call("GET", "/vault")["key_file"] == str(guarded.folder / "second.key")
    assert seat.act("files.read", path="a.txt")["result"]["text"] == "[redacted:MAIL]"
    assert len(guarded.items("/audit", q="event:vault.rekeyed")) == 2


def test_changing_the_key_to_the_present_one_is_refused(guarded):
    def refusal(**choice):
        return guarded.api.post("/vault/rotate", json=choice).json()["code"]

    assert refusal(passphrase=PASSPHRASE) == "same_key"
    present, copy = guarded.folder / "present.key", guarded.folder / "copy.key"
    guarded.call("POST", "/vault/rotate", {"key_file": str(present)})
    copy.write_bytes(present.read_bytes())
    assert [refusal(), refusal(key_file=str(present)), refusal(key_file=str(copy))] == ["same_key"] * 3
    assert "was not changed" in guarded.cli("secret", "rotate-master", check=False).stderr
    assert len(guarded.items("/audit", q="event:vault.rekeyed")) == 1


def test_a_bad_choice_of_key_changes_nothing(guarded):
    seat = guarded.seat()
    before = guarded.call("GET", "/vault")
    for route, body, expected in [
        ("rotate", {"key_file": str(seat.workspace / "master.key")}, (422, "bad_key_file")),
        ("rotate", {"key_file": str(guarded.home / "master.key")}, (422, "bad_key_file")),
        ("rotate", {"key_file": "relative.key"}, (422, "bad_key_file")),
        ("rotate", {"passphrase": "short"}, (422, "weak_passphrase")),
        ("rotate", {"passphrase": PASSPHRASE, "source": "keyring"}, (422, "bad_source")),
        ("rotate", {"source": "keyring"}, (409, "keyring_absent")),
        ("init", {"passphrase": PASSPHRASE}, (409, "not_empty")),
    ]:
        assert code(guarded.api.post(f"/vault/{route}", json=body)) == expected
    assert guarded.call("GET", "/vault") == before
    assert list(seat.workspace.iterdir()) == []


def test_a_forgotten_passphrase_is_left_behind_by_deleting_the_secrets(guarded):
    restart(guarded)
    guarded.cli("secret", "delete", "MAIL")
    guarded.cli("secret", "init", "--passphrase", input="quite another phrase")
    guarded.cli("secret", "set", "MAIL", input=VALUE)
    assert not guarded.call("GET", "/status")["sealed"]
