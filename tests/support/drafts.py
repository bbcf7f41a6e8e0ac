"""Helpers for seats that work in drafts."""

from tests.support.consoles import until


def result(seat, tool, headers=None, **args):
    """The result of a call that must succeed with no card."""
    action = seat.act(tool, headers, **args)
    assert action["status"] == "succeeded", action
    return action["result"]


def shell(seat, command, headers=None):
    return result(seat, "shell.run", headers, command=command)["output"]


def draft_of(seat, run_name=""):
    """The newest draft of the seat's run of that name."""
    return next(
        each for each in seat.console.items("/drafts") if (each["seat"], each["run_name"]) == (seat.name, run_name)
    )


def activity(seat):
    return seat.console.call("GET", f"/drafts/{draft_of(seat)['id']}/activity")


def start_server(seat, command="python3 -m http.server 3000 --bind 127.0.0.1"):
    """The id of a process that listens on port 3000 in the seat's draft."""
    process = result(seat, "shell.start", command=command)["process"]
    until(lambda: 3000 in activity(seat)["ports"])
    return process
