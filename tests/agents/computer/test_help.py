import pytest

from tests.support.computers import files_holding, html, ref, succeeded
from tests.support.consoles import until
from tests.support.sites import site

FIELD = "<form method=post action={}><input name=word type=password style='position: fixed; inset: 0; height: 99px'>"


@pytest.fixture
def screen(browsing):
    route = f"/runs/{browsing.show('<button>Go</button>')['run']}/screen"
    yield route
    browsing.console.call("POST", f"{route}/release")


def test_while_the_operator_has_control_the_agent_can_neither_act_nor_look(browsing, screen):
    button = ref(browsing.act("browser.read"), "button")
    browsing.console.call("POST", f"{screen}/take")

    calls = {"read": {}, "screenshot": {}, "back": {}, "click": {"ref": button}, "open": {"url": browsing.site.url}}
    for verb, args in calls.items():
        action = browsing.act(f"browser.{verb}", **args)
        assert (action["status"], action["error"]["code"]) == ("denied", "operator_in_control")

    browsing.console.call("POST", f"{screen}/release")
    succeeded(browsing.act("browser.click", ref=button))


def test_handing_back_answers_a_call_for_help_and_the_keys_are_recorded_nowhere(browsing, screen):
    console, word = browsing.console, "quince-by-hand"
    browsing.show(FIELD.format(browsing.serve(html("Thanks"))))
    asked = browsing.act("computer.help", reason="Please sign in.")
    assert console.call("GET", screen)["help"] == ["Please sign in."]

    console.call("POST", f"{screen}/take")
    console.call("POST", f"{screen}/gestures", {"kind": "click", "x": 20, "y": 20})
    console.cli("computer", "type", asked["run"], input=word)
    console.call("POST", f"{screen}/release")

    succeeded(browsing.seat.wait(asked))
    page = browsing.act("browser.read")
    succeeded(browsing.act("browser.press", ref=ref(page, "textbox"), key="Enter"))
    assert f"word={word}".encode() in [seen.body for seen in browsing.site.requests]
    events = [event["event"] for event in console.items("/audit", q=f"run:{asked['run']}")]
    handovers = [name for name in events if name.startswith(("help.", "control."))]
    assert handovers[:3] == ["control.released", "control.taken", "help.requested"]
    assert files_holding(word, console.folder) == []


def test_a_gesture_needs_control_and_only_the_operator_can_take_it(browsing, screen):
    assert browsing.console.api.post(f"{screen}/gestures", json={"kind": "click"}).json()["code"] == "not_in_control"
    assert browsing.seat.api.post(f"{screen}/take").status_code == 403
    assert browsing.seat.api.get(f"{screen}/frame").status_code == 403


def test_a_host_that_the_operator_went_to_is_open_to_the_agent_neither_as_a_page_nor_as_a_frame(console):
    with site({"*": html("Elsewhere<img src=/arrived>")}) as other, site() as first:
        first.routes["/"] = html(f"<a href={other.url} style='position: fixed; inset: 0'>Away</a>")
        first.routes["/framing"] = html(f"<iframe src={other.url}/framed></iframe>")
        seat = console.seat(private_hosts=[first.host, other.host])
        screen = f"/runs/{seat.act_approved('browser.open', url=first.url)['run']}/screen"
        console.call("POST", f"{screen}/take")
        console.call("POST", f"{screen}/gestures", {"kind": "click", "x": 20, "y": 20})
        until(lambda: "/arrived" in [seen.target for seen in other.requests])
        console.call("POST", f"{screen}/release")

        assert seat.act("browser.read")["status"] == "pending"
        page = succeeded(seat.act_approved("browser.open", url=f"{first.url}/framing"))

        assert "Elsewhere" not in page["text"]
        assert "/framed" not in [seen.target for seen in other.requests]
