import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from audit.engines.sqlite import INSTALL_TRIGGERS
from console.local.data_folder import DATABASE
from tests.support.consoles import Console

WITHOUT_DJANGO = "import sys; sys.modules['django'] = None; from console.__main__ import main; main()"


def alter(console, seq, columns="seat = x'00ff'"):
    with closing(sqlite3.connect(console.home / DATABASE, timeout=60)) as database:
        change, restore = f"UPDATE audit_event SET {columns} WHERE seq = {seq}", INSTALL_TRIGGERS[1]
        database.executescript(f"BEGIN IMMEDIATE; DROP TRIGGER audit_event_update; {change}; {restore}; COMMIT")


def test_verify_passes_then_names_an_altered_event_also_while_the_console_is_down(own_console):
    own_console.seat().act("files.list")
    assert "The chain holds" in own_console.cli("audit", "verify").stdout

    alter(own_console, 2)

    assert "Event 2 was altered" in own_console.api.post("/audit/verify").json()["detail"]
    assert own_console.call("GET", "/audit/chain")["fault_seq"] == 2
    assert [event["seq"] for event in own_console.items("/audit") if event["altered"]] == [2]
    own_console.stop()
    done = own_console.cli("audit", "verify", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Event 2 was altered" in done.stderr
    own_console.start()


def test_verify_goes_on_reporting_a_break_that_was_acknowledged(own_console):
    own_console.seat()
    alter(own_console, 1)

    own_console.cli("audit", "acknowledge", "--note", "a bad disk")

    chain = json.loads(own_console.cli("audit", "status", "--json").stdout)
    done = own_console.cli("audit", "verify", check=False)
    assert chain["ok"]
    assert done.returncode == 3
    assert f"broken, which event {chain['resumed']} acknowledges" in done.stderr


def test_verify_refuses_a_data_folder_that_is_not_there_and_makes_none(tmp_path):
    console = Console(tmp_path)

    assert "There is no database" in console.cli("audit", "verify", check=False).stderr
    assert not console.home.exists()


def test_an_export_verifies_with_no_database_and_no_django(console, seat, tmp_path):
    seat.act("files.read", path="a.txt")
    path = tmp_path / "audit.jsonl"
    console.cli("audit", "export", "--output", path)
    command = [sys.executable, "-c", WITHOUT_DJANGO, "audit", "verify", path, "--public-key"]
    command.append(console.cli("audit", "key").stdout.strip())
    environment = console.environment | {"SEATWARDEN_HOME": str(tmp_path / "nowhere")}

    assert "The chain holds" in subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    path.write_bytes(path.read_bytes().replace(b"start the console", b"stop the console", 1))
    assert "was altered" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr


def test_a_search_narrows_an_export_and_the_histogram_and_may_begin_with_a_minus(console, seat):
    seat.act("files.read", path="a.txt")
    terms = (f"seat:{seat.name}", "tool:files", "-event:action.requested", "-nothing")

    rows = list(csv.DictReader(io.StringIO(console.cli("audit", "export", "--format", "csv", *terms).stdout[1:])))

    assert [(row["event"], row["summary"]) for row in rows] == [("action.succeeded", "read a.txt")]
    assert len(json.loads(console.cli("audit", "search", "--json", *terms).stdout)) == 1
    assert [bar["count"] for bar in console.items("/audit/histogram", q=" ".join(terms)) if bar["count"]] == [1]


def test_the_commands_take_and_show_this_machines_clock_times(console, seat):
    [event] = console.items("/audit", q=f"seat:{seat.name}")
    local = datetime.fromisoformat(event["time"]).astimezone(ZoneInfo("Asia/Tokyo"))

    for zone in ("Asia/Tokyo", "JST-9"):
        done = console.cli("audit", "search", f"seat:{seat.name}", f"since:{local:%F %H:%M}", TZ=zone)
        assert f"{local:%F %T} JST" in done.stdout
        assert f"{local:%H:%M}" in done.stderr


def test_a_filter_or_zone_that_is_not_understood_is_refused_with_the_reason(console):
    for asked, cause in (({"q": "since:whenever"}, "names no time"), ({"tz": "../etc"}, "no such time zone")):
        for route in ("/audit", "/audit/export"):
            reply = console.api.get(route, params=asked)
            assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)


def test_names_are_found_as_typed(console, seat):
    for path, text in (("owner's list (v2).md", "owner's list (v2).md"), ("月次報告書.md", "報告書")):
        action = seat.act("files.create", path=path, text="")
        assert action["id"] in [event["action"] for event in console.items("/audit", q=text)]
    assert console.api.get("/audit", params={"q": '"'}).status_code == 200


def test_erasing_an_actions_events_leaves_its_text_nowhere_in_the_data_folder(own_console):
    seat = own_console.seat(files={"slipped-9471.txt": "old hush-2208\n"})
    action = seat.act_approved("files.edit", path="slipped-9471.txt", old="old", new="new")

    own_console.cli("audit", "erase", *(event["seq"] for event in own_console.items("/audit", q="slipped-9471")))

    assert own_console.items("/audit", q="slipped-9471") == []
    assert (seat.wait(action)["status"], seat.wait(action)["undo"]) == ("succeeded", "none")
    stored = own_console.stored_bytes()
    assert b"slipped-9471" not in stored
    assert b"hush-2208" not in stored
    assert "erased on record: 3" in own_console.cli("audit", "verify").stdout


def test_the_event_of_a_pending_action_is_not_erased(console, seat):
    action = seat.act("files.delete", path="a.txt")
    [event] = console.events(action)

    assert console.api.delete(f"/audit/events/{event['seq']}/payload").json()["code"] == "unfinished"
    assert console.events(action) == [event]


def test_retention_and_the_proxy_are_set_shown_and_recorded(own_console):
    own_console.cli("audit", "retention", 90)
    own_console.cli("proxy", "http://127.0.0.1:3128")

    assert "after 90 days" in own_console.cli("audit", "retention").stdout
    assert "through http://127.0.0.1:3128" in own_console.cli("proxy").stdout
    assert "stays" in own_console.cli("audit", "retention", "--off").stdout
    assert "directly" in own_console.cli("proxy", "--off").stdout
    assert len(own_console.items("/audit", q="event:settings.changed")) == 4


def test_a_seat_can_neither_read_nor_change_the_audit(seat):
    routes = [
        "GET /audit/export",
        "GET /audit/history?path=a",
        "GET /audit/histogram",
        "POST /audit/acknowledge",
        "PUT /audit/retention",
    ]
    for route in [*routes, "DELETE /audit/events/1/payload", "POST /policy/replay", "GET /policy/suggestions"]:
        assert seat.api.request(*route.split()).status_code == 403


@pytest.mark.parametrize("option", ["-o", "--out"])
def test_a_mistyped_option_is_not_taken_for_a_search_term(console, option):
    done = console.cli("audit", "export", option, "events.jsonl", check=False)
    assert (done.returncode != 0, done.stdout, f"no option {option}" in done.stderr) == (True, "", True)
