"""Outside content marks whichever run receives it, and no answer waives a mark that its card did not show."""

import pytest

from tests.support.consoles import checked
from tests.support.sites import Reply, site


@pytest.fixture
def server():
    with site({"/": Reply(b"hello", headers={"Content-Type": "text/plain"})}) as server:
        yield server


@pytest.fixture
def seat(console, server):
    console.set_policy('[[rule]]\nname = "reading"\ndecision = "allow"\ntool = "web.fetch"\n')
    return console.seat(private_hosts=[server.host])


def within(run, **headers):
    return {"Seatwarden-Run": run, **headers}


def fetch(seat, server, headers):
    return checked(seat.post("web.fetch", {"url": f"{server.url}/"}, wait=60, headers=headers))


def send(seat, server, body):
    return seat.act("web.request", method="POST", url=f"{server.url}/", body=body)


def taint_of(console, seat, run):
    action = checked(seat.post("files.list", {}, wait=60, headers=within(run)))
    return console.call("GET", f"/runs/{action['run']}")["taint"]


def test_reading_another_runs_result_brings_its_taint(console, seat, server):
    fetched = fetch(seat, server, within("reader"))

    read = checked(seat.api.get(f"/actions/{fetched['id']}", headers=within("clean")))

    assert "hello" in read["result"]["text"]
    assert server.host in taint_of(console, seat, "clean")
    assert taint_of(console, seat, "other") == ""


def test_a_key_used_again_in_another_run_brings_the_taint_too(console, seat, server):
    first = fetch(seat, server, within("reader", **{"Idempotency-Key": "k"}))

    assert fetch(seat, server, within("clean", **{"Idempotency-Key": "k"}))["id"] == first["id"]
    assert server.host in taint_of(console, seat, "clean")


@pytest.mark.parametrize("scope", ["run", "rule"])
def test_an_answer_does_not_waive_a_taint_that_came_after_its_card(console, seat, server, scope):
    first = send(seat, server, "one")
    fetch(seat, server, {})
    assert console.card(first)["taint"] == ""

    console.approve(first, scope=scope)

    assert seat.wait(first)["status"] == "succeeded"
    second = send(seat, server, "two")
    assert (second["status"], second["decision"]["rule"]) == ("pending", "taint")


def test_a_commands_own_taint_does_not_keep_its_allowed_changes_from_being_applied(console, server):
    console.set_policy('[[rule]]\nname = "commands"\ndecision = "allow"\ntool = "shell.run"\n')
    seat = console.seat(private_hosts=[server.host])
    download = {"command": f"curl -sS {server.url}/ >> page.txt", "network": [server.host]}

    first, second = seat.act("shell.run", **download), seat.act("shell.run", **download)

    assert (first["status"], first["error"]) == ("succeeded", None)
    assert (seat.workspace / "page.txt").read_text() == "hello"
    assert (second["status"], second["decision"]["rule"]) == ("pending", "taint")
