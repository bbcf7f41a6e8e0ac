import codecs
import csv
import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from audit import export, keys, table, upkeep
from audit.errors import AuditError, ChainBroken
from audit.exportfile import verify_file
from audit.removal import erase
from audit.selections import Selection
from audit.spreadsheet import CUT, MAX_CELL
from bench.audit_data import fill
from tests.audit.history import note, note_at, notes, tamper

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture
def check(tmp_path):
    def verify_chunks(chunks, public_key=None):
        (tmp_path / "export.jsonl").write_bytes(b"".join(chunks))
        return verify_file(tmp_path / "export.jsonl", public_key or keys.public_key())

    return verify_chunks


@pytest.fixture
def lines(home):
    notes(3)
    note('a\nb ,"payload": é \u2028', seat="builder")
    return b"".join(export.jsonl()).splitlines(keepends=True)


def test_every_line_of_an_export_is_an_event(lines):
    assert [json.loads(line)["seq"] for line in lines] == [1, 2, 3, 4]
    assert json.loads(lines[0])["payload"] == {"summary": "step 0"}


def test_an_export_verifies_with_only_a_public_key_and_no_django(lines, tmp_path):
    (tmp_path / "export.jsonl").write_bytes(b"".join(lines))
    script = (
        "import sys, pathlib; from audit.exportfile import verify_file;"
        "print(verify_file(pathlib.Path(sys.argv[1]), sys.argv[2]).count, 'django' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "export.jsonl", keys.public_key()])
    assert output.split() == [b"4", b"False"]


@pytest.mark.parametrize(
    ("order", "first_bad"), [([1, 2, 3], 1), ([0, 2, 3], 2), ([0, 2, 1, 3], 2), ([0, 1, 2], 4), ([0, 1, 1, 2, 3], 3)]
)
def test_a_removed_moved_or_repeated_line_is_named(lines, check, order, first_bad):
    with pytest.raises(ChainBroken) as raised:
        check(lines[number] for number in order)
    assert raised.value.seq == first_bad


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(position=st.floats(0, 1), flip=st.integers(1, 255))
def test_any_changed_byte_fails_verification(lines, check, position, flip):
    data = bytearray(b"".join(lines))
    data[int(position * (len(data) - 2))] ^= flip
    with pytest.raises(ChainBroken):
        check([data])


@pytest.mark.parametrize(("old", "new"), [(b'{"seq"', b'{"approved":true,"seq"'), (b"}}\n", b'},"seat":"other"}\n')])
def test_a_key_added_to_a_line_is_noticed(lines, check, old, new):
    with pytest.raises(ChainBroken, match="Event 1 "):
        check([lines[0].replace(old, new), *lines[1:]])


def test_a_signature_in_capitals_is_noticed(lines, check):
    signature = json.loads(lines[-1])["checkpoint"]["signature"].encode()
    with pytest.raises(ChainBroken, match="checkpoint was altered"):
        check(line.replace(signature, signature.upper()) for line in lines)


def test_another_key_is_refused(lines, check):
    with pytest.raises(ChainBroken, match="another key"):
        check(lines, "11" * 32)
    with pytest.raises(AuditError, match="64 hexadecimal"):
        check(lines, "nonsense")


@pytest.mark.parametrize("seq", [1, 2, 3])
def test_a_broken_chain_is_exported_but_not_signed(check, seq):
    notes(3)
    upkeep.run()
    tamper(f"DELETE FROM audit_event WHERE seq = {seq}")
    exported = b"".join(export.jsonl())
    assert exported.count(b"\n") == 2
    assert b"signature" not in exported


def test_an_export_can_move_between_threads_while_events_are_recorded_and_erased(check):
    fill(table.BATCH * 2)
    stream = export.jsonl()
    with ThreadPoolExecutor(1) as other:
        first = other.submit(next, stream).result()
        erase(table.BATCH + 5)
        assert check([first, *stream]).erased == (table.BATCH + 5,)


def test_a_search_narrows_an_export(lines):
    assert [json.loads(line)["seq"] for line in b"".join(export.jsonl("step -1")).splitlines()] == [1, 3]


@pytest.mark.parametrize(
    ("summary", "cell"),
    [
        ("read a-b.txt", "read a-b.txt"),
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("  =1", "'  =1"),
        ("a;=1", "a;'=1"),
        ("\t=1\r\n\x1b[2J", "\\x09=1\\x0d\\x0a\\x1b[2J"),
    ],
)
def test_csv_cells_stay_text(summary, cell):
    note(summary, seat="builder")
    [row] = spreadsheet()
    assert (row["seq"], row["seat"], row["summary"]) == ("1", "builder", cell)


def spreadsheet(*arguments):
    return csv.DictReader(io.StringIO(b"".join(export.csv(*arguments)).decode("utf-8-sig")))


def test_csv_has_what_excel_needs():
    note_at("2024-07-01T22:30:05Z", "月🎉" * 12_000)
    note(seat="007")
    long, numeric = spreadsheet("", ZoneInfo("Europe/Berlin"))
    assert next(export.csv()).startswith(codecs.BOM_UTF8)
    assert (long["local time"], long["zone"], numeric["seat"]) == ("2024-07-02 00:30:05", "Europe/Berlin", "'007")
    for cell in (long["summary"], long["payload"]):
        assert cell.endswith(CUT) and MAX_CELL - 1 <= len(cell.encode("utf-16-le")) // 2 <= MAX_CELL


def test_a_filtered_export_verifies_until_any_line_is_changed_removed_or_added(lines, check):
    first, last = b"".join(export.jsonl("step -1")).splitlines(keepends=True)
    assert check([first, last]) == check([codecs.BOM_UTF8, first.replace(b"\n", b"\r\n"), last]) == Selection(2)
    for changed in ([last], [first.replace(b"step", b"stop"), last], [first, last, first], [first, first, last]):
        with pytest.raises(ChainBroken, match="filtered export was altered"):
            check(changed)


def test_what_cannot_be_verified_raises_no_alarm(lines, check):
    upkeep.run()
    as_text = b"".join(lines).decode()
    files = {"CSV": list(export.csv()), "empty": [], "UTF-16": [as_text.encode("utf-16")], "narrowed": lines[:3:2]}
    tamper("UPDATE audit_event SET seat = 'other' WHERE seq = 2")
    files["chain was broken"] = list(export.jsonl("step -1"))
    for cause, chunks in files.items():
        with pytest.raises(AuditError, match=cause) as raised:
            check(chunks)
        assert not isinstance(raised.value, ChainBroken)
