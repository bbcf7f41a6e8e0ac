import base64
import json
import sqlite3
from contextlib import closing

import pytest

from console.local.data_folder import DATABASE
from tests.support.consoles import Console

VALUE = 'wq81"Lm20xZ-slipped'
ENCODED = base64.b64encode(VALUE.encode()).decode()


def test_a_value_stored_today_is_masked_in_older_events_until_they_are_erased(own_console):
    console, seat = own_console, own_console.seat()
    actions = [seat.act("files.read", path=f"{spelling}.txt") for spelling in (VALUE, ENCODED)]
    holding = sorted(event["seq"] for action in actions for event in console.events(action))
    assert console.items("/vault/exposures") == []

    told = console.cli("secret", "set", "LATE", input=VALUE).stderr
    assert f"audit erase {' '.join(map(str, holding))}" in told
    whole = console.cli("audit", "export").stdout
    shown = [
        whole,
        console.cli("audit", "export", "--format", "csv").stdout,
        console.cli("audit", "export", "tool:files.read").stdout,
        console.cli("audit", "search", "Lm20xZ").stdout,
        console.api.get("/audit").text,
        *(json.dumps(seat.wait(action)) for action in actions),
    ]
    assert [text for text in shown if "Lm20xZ" in text or ENCODED in text] == []
    assert all("[redacted:LATE]" in text for text in shown[1:])
    (console.folder / "export.jsonl").write_text(whole)
    console.cli("audit", "verify", "export.jsonl", "--public-key", console.call("GET", "/audit/chain")["public_key"])

    console.cli("audit", "erase", *holding)
    assert console.items("/vault/exposures") == []
    assert b"Lm20xZ" not in console.stored_bytes()


@pytest.fixture
def guarded(tmp_path):
    with Console(tmp_path, key_file=False) as console:
        console.call("POST", "/vault/init", {"passphrase": "seven brisk otters"})
        yield console


def everything_shown(console, actions):
    pages = ["/audit", "/actions", "/approvals", *(f"/actions/{action['id']}" for action in actions)]
    exports = [[], ["--format", "csv"], ["tool:files.read"]]
    return "".join(
        [*(console.api.get(page).text for page in pages), *(console.cli("audit", "export", *e).stdout for e in exports)]
    )


def test_a_value_from_before_it_was_stored_does_not_show_while_the_vault_is_sealed(guarded):
    seat = guarded.seat(files={"a.txt": VALUE})
    actions = [seat.act("files.read", path=path) for path in ("a.txt", f"{VALUE}.txt")]
    actions.append(seat.act("files.create", path="waiting.txt", text=VALUE))
    guarded.call("PUT", "/secrets/LATE", {"value": VALUE})
    guarded.stop()
    guarded.start()

    shown = everything_shown(guarded, actions)
    assert guarded.call("GET", "/vault")["sealed"]
    assert "Lm20xZ" not in shown
    assert "details withheld" in shown
    assert "read a.txt" in guarded.cli("audit", "export").stdout

    # As a kill in the middle of the check leaves it.
    guarded.stop()
    with closing(sqlite3.connect(guarded.home / DATABASE)) as database, database:
        database.executescript("DELETE FROM vault_copy; UPDATE vault_version SET checked = NULL")
    guarded.start()
    whole = guarded.cli("audit", "export").stdout
    assert "Lm20xZ" not in whole
    (guarded.folder / "export.jsonl").write_text(whole)
    guarded.cli("audit", "verify", "export.jsonl", "--public-key", guarded.call("GET", "/audit/chain")["public_key"])

    guarded.call("POST", "/vault/unlock", {"passphrase": "seven brisk otters"})
    guarded.approve(actions[-1])
    assert seat.wait(actions[-1])["status"] == "succeeded"
    assert (seat.workspace / "waiting.txt").read_text() == VALUE


def test_a_value_that_was_only_in_arguments_or_a_result_is_reported_and_erased(own_console):
    console, seat = own_console, own_console.seat(files={"a.txt": VALUE}, preset="autonomous")
    actions = [
        seat.act("files.read", path="a.txt"),
        seat.act("files.create", path="b.txt", text=VALUE),
        seat.act("files.edit", path="a.txt", old=VALUE, new="gone"),
    ]
    last = [max(event["seq"] for event in console.events(action)) for action in actions]
    assert f"audit erase {' '.join(map(str, last))}" in console.cli("secret", "set", "LATE", input=VALUE).stderr

    console.cli("audit", "erase", *last)
    assert console.items("/vault/exposures") == []
    assert b"Lm20xZ" not in console.stored_bytes()


def test_a_deleted_value_shows_neither_in_old_events_nor_in_new_results(guarded):
    seat = guarded.seat(files={"a.txt": VALUE})
    actions = [seat.act("files.read", path=f"{VALUE}.txt")]
    guarded.call("PUT", "/secrets/LATE", {"value": VALUE})
    guarded.cli("secret", "delete", "LATE")
    actions.append(seat.act("files.read", path="a.txt"))
    assert "Lm20xZ" not in everything_shown(guarded, actions)
    assert {each["name"] for each in guarded.items("/vault/exposures")} == {"LATE"}

    guarded.stop()
    guarded.start()
    assert not guarded.call("GET", "/vault")["sealed"]
    assert "Lm20xZ" not in guarded.api.get("/audit").text

    guarded.cli("secret", "delete", "LATE", "--unmask")
    assert "Lm20xZ" in guarded.api.get("/audit").text
