import base64
import gzip
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.errors import Invalid
from console.storage.backups import files, records
from console.storage.backups.contents import RESTORING
from console.storage.restore import restore
from tests.support.modes import Mode

PLANTED = ["bytes", base64.b64encode(b"planted").decode()]
SCRATCH = "seats/scratch/workspace"


def refusal(console, file):
    done = console.cli("restore", file, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    assert {path.name for path in console.home.glob("*")} <= {"up.lock"}
    return done.stderr


def rewritten(original, folder, body, header=None):
    with (folder / "rewritten").open("wb") as file:
        records.write(file, header or records.header(original.file), body)
    return folder / "rewritten"


def test_a_cut_backup_is_refused_before_the_data_folder_is_made(original, blank):
    (blank.folder / "cut").write_bytes(original.file.read_bytes()[:-1])

    assert "cut, damaged" in refusal(blank, "cut")
    assert not blank.home.exists()


@given(st.data())
def test_no_cut_or_changed_byte_goes_unnoticed(original, tmp_path_factory, data):
    content, file = bytearray(original.file.read_bytes()), tmp_path_factory.getbasetemp() / "damaged"
    # Gzip's own header holds a time and the name of a system, on which nothing depends.
    place = data.draw(st.integers(10, len(content) - 1))
    content[place:] = data.draw(st.sampled_from([b"", bytes([content[place] ^ 0xFF]) + content[place + 1 :]]))
    file.write_bytes(content)

    # Now and then a changed byte only makes gzip copy the same text from another place.
    with suppress(Invalid):
        assert list(records.body(file)) == list(records.body(original.file))
        assert len(content) == original.file.stat().st_size


@pytest.mark.parametrize(
    ("content", "packing"),
    [(b"", bytes), (b"text", bytes), (b"[1]\n", gzip.compress), (b'["seatwarden backup",1,2]', gzip.compress)],
)
def test_another_kind_of_file_is_refused(tmp_path, content, packing):
    (tmp_path / "other").write_bytes(packing(content))

    with pytest.raises(Invalid, match="not a whole backup"):
        restore(tmp_path / "other")


def test_a_backup_of_a_later_release_is_refused(original, blank):
    header = records.header(original.file)
    header.migrations.append(("agents", "9999_future"))

    assert "later release" in refusal(blank, rewritten(original, blank.folder, [], header))


@pytest.mark.parametrize(
    "record",
    [
        *(["file", path, False] for path in ("../x", "/x", "skills/%2E%2E/%2E%2E/x", "skills/%00", "operator-token")),
        ["file", "seats/../workspace/x", False],
        ["link", SCRATCH, "elsewhere"],
        ["link", "audit/signing.key", "elsewhere"],
        ["device", f"{SCRATCH}/x"],
    ],
)
def test_an_entry_that_no_backup_holds_is_refused(record):
    with pytest.raises(ValueError):
        files.check(record)


@pytest.mark.parametrize("path", [f"{SCRATCH}/out/planted", f"{SCRATCH}/dangling"])
def test_nothing_is_written_outside_the_data_folder(original, blank, path):
    (outside := blank.folder / "outside").mkdir()
    links = [["link", f"{SCRATCH}/out", str(outside)], ["link", f"{SCRATCH}/dangling", f"{outside}/planted"]]
    body = [*records.body(original.file), *links, ["file", path, False], PLANTED]

    assert "not a whole backup" in refusal(blank, rewritten(original, blank.folder, body))
    assert not list(outside.iterdir())


@pytest.mark.modes(*Mode)
def test_a_backup_whose_audit_was_altered_is_restored_only_if_that_is_accepted(original, blank, run_mode, request):
    if run_mode == Mode.SCALED:
        postgres = request.getfixturevalue("postgres")
        blank.environment["SEATWARDEN_DATABASE_URL"] = postgres.url(postgres.create())
    body = list(records.body(original.file))
    _, _, columns, rows = next(record for record in body if record[:2] == ["rows", "audit_event"])
    rows[2][columns.index("actor")] = "someone"
    file = rewritten(original, blank.folder, body)

    assert "does not verify" in refusal(blank, file)
    assert "does not verify" in blank.cli("restore", file, "--accept-broken-chain").stdout
    assert blank.cli("audit", "verify", check=False).returncode


def test_a_folder_that_holds_anything_is_left_alone(original, blank):
    blank.home.mkdir()
    (blank.home / "mine").touch()

    assert "not empty" in blank.cli("restore", original.file, check=False).stderr
    assert [path.name for path in blank.home.iterdir()] == ["mine"]


def test_a_database_that_has_tables_is_left_alone(original, blank, postgres):
    blank.environment["SEATWARDEN_DATABASE_URL"] = postgres.url(name := postgres.create())
    with postgres.connect(name) as database:
        database.execute("CREATE TABLE mine ()")

    assert "has tables" in refusal(blank, original.file)


def test_no_console_starts_on_a_restore_that_was_killed_and_it_can_be_run_again(original, blank):
    (blank.home / "audit").mkdir(parents=True)
    for name in ("up.lock", RESTORING):
        (blank.home / name).touch()

    assert "has not finished" in blank.cli("up", "--port", 0, check=False).stderr
    blank.cli("restore", original.file)
    blank.cli("audit", "verify")
