import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.consoles import Console

VALUE = "the value of the deploy key"


@dataclass
class Original:
    console: Console
    file: Path
    said: str
    token: str
    created: dict
    pending: dict
    head: dict


@pytest.fixture(scope="package")
def original(tmp_path_factory):
    """A console that was backed up while it ran, and has stopped since."""
    with Console(tmp_path_factory.mktemp("original")) as console:
        console.call("PUT", "/secrets/DEPLOY", {"value": VALUE, "hosts": ["example.com"]})
        seat = console.seat(name="builder")
        created = seat.act_approved("files.create", path="a.txt", text="one")
        pending = seat.act("files.create", path="b.txt", text="two")
        scratch = Path(console.call("POST", "/seats", {"name": "scratch"})["workspace"])
        (scratch / "deep\udcff").mkdir()
        (scratch / "deep\udcff/run").write_bytes(bytes(range(256)) * 5000)
        (scratch / "deep\udcff/run").chmod(0o755)
        (scratch / "key").symlink_to(console.folder / "master.key")
        for credential in (console.home / "hosts/codex.json", console.home / "runners/laptop.key"):
            credential.parent.mkdir()
            credential.write_text(seat.token)
        (console.home / "notes.txt").touch()
        head = json.loads(console.cli("audit", "export").stdout.splitlines()[-1])
        done = console.cli("backup", "first.backup")
    return Original(
        console, console.folder / "first.backup", done.stdout + done.stderr, seat.token, created, pending, head
    )


@pytest.fixture
def blank(tmp_path, original):
    """A console with no data folder yet, and the original's key."""
    return Console(tmp_path, key_file=False, SEATWARDEN_KEY_FILE=str(original.console.folder / "master.key"))
