import json
import subprocess
import sys
import threading

from console.live import push
from tests.support.consoles import PATIENCE_SECONDS, ROOT, until
from tests.support.sites import Reply, site


def test_the_cards_that_wait_are_one_push_that_names_only_seats_and_tools(own_console):
    with site({"*": Reply()}) as service:
        seat = own_console.seat(name="builder")
        for number in range(3):
            seat.act("files.create", path=f"payroll{number}.txt", text="salaries")
        own_console.cli("push", "set", input=f"json://{service.host}/w81xq-Lm20z\n")
        [seen] = until(lambda: service.requests)
    sent = json.loads(seen.body)
    assert (sent["title"], sent["message"]) == ("Seatwarden: 3 waiting for you", "builder: files.create (3)")
    assert [word for word in (b"payroll", b"salaries", b"http") if word in seen.body] == []


def test_a_submitted_draft_is_pushed_without_its_title(own_console):
    with site({"*": Reply()}) as service:
        own_console.call("PUT", "/push", {"urls": [f"json://{service.host}/"]})
        own_console.seat(name="builder", preset="draft").act("draft.submit", title="Raise the salaries")
        [seen] = until(lambda: service.requests)
    assert (json.loads(seen.body)["message"], b"salaries" in seen.body) == ("builder: draft.submit", False)


def test_a_card_that_waits_while_the_vault_is_sealed_is_pushed_once_it_is_unlocked(own_console):
    passphrase = {"passphrase": "seven brisk otters"}
    with site({"*": Reply()}) as service:
        own_console.call("POST", "/vault/init", passphrase)
        seat = own_console.seat(name="builder")
        own_console.call("PUT", "/push", {"urls": [f"json://{service.host}/"]})
        seat.act("files.create", path="a.txt", text="x")
        own_console.stop()
        own_console.launch()
        pushed_before = len(service.requests)
        own_console.call("POST", "/vault/unlock", passphrase)
        [seen] = until(lambda: service.requests[pushed_before:])
    assert json.loads(seen.body)["message"] == "builder: files.create"


def test_a_service_that_hangs_holds_up_no_action(own_console):
    released = threading.Event()
    with site({"*": lambda seen: released.wait(PATIENCE_SECONDS) and Reply()}) as service:
        own_console.call("PUT", "/push", {"urls": [f"json://{service.host}/?rto={PATIENCE_SECONDS}"]})
        seat = own_console.seat()
        first = seat.act("files.create", path="a.txt", text="x")
        until(lambda: service.requests)
        own_console.approve(first)
        assert seat.wait(first)["status"] == seat.act_approved("files.create", path="b.txt", text="x")["status"]
        released.set()
    assert sorted(path.name for path in seat.workspace.iterdir()) == ["a.txt", "b.txt"]


def test_the_urls_are_in_the_vault_and_a_test_says_which_service_failed(own_console):
    with site({"/w81xq-Lm20z": Reply()}) as service:
        urls = [f"json://{service.host}/w81xq-Lm20z", f"form://{service.host}/p72kd-Qn93v"]
        own_console.call("PUT", "/push", {"urls": urls})
        tested = own_console.cli("push", "test", check=False)
    assert (tested.returncode, tested.stdout) == (1, "JSON: delivered\nForm: failed\n")
    assert own_console.seat().act("secrets.list")["result"]["items"] == []
    kept = b"".join(path.read_bytes() for path in own_console.folder.rglob("*") if path.is_file())
    assert [part for part in (b"w81xq", b"p72kd") if part in kept] == []
    own_console.cli("push", "off")
    assert (own_console.call("GET", "/push"), own_console.items("/secrets")) == ({"on": False}, [])


def test_a_bad_url_is_refused_without_being_repeated(console):
    reply = console.api.put("/push", json={"urls": ["nothing://w81xq-Lm20z"]})
    assert (reply.status_code, "w81xq" in reply.text + console.log.read_text()) == (422, False)
    assert console.api.post("/push/test").json()["code"] == "no_push"


def test_a_tools_name_cannot_mention_or_link():
    assert push.message([push.Waiting("builder", "<@all>\nhttp://a/b", "/")], "")[1] == "builder: __all__http___a_b"


def test_apprise_is_not_loaded_until_it_is_used(tmp_path):
    script = (
        "import sys, console.boot; console.boot.setup(); import console.urls, console.live.push; print(*sys.modules)"
    )
    environment = {"SEATWARDEN_HOME": str(tmp_path)}
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment, text=True).split()
    assert ("console.live.push" in loaded, "apprise" in loaded) == (True, False)
