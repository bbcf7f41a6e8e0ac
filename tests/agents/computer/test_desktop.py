import base64
import shlex

import pytest

from tests.support.computers import are_gone, descendants, picture, succeeded
from tests.support.consoles import until
from tests.support.sites import site

# Fills the terminal with blue, so that a command's success can be seen.
TURN_BLUE = r"printf '\e]11;blue\a'"


@pytest.fixture
def desk(console):
    seat = console.seat(files={"a.txt": "one"})
    console.call("PATCH", f"/seats/{seat.name}/computer", {"apps": ["xterm", "not-installed"]})
    return seat


def is_blue(jpeg):
    red, _, blue = picture(jpeg).getpixel((400, 280))
    return blue > 200 and red < 50


def capture(seat):
    return base64.b64decode(succeeded(seat.act("screen.capture"))["image"]["data"])


def test_a_seat_has_no_desktop_until_it_is_given_apps(seat):
    assert seat.post("screen.open_app", {"app": "xterm"}).json()["code"] == "unknown_tool"


def test_an_agent_types_into_a_real_app_that_sees_no_network_workspace_or_data_folder(console, desk):
    before = descendants(console)
    opened = desk.act("screen.open_app", app="xterm")
    succeeded(opened)
    assert not is_blue(capture(desk))

    with site() as server:
        paths = (desk.workspace / "a.txt", console.home / "seats")
        checks = [f"! test -e {shlex.quote(str(path))}" for path in paths]
        checks.append(f"! (: >/dev/tcp/127.0.0.1/{server.port})")
        succeeded(desk.act("screen.click", x=100, y=100))
        succeeded(desk.act("screen.type", text=" && ".join([*checks, TURN_BLUE])))
        succeeded(desk.act("screen.press", key="Enter"))
        until(lambda: is_blue(capture(desk)))
        assert server.connections == 0

    assert is_blue(console.api.get(f"/actions/{desk.act('screen.capture')['id']}/screenshot").content)
    processes = descendants(console).keys() - before.keys()
    console.call("POST", f"/runs/{opened['run']}/end")
    until(lambda: are_gone(processes))


def test_the_operator_takes_over_a_desktop_as_a_browser(console, desk):
    screen = f"/runs/{desk.act('screen.open_app', app='xterm')['run']}/screen"

    console.call("POST", f"{screen}/take")
    for gesture in ({"text": "junk"}, {"key": "Control+u"}, {"text": TURN_BLUE}, {"key": "Enter"}):
        console.call("POST", f"{screen}/gestures", {"kind": "press" if "key" in gesture else "type", **gesture})

    until(lambda: is_blue(console.api.get(f"{screen}/frame").content))
    assert desk.act("screen.capture")["error"]["code"] == "operator_in_control"


@pytest.mark.parametrize(
    ("tool", "args", "status", "code"),
    [
        ("screen.open_app", {"app": "bash"}, "denied", "app_not_allowed"),
        ("screen.open_app", {"app": "not-installed"}, "failed", "no_window"),
        ("screen.click", {"x": 1280, "y": 0}, "denied", "off_screen"),
        ("screen.click", {"x": 0, "y": -1}, "denied", "off_screen"),
        ("screen.type", {"text": "{{secret:ANY}}"}, "denied", "misplaced_secret"),
        ("screen.capture", {}, "failed", "not_open"),
    ],
)
def test_what_the_desktop_cannot_do_is_said_clearly(desk, tool, args, status, code):
    action = desk.act(tool, **args)

    assert (action["status"], action["error"]["code"]) == (status, code)


def test_an_app_is_a_program_and_not_a_command_line(console, seat):
    reply = console.api.patch(f"/seats/{seat.name}/computer", json={"apps": ["xterm; id"]})

    assert reply.json()["code"] == "bad_apps"
