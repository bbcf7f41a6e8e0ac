import base64
import json
import re
import secrets
import shutil
import signal
import threading

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.console.local.test_backends import refusal
from tests.support import databases
from tests.support.consoles import PATIENCE_SECONDS, Console, checked, until
from tests.support.modes import both_modes, scaled_only
from tests.support.services import Postgres, Redis
from tests.support.sites import Reply, site

PASSPHRASE = "a long enough passphrase"
# A Celery message's body, as MONITOR quotes it.
BODY = rb'body\\": ?\\"([\w+/=]+)'


def status(console, action):
    return console.call("GET", f"/actions/{action['id']}")["status"]


def load(console):
    return {worker["name"]: worker["running"] for worker in console.call("GET", "/workers")["workers"]}


def queue(console, lane):
    return next(each for each in console.call("GET", "/workers")["queues"] if each["lane"] == lane)


class Held:
    """A page whose reply waits for the test, and so a slow action that ends on demand."""

    def __init__(self, server):
        self.server, self.release = server, threading.Event()

    def reply(self, seen):
        self.release.wait(90)
        return Reply(b"the held page")

    def send(self, console):
        console.set_policy('[[rule]]\nname = "fetch"\ndecision = "allow"\ntool = "web.fetch"\n')
        seat = console.seat(private_hosts=[self.server.host])
        return seat, checked(seat.post("web.fetch", {"url": f"http://{self.server.host}/"}))

    def begin(self, console):
        before = len(self.server.requests)
        sent = self.send(console)
        until(lambda: len(self.server.requests) > before)
        return sent


@pytest.fixture
def held():
    with site({"/": lambda seen: page.reply(seen)}) as server:
        page = Held(server)
        yield page
        page.release.set()


@pytest.fixture
def bare(tmp_path, redis):
    """A console on SQLite and Redis, with no worker yet."""
    with Console(tmp_path, SEATWARDEN_REDIS_URL=redis.url) as console:
        yield console


def test_actions_wait_for_a_worker_that_serves_their_lane_and_has_a_free_thread(bare, held):
    seat = bare.seat()
    listing, (fetcher, first), (_, second) = checked(seat.post("files.list", {})), held.send(bare), held.send(bare)
    assert queue(bare, "web") == {"lane": "web", "queued": 2, "running": 0, "workers": 0}
    assert "whose actions stay queued" in bare.cli("doctor", check=False).stdout

    one = bare.add_worker("--lane", "web", "--threads", 1)
    until(lambda: len(held.server.requests) == 1)
    assert [status(bare, action) for action in (listing, first, second)] == ["queued", "running", "queued"]

    other = bare.add_worker()
    assert seat.wait(listing)["status"] == "succeeded"
    until(lambda: len(held.server.requests) == 2 and load(bare) == {one.name: 1, other.name: 1})
    assert one.name in bare.cli("workers").stdout
    held.release.set()
    assert fetcher.wait(first)["status"] == "succeeded"


def test_a_killed_workers_action_is_unknown_and_a_frozen_ones_is_not(bare, held):
    frozen = bare.add_worker("--threads", 1)
    seat, survivor = held.begin(bare)
    doomed = bare.add_worker()
    other_seat, lost = held.begin(bare)

    frozen.process.send_signal(signal.SIGSTOP)
    doomed.kill()

    assert other_seat.wait(lost)["error"]["code"] == "worker_lost"
    bare.kill()
    bare.start()
    assert (status(bare, lost), status(bare, survivor)) == ("unknown", "running")
    frozen.process.send_signal(signal.SIGCONT)
    held.release.set()
    assert seat.wait(survivor)["status"] == "succeeded"
    assert len(held.server.requests) == 2


def test_sigterm_lets_running_actions_end_and_begins_no_more(bare, held):
    worker = bare.add_worker("--threads", 1)
    seat, running = held.begin(bare)
    _, waiting = held.send(bare)
    command = checked(seat.post("shell.run", {"command": "sleep 600", "timeout": 900}))
    until(lambda: status(bare, command) == "running")

    worker.process.terminate()
    until(lambda: "is draining" in bare.log.read_text())
    held.release.set()
    assert seat.wait(running)["status"] == "succeeded"

    assert worker.stop() == 0, "a second signal stops what still runs"
    assert [status(bare, action) for action in (command, waiting)] == ["cancelled", "queued"]


def test_work_goes_on_over_a_restart_of_redis_and_of_postgresql(tmp_path, held):
    with Redis() as redis, Postgres() as postgres:
        urls = {"SEATWARDEN_REDIS_URL": redis.url, "SEATWARDEN_DATABASE_URL": postgres.url(postgres.create())}
        with Console(tmp_path, workers=1, **urls) as console:
            seat, fetch = held.begin(console)
            command = checked(seat.post("shell.run", {"command": "sleep 600", "timeout": 900}))
            until(lambda: status(console, command) == "running")

            with console.live():
                pass
            redis.kill()
            unwoken = checked(seat.post("files.list", {}))
            assert "Cannot use Redis" in console.call("GET", "/workers")["broker_problem"]
            console.call("POST", f"/actions/{command['id']}/cancel")
            # Neither the stop nor the notice of the end has Redis to go through.
            reply = seat.api.get(f"/actions/{command['id']}", params={"wait": 60}, timeout=45)
            assert reply.json()["status"] == "cancelled"

            # Killed, its sessions would linger for a moment, and one might take the outcome and then lose it.
            postgres.stop()
            held.release.set()
            postgres.start()
            redis.start()

            assert [seat.wait(action)["status"] for action in (fetch, unwoken)] == ["succeeded", "succeeded"]
            with console.live() as live:
                until(lambda: redis.has_subscriber("*operator"))
                console.set_policy("")
                until(lambda: "policy" in live.recv(PATIENCE_SECONDS))
            console.cli("audit", "verify")
            assert redis.password not in console.log.read_text() and postgres.password not in console.log.read_text()


@scaled_only
def test_nothing_of_an_action_but_its_id_passes_through_redis_in_the_clear(console, seat, redis):
    with redis.connect() as client, client.monitor() as monitor, console.live() as live:
        action = checked(seat.post("shell.run", {"command": "echo zebra-$((6 * 7)); sleep 600"}))
        assert any("zebra-42" in message for message in live)
        console.call("POST", f"/actions/{action['id']}/cancel")
        seat.wait(action)
        client.echo("the end")
        said = []
        while b"the end" not in (command := monitor.connection.read_response(disable_decoding=True)):
            said.append(command)

    readable = b"\n".join(said + [base64.b64decode(body) for body in re.findall(BODY, b"".join(said))]).decode()
    assert action["id"] in readable and "PUBLISH" in readable
    assert not [word for word in ("zebra", "shell.run", f'"{seat.name}', "pickle") if word in readable]


@scaled_only
def test_two_consoles_on_one_redis_keep_to_their_own(console, seat, bare, redis):
    waiting, heard = checked(bare.seat().post("files.list", {})), set()
    with console.live() as live, bare.live() as other:
        bare.set_policy('[[rule]]\nname = "none"\ndecision = "deny"\ntool = "web.*"\n')
        assert any("policy" in message for message in other)
        assert seat.act("files.list")["status"] == "succeeded"
        while "activity" not in heard:
            heard.update(json.loads(live.recv())["topics"])

    assert "policy" not in heard and status(bare, waiting) == "queued"
    with redis.connect() as client:
        assert sum(map(client.llen, client.keys("seatwarden:*:quick"))) >= 1


@scaled_only
def test_a_worker_masks_a_secret_that_was_stored_after_it_started(console):
    value = secrets.token_hex(12)
    console.call("PUT", "/secrets/LATE", {"value": value})
    action = console.seat(files={"a.txt": value}).act("files.read", path="a.txt")

    with databases.of_console(console) as database:
        [(stored,)] = database.execute(f"SELECT result FROM agents_action WHERE id = '{action['id']}'")
    assert "LATE" in stored and value not in stored


@scaled_only
def test_no_seat_can_be_opened_to_the_broker_the_database_or_the_console(console, redis, postgres):
    console.set_policy('[[rule]]\nname = "fetch"\ndecision = "allow"\ntool = "web.fetch"\n')
    for port in (redis.port, postgres.port, console.port):
        made = console.api.post("/seats", json={"name": f"near{port}", "private_hosts": [f"127.0.0.1:{port}"]})
        if made.is_success:
            body = {"tool": "web.fetch", "args": {"url": f"http://127.0.0.1:{port}/"}}
            assert checked(console.client(made.json()["token"]).post("/actions", json=body))["status"] == "denied"
        else:
            assert made.status_code == 422


def test_a_worker_that_lacks_the_master_key_does_nothing_until_it_is_given_the_passphrase(bare):
    unaware, seat = bare.add_worker(), bare.seat()
    bare.call("POST", "/vault/init", {"passphrase": PASSPHRASE})
    bare.call("PUT", "/secrets/KEY", {"value": secrets.token_hex(12)})
    action = checked(seat.post("files.list", {}))

    assert unaware.process.wait(60) == 1 and "new master key" in bare.log.read_text()
    assert "passphrase" in refusal(bare, "worker")
    assert status(bare, action) == "queued"
    bare.add_worker(input=PASSPHRASE)
    assert seat.wait(action)["status"] == "succeeded"


@scaled_only
def test_a_worker_is_refused_unless_it_has_the_consoles_urls(console):
    assert "needs Redis" in refusal(console, "worker", SEATWARDEN_REDIS_URL="")
    assert "same SEATWARDEN_DATABASE_URL" in refusal(console, "worker", SEATWARDEN_DATABASE_URL="")


@scaled_only
def test_a_worker_is_refused_on_another_data_folder_or_a_copy_of_the_consoles(console, tmp_path):
    assert "belongs to another data folder" in refusal(console, "worker", SEATWARDEN_HOME=str(tmp_path / "other"))
    copy = shutil.copytree(console.home / "workers", tmp_path / "copy" / "workers").parent
    assert "on the console's machine" in refusal(console, "worker", SEATWARDEN_HOME=str(copy))


@both_modes
def test_metrics_are_for_the_operator_alone_and_count_what_waits(console, seat):
    def get(token):
        return httpx.get(f"{console.url}/metrics", headers={"Authorization": f"Bearer {token}"}, trust_env=False)

    seat.act("files.create", path="b.txt", text="")
    scraper = console.cli("token", "--metrics").stdout.strip()
    families = text_string_to_metric_families(get(scraper).text)
    figures = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    assert [get(token).status_code for token in ("wrong", seat.token, console.token)] == [401, 403, 200]
    assert console.client(scraper).get("/approvals").status_code == 401
    assert figures["seatwarden_approvals_pending",] == figures["seatwarden_audit_intact",] == 1
    assert figures["seatwarden_actions_queued", "shell"] == 0
    assert figures["seatwarden_workers",] == len(console.workers)


def test_json_logs_are_one_redacted_object_a_line(tmp_path):
    value = secrets.token_hex(12)
    with Console(tmp_path, SEATWARDEN_LOG_FORMAT="json") as console:
        console.call("PUT", "/secrets/KEY", {"value": value})
        with databases.of_console(console) as database:
            database.execute(f"CREATE TRIGGER no BEFORE INSERT ON agents_seat BEGIN SELECT RAISE(FAIL, '{value}'); END")
        console.api.post("/seats", json={"name": "one"})

    line, *_ = map(json.loads, console.log.read_text().splitlines())
    assert line["level"] == "error" and "Traceback" in line["message"]
    assert "KEY" in line["message"] and value not in line["message"]


def test_the_default_mode_imports_nothing_of_redis_postgresql_or_prometheus(tmp_path):
    with Console(tmp_path, PYTHONPROFILEIMPORTTIME="1") as console:
        console.seat().act("files.list")
        console.call("GET", "/workers")

    imported = set(re.findall(r"\| +(\w+)", console.log.read_text()))
    assert "celery" in imported and not imported & {"redis", "channels_redis", "psycopg", "prometheus_client"}
