"""What a release has stored opens in every later one.

`frozen/1.jsonl` is an unzipped backup by the first release, less its signing key. It is never made again or edited:
if this fails, the change needs a migration, or a reader for the earlier form.
"""

import base64
import gzip
import json
import subprocess
import sys
from pathlib import Path

from tests.support.consoles import Console, Seat
from tests.support.crews import Crews
from tests.support.models import ModelServer, Say

PASSPHRASE = "a passphrase of the first release"
VALUE = "a value of the first release"
SIGNING_KEY = bytes(range(32))
TOKEN = "sws_" + "a" * 43
# With no console, whose sweep would first drop them for their age.
READ_ACTIONS = """
from console import boot
boot.setup()
from agents.models import Action
from console.web.schemas import action_reply
print(*(action_reply(action)["status"] for action in Action.objects.order_by("id")))
"""


def thawed(name):
    header, *body = (Path(__file__).parent / "frozen" / name).read_bytes().splitlines(keepends=True)
    key = (["file", "audit/signing.key", False], ["bytes", base64.b64encode(SIGNING_KEY).decode()])
    return gzip.compress(b"".join([header, *(f"{json.dumps(record)}\n".encode() for record in key), *body]))


def test_a_backup_of_the_first_release_is_restored_and_all_in_it_works(tmp_path):
    console = Console(tmp_path, key_file=False)
    (tmp_path / "backup").write_bytes(thawed("1.jsonl"))

    console.cli("restore", "backup")

    statuses = subprocess.check_output([sys.executable, "-c", READ_ACTIONS], env=console.environment, text=True)
    assert statuses.split() == ["succeeded", "denied", "failed", "succeeded", "cancelled"]
    with console, ModelServer() as model:
        # Its time will come, and once the vault is open it would then start a run of its own.
        [schedule] = console.items("/schedules")
        assert console.call("PATCH", f"/schedules/{schedule['id']}", {"paused": True})["task"] == "Tidy up."
        console.call("POST", "/vault/unlock", {"passphrase": PASSPHRASE})
        seat = Seat(console, "builder", TOKEN, console.home / "seats/builder/workspace")
        with (seat.workspace / "Łódź.txt").open("a") as file:
            file.write(VALUE)
        assert seat.act("files.read", path="Łódź.txt")["result"]["text"] == "one\n[redacted:DEPLOY]"
        assert seat.act("shell.run", command="git push")["decision"]["rule"] == "no pushes"
        assert [secret["hosts"] for secret in console.items("/secrets")] == [["example.com"]]
        assert len(console.items("/audit", q="Łódź event:approval.given")) == 1

        [run] = [run for run in console.items("/runs") if run["output"] == "It says one."]
        crews, model.script = Crews(console, model), lambda _: Say("Still one.")
        crews.tell(run, "resume")
        assert crews.end_of(run)["output"] == "Still one." and "It says one." in str(model.requests[-1])
    assert "Payloads erased on record: 1" in console.cli("audit", "verify").stdout
