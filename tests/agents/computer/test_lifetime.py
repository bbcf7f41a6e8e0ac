import os
import signal
import threading
from contextlib import suppress

import pytest

from tests.support.computers import are_gone, descendants, files_holding, html, ref, succeeded
from tests.support.consoles import Console, checked, until
from tests.support.sites import Reply, site

COOKIES = {
    "/in": Reply(b"welcome", headers={"Set-Cookie": "visitor=known-by-this-cookie; HttpOnly"}),
    "/who": lambda seen: html("signed in" if seen.headers["Cookie"] else "a stranger"),
}
OPEN_FREELY = '[[rule]]\nname = "browse"\ndecision = "allow"\ntool = "browser.*"\neven_if_tainted = true'


@pytest.fixture
def shop():
    with site(dict(COOKIES)) as server:
        yield server


def visitor(console, shop):
    console.set_policy(OPEN_FREELY)
    return console.seat(private_hosts=[shop.host])


def started_by(console, call):
    """What the call returns, and the processes that it added to the console's."""
    before = descendants(console)
    value = call()
    added = {pid: command for pid, command in descendants(console).items() if pid not in before}
    assert added
    return value, added


def test_a_runs_browser_and_cookies_end_with_it(console, shop):
    seat = visitor(console, shop)
    opened, processes = started_by(console, lambda: seat.act("browser.open", url=f"{shop.url}/in"))
    assert "signed in" in succeeded(seat.act("browser.open", url=f"{shop.url}/who"))["text"]

    console.call("POST", f"/runs/{opened['run']}/end")

    until(lambda: are_gone(processes) and not (console.home / "computers" / opened["run"]).exists())
    assert "a stranger" in succeeded(seat.act("browser.open", url=f"{shop.url}/who"))["text"]


def test_a_killed_console_leaves_no_browser_and_no_profile(own_console, shop):
    seat = visitor(own_console, shop)
    _, processes = started_by(own_console, lambda: seat.act("browser.open", url=f"{shop.url}/in"))

    own_console.kill()

    until(lambda: are_gone(processes))
    own_console.start()
    assert not (own_console.home / "computers").exists()


def test_a_page_that_hangs_has_its_browser_closed(console, shop):
    shop.routes["/"] = html("<button onclick='while (true);'>Spin</button>")
    seat = visitor(console, shop)
    page, processes = started_by(console, lambda: seat.act("browser.open", url=shop.url))

    action = seat.act("browser.click", ref=ref(page, "button"))

    assert (action["status"], action["error"]["code"]) == ("unknown", "timed_out")
    until(lambda: are_gone(processes))


def test_stopping_an_action_that_waits_for_a_server_ends_it_and_its_browser(console, shop):
    released = threading.Event()
    shop.routes["/slow"] = lambda _: (released.wait(), html(""))[1]
    seat, before = visitor(console, shop), descendants(console)
    action = checked(seat.post("browser.open", {"url": f"{shop.url}/slow"}))
    until(lambda: shop.requests)
    processes = descendants(console).keys() - before.keys()

    console.call("POST", f"/actions/{action['id']}/cancel")

    assert seat.wait(action)["status"] == "cancelled"
    until(lambda: are_gone(processes))
    released.set()


def test_without_chromium_the_tools_are_absent_and_doctor_says_how_to_add_them(tmp_path):
    with Console(tmp_path, PATH=str(tmp_path)) as console:
        reply = console.seat().post("browser.read", {})

        assert reply.json()["code"] == "unknown_tool"
        assert "install chromium" in " ".join(console.cli("doctor", check=False).stdout.split())


def test_a_crashed_browser_is_reported_and_can_be_opened_again(console, shop):
    seat = visitor(console, shop)
    _, processes = started_by(console, lambda: seat.act("browser.open", url=f"{shop.url}/in"))

    for pid in (pid for pid, command in processes.items() if "--type=renderer" in command):
        with suppress(ProcessLookupError):  # Chromium ends spare ones when it likes
            os.kill(pid, signal.SIGKILL)

    until(lambda: (seat.act("browser.read")["error"] or {}).get("code") in ("not_open", "browser_crashed"))
    until(lambda: are_gone(processes))
    succeeded(seat.act("browser.open", url=f"{shop.url}/who"))


def test_kept_logins_are_encrypted_serve_the_seats_next_run_and_can_be_forgotten(console, shop):
    seat = visitor(console, shop)
    console.cli("computer", "options", seat.name, "--keep-logins")
    opened = seat.act("browser.open", url=f"{shop.url}/in")

    console.call("POST", f"/runs/{opened['run']}/end")

    def kept():
        return [secret for secret in console.items("/secrets") if secret["seats"] == [seat.name]]

    assert "signed in" in succeeded(seat.act("browser.open", url=f"{shop.url}/who"))["text"]
    assert kept()[0]["hosts"] == []
    assert files_holding("known-by-this-cookie", console.home) == []
    assert "a stranger" in succeeded(visitor(console, shop).act("browser.open", url=f"{shop.url}/who"))["text"]
    checked(console.api.patch(f"/seats/{seat.name}/computer", json={"keep_logins": False}))
    assert kept() == []
