import re
import signal
from pathlib import Path

import pytest

from tests.support import keyrings
from tests.support.consoles import PATIENCE_SECONDS, Console, until
from tests.support.terminals import terminal


@pytest.fixture
def real(tmp_path):
    """The operator's own installation, which the demo must leave alone."""
    (tmp_path / "tmp").mkdir()
    return Console(tmp_path, TMPDIR=str(tmp_path / "tmp"), DISPLAY="", WAYLAND_DISPLAY="")


def operator_of(screen, real):
    said = screen.expect("approvals watch")
    demo = Console(real.folder, key_file=False, SEATWARDEN_HOME=re.search(r"SEATWARDEN_HOME=(\S+)", said)[1])
    demo.url = re.search(r"http://[\d.:]+", said)[0]
    demo.api = demo.client(demo.cli("token").stdout.strip())
    return demo


def card_of(demo, seat, tool):
    return until(lambda: [card for card in demo.items("/approvals") if (card["seat"], card["tool"]) == (seat, tool)])[0]


def test_the_agents_work_through_the_gate_and_react_to_answers(real):
    with terminal(real, "demo") as screen:
        demo = operator_of(screen, real)
        edit, command = card_of(demo, "fixer", "files.edit"), card_of(demo, "tidier", "shell.run")
        assert "FAILED" in screen.expect("May I edit till.sh?")
        assert {file["path"] for file in command["preview"]["files"]} == {"prices.csv", "notes/old-prices.txt"}
        assert demo.items("/audit", q="seat:fixer verdict:deny .env")
        demo.approve(edit)
        screen.expect("2 tests passed")
        demo.answer(command, "deny", note="keep the notes")
        screen.expect("keep the notes")
        assert card_of(demo, "tidier", "files.create")
        drafts = until(lambda: len(ready := [d for d in demo.items("/drafts") if d["submitted"]]) == 2 and ready)
        assert demo.call("GET", f"/drafts/{drafts[0]['id']}")["overlaps"][0]["paths"] == ["README.md"]
        for draft in drafts:
            demo.cli("draft", "land", draft["id"])
        project = Path(drafts[0]["workspace"])
        assert all(name in (project / "README.md").read_text() for name in ("menu.sh", "receipt.sh"))
        assert "<li>bagel: 150 cents" in (project / "index.html").read_text()
        demo.api.close()
        screen.type("\x03")
        assert screen.process.wait(PATIENCE_SECONDS) == 0
    assert list((real.folder / "tmp").iterdir()) == []


def test_a_lead_delegates_to_two_children_and_reports_what_they_found(real):
    with terminal(real, "demo") as screen:
        demo = operator_of(screen, real)
        demo.approve(card_of(demo, "lead", "files.create"))
        *children, lead = until(lambda: (runs := demo.items("/runs", seat="lead"))[-1]["ended"] and runs)
        assert (lead["status"], len(children)) == ("succeeded", 2)
        assert "The tart test passes." in lead["output"]
        assert "Each line has a name and a price." in lead["output"]
        demo.api.close()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_it_leaves_nothing_in_the_keyring_or_on_the_disk(real, monkeypatch, ending):
    with keyrings.session_bus(real.folder) as bus, keyrings.daemon(bus, real.folder):
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus)
        desktop = {"DBUS_SESSION_BUS_ADDRESS": bus, "PYTHON_KEYRING_BACKEND": "keyring.backends.SecretService.Keyring"}
        with terminal(real, "demo", **desktop) as screen:
            demo = operator_of(screen, real)
            demo.call("PUT", "/secrets/MAIL", {"value": "wq81Lm20xZ-first"})
            demo.api.close()
            screen.process.send_signal(ending)
            screen.process.wait(PATIENCE_SECONDS)
        assert keyrings.entries() == []
    assert (list((real.folder / "tmp").iterdir()), real.home.exists()) == ([], False)
