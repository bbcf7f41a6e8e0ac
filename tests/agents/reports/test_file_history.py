import json

from tests.support.consoles import checked
from tests.support.drafts import draft_of, result

PATH = "src/app.py"


def told(console, path):
    changes = checked(console.api.get("/audit/history", params={"path": str(path)}))["items"][::-1]
    return [(change["seat"], change["effect"], change["decision"], change["applied"]) for change in changes]


def test_a_files_history_says_who_changed_it_and_who_approved_across_seats(console):
    asking = console.seat(files={PATH: "one\n", "other.py": "one\n"})
    free, reading, drafting = (
        console.seat(workspace=asking.workspace, preset=preset) for preset in ("autonomous", "read-only", "draft")
    )
    nested = console.seat(workspace=asking.workspace / "src", preset="autonomous")
    stranger = console.seat(files={PATH: "one\n"}, preset="autonomous")

    asking.act("files.read", path=PATH)
    console.answer(asking.act("files.delete", path=PATH), "deny")
    diverted = asking.act("files.edit", path=PATH, old="one", new="two")
    console.approve(diverted, args={"path": "other.py", "old": "one", "new": "two"})
    asking.wait(diverted)
    asking.act_approved("shell.run", command="echo two >> src/a*.py")
    reading.act("shell.run", command=f"echo lost >> {PATH}")
    undone = free.act("files.move", path=PATH, to="moved.py")
    console.call("POST", f"/actions/{undone['id']}/undo")
    nested.act("files.edit", path="app.py", old="two", new="three")
    stranger.act("files.delete", path=PATH)
    result(drafting, "files.edit", path=PATH, old="three", new="four")
    shown = console.call("GET", f"/drafts/{draft_of(drafting)['id']}")
    console.call("POST", f"/drafts/{shown['id']}/land", {"digest": shown["digest"]})

    assert (asking.workspace / PATH).read_text() == "one\nfour\n"
    assert told(console, asking.workspace / PATH) == [
        (asking.name, "not changed", "denied by you", False),
        (asking.name, "not changed: the action was edited", "approved by you", False),
        (asking.name, "changed", "approved by you", True),
        (reading.name, "not changed: the seat is read-only", "allowed by the read-only preset", False),
        (free.name, "moved away, then undone", "allowed by the autonomous preset", True),
        (nested.name, "changed", "allowed by the autonomous preset", True),
        (drafting.name, "changed in a draft only", "allowed by the draft preset", False),
        (drafting.name, "changed", "approved by you", True),
    ]
    by_name = json.loads(console.cli("audit", "history", "src", "--json").stdout)
    assert [change["effect"] for change in by_name if change["seat"] == stranger.name] == ["deleted"]
    from_here = (asking.workspace / PATH).relative_to(console.folder)
    assert "land a draft" in console.cli("audit", "history", from_here).stdout
    assert console.cli("audit", "history", "lat\udce9.txt").stderr.startswith("No change")
