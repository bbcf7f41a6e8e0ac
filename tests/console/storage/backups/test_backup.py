import base64
import gzip
import random
import re
import resource
import stat
import subprocess

import pytest

from console.storage.backups import contents, files, records
from tests.console.storage.backups.conftest import VALUE
from tests.support.consoles import COMMAND, ROOT, Console, until
from tests.support.crews import Crews
from tests.support.models import ModelServer, Say, call, in_order


def test_a_backup_is_private_and_says_what_it_lacks(original):
    assert stat.S_IMODE(original.file.stat().st_mode) == 0o600
    assert "master key is not inside" in original.said and "Keep a copy" in original.said
    assert re.findall("Left out: (.*)", original.said) == ["notes.txt (not Seatwarden's)"]


def test_a_backup_holds_no_token_secret_or_master_key(original):
    held = b"".join(
        base64.b64decode(record[1]) if record[0] == "bytes" else str(record).encode()
        for record in records.body(original.file)
    )

    key = (original.console.folder / "master.key").read_bytes()
    assert b"DEPLOY" in held
    assert not any(
        secret in held for secret in (key, *map(str.encode, (VALUE, original.token, original.console.token)))
    )


def test_a_stored_value_in_an_unfinished_call_is_left_out_and_the_resumed_run_learns_how_it_ended(own_console):
    own_console.call("PUT", "/secrets/DEPLOY", {"value": VALUE})
    seat, folder = own_console.seat(), own_console.folder
    assert seat.act("files.create", path="a.txt", text=VALUE)["status"] == "pending"
    with ModelServer() as model:
        crews = Crews(own_console, model)
        model.script = in_order(call("files_create", path="b.txt", text=VALUE), Say("Done."))
        run = own_console.call("POST", "/runs", {"seat": seat.name, "task": "x", "model": crews.model})
        until(lambda: len(own_console.items("/approvals")) == 2)

        own_console.cli("backup", "file")

        assert VALUE.encode() not in gzip.decompress((folder / "file").read_bytes())
        (folder / "second").mkdir()
        restored = Console(folder / "second", key_file=False, SEATWARDEN_KEY_FILE=str(folder / "master.key"))
        restored.cli("restore", folder / "file")
        with restored:
            restored.call("POST", f"/runs/{run['id']}/resume")
            until(lambda: restored.call("GET", f"/runs/{run['id']}")["status"] == "succeeded")
        assert "may have been approved since" in str(model.requests[-1])


def test_a_file_is_replaced_only_when_forced_and_the_console_may_be_down(original, tmp_path):
    file = tmp_path / "taken"
    file.write_text("mine")

    assert "--force" in original.console.cli("backup", file, check=False).stderr
    assert file.read_text() == "mine"
    original.console.cli("backup", file, "--force")
    assert records.header(file).migrations == records.header(original.file).migrations


def test_a_backup_that_runs_out_of_room_leaves_the_earlier_one(original, tmp_path):
    file = tmp_path / "earlier"
    file.write_text("earlier")
    (original.console.home / "skills").mkdir()
    (original.console.home / "skills/large").write_bytes(random.Random(1).randbytes(1 << 20))

    done = subprocess.run(
        [*COMMAND, "backup", file, "--force"],
        env=original.console.environment,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19)),
    )

    assert done.returncode == 1 and done.stderr.count(b"\n") == 1
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "earlier")


@pytest.mark.parametrize(("file", "cause"), [("x", "nothing to back up"), ("no/x", "no folder"), (".", "directory")])
def test_a_backup_that_cannot_be_made_names_the_cause(tmp_path, file, cause):
    assert cause in Console(tmp_path, key_file=False).cli("backup", file, check=False).stderr
    assert not list(tmp_path.iterdir())


def test_a_folder_that_the_operator_has_moved_elsewhere_is_taken_in_its_place(tmp_path):
    for folder in ("home", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/a.md").touch()
    (tmp_path / "home/skills").symlink_to(tmp_path / "elsewhere")

    taken = list(files.read(tmp_path / "home", contents.INSIDE, []))

    assert taken == [["folder", "skills"], ["file", "skills/a.md", False]]


def test_every_entry_that_the_code_makes_in_the_data_folder_is_in_or_out_by_choice():
    entry = re.compile(r'(?:settings\.HOME|home\.folder\(\)|data_folder(?:\(\))?)(?:, | / )"([\w.-]+)"')
    sources = (path for package in ("agents", "audit", "console", "vault") for path in (ROOT / package).rglob("*.py"))
    named = {name for path in sources for name in entry.findall(path.read_text())}

    assert {"seats", "hosts"} <= named
    assert [name for name in named if not contents.is_known(name)] == [], (
        "name it in console/storage/backups/contents.py"
    )
