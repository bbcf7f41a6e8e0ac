import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from agents.confine.sandbox.availability import explain
from console.doctor.findings import Level
from console.doctor.folder import judge_space
from console.doctor.programs import judge_sandbox
from console.local.data_folder import DATABASE
from tests.support.consoles import Console

VALUE = "wq81Lm20xZ-first"


@pytest.fixture
def stopped(own_console):
    """A console that is down, and has a seat and a secret."""
    own_console.seat(name="payroll")
    own_console.call("PUT", "/secrets/BANK", {"value": VALUE})
    own_console.stop()
    return own_console


def examined(console):
    """The exit status, and the names of the checks that are not in order."""
    done = console.cli("doctor", "--json", check=False)
    findings = [
        finding for finding in json.loads(done.stdout) if finding["level"] != "ok" and finding["name"] != "disk"
    ]
    assert all(finding["fix"] for finding in findings)
    return done.returncode, {finding["name"]: finding["level"] for finding in findings}


def run_sql(console, script):
    with closing(sqlite3.connect(console.home / DATABASE)) as database:
        database.executescript(script)


def test_before_the_first_start_it_passes_and_creates_nothing(tmp_path):
    assert examined(Console(tmp_path, key_file=False)) == (0, {})
    assert list(tmp_path.iterdir()) == []


def test_a_sound_installation_passes_up_or_down(own_console):
    own_console.seat()
    assert "Running at" in own_console.cli("doctor").stdout
    own_console.stop()
    assert examined(own_console) == (0, {})


def test_an_open_data_folder_is_a_fault_and_is_left_as_it_is(stopped):
    stopped.home.chmod(0o755)
    assert examined(stopped) == (1, {"data folder": "fault"})
    assert stopped.home.stat().st_mode & 0o777 == 0o755


def test_an_altered_event_shows_in_the_triggers_and_the_chain(stopped):
    run_sql(stopped, "DROP TRIGGER audit_event_update; UPDATE audit_event SET actor = 'seat' WHERE seq = 2")
    assert examined(stopped) == (1, {"audit triggers": "fault", "audit chain": "fault"})


def test_a_damaged_database_is_one_fault(stopped):
    for file in stopped.home.glob(f"{DATABASE}*"):
        file.write_bytes(b"not a database" * 100)
    assert examined(stopped) == (1, {"database": "fault"})


def test_a_lost_key_file_is_a_fault_and_a_lost_workspace_only_a_warning(stopped):
    shutil.rmtree(stopped.folder / "work/payroll")
    assert examined(stopped) == (0, {"workspaces": "warning"})
    (stopped.folder / "master.key").unlink()
    assert examined(stopped) == (1, {"workspaces": "warning", "vault": "fault"})


def test_a_passphrase_is_wanting_only_once_the_console_runs(own_console):
    own_console.call("POST", "/vault/init", {"passphrase": "seven brisk otters"})
    own_console.call("PUT", "/secrets/BANK", {"value": VALUE})
    assert examined(own_console) == (0, {})
    own_console.stop()
    assert examined(own_console) == (0, {})
    own_console.start()
    assert examined(own_console) == (1, {"vault": "fault"})


def test_the_report_names_no_seat_secret_or_folder(stopped):
    shutil.rmtree(stopped.folder / "work/payroll")
    run_sql(stopped, "UPDATE vault_version SET ciphertext = x'00'")
    assert all(name in stopped.cli("doctor", check=False).stdout for name in ("payroll", "BANK", str(stopped.folder)))
    report = stopped.cli("doctor", "--report", check=False).stdout
    assert [name for name in ("payroll", "BANK", str(stopped.folder), stopped.token) if name in report] == []
    assert {"name": "vault", "level": "fault", "detail": "(left out)"} in json.loads(report)["checks"]


def test_a_sandbox_that_apparmor_blocks_comes_with_the_profile():
    finding = judge_sandbox(explain("bwrap: setting up uid map: Permission denied", apparmor=True))
    assert "userns," in finding.attachment
    assert "apparmor_parser" in finding.fix


def test_a_disk_warns_before_it_is_full():
    assert [judge_space(free).level for free in (10**10, 10**8, 10**6)] == [Level.OK, Level.WARNING, Level.FAULT]
