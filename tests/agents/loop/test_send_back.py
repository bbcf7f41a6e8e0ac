"""Sending a draft back to its agent over REST and from the command line."""

from tests.support.crews import Crews
from tests.support.drafts import draft_of, result, shell
from tests.support.models import Say, call, in_order


def send_back(console, draft, **body):
    return console.api.post(f"/drafts/{draft['id']}/send-back", json=body)


def test_comments_reach_only_their_own_run_and_only_once(console):
    seat, other = console.seat({"a.txt": "one\ntwo\n"}, preset="draft"), {"Seatwarden-Run": "other"}
    shell(seat, "echo three >> a.txt")
    result(seat, "draft.submit", title="Count on")
    draft = draft_of(seat)
    bad = [{"path": "b.txt", "text": "x"}, {"path": "a.txt", "line": 4, "text": "x"}, {"path": "a.txt", "text": " "}]
    replies = [send_back(console, draft), *(send_back(console, draft, message="No.", comments=[each]) for each in bad)]
    assert [reply.json()["code"] for reply in replies] == ["nothing_to_send", "bad_path", "bad_line", "bad_text"]
    assert seat.api.post(f"/drafts/{draft['id']}/send-back", json={"message": "Mine."}).status_code in (401, 403)
    assert draft_of(seat)["submitted"] and console.items(f"/drafts/{draft['id']}/comments") == []

    said = console.cli("draft", "send-back", draft["id"], "-m", "Almost.", "-c", "a.txt:3", "Use a digit.").stdout
    assert said.startswith("Sent back with 2 comments.") and not draft_of(seat)["submitted"]
    assert "feedback" not in result(seat, "files.list", other)
    assert result(seat, "files.list")["feedback"].endswith("Almost.\n\na.txt, line 3:\n> three\nUse a digit.")
    assert "feedback" not in result(seat, "files.list")
    assert [event["event"] for event in console.items("/audit", q=f"seat:{seat.name}")].count("draft.returned") == 1

    send_back(console, draft, message="Over MCP too.")
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    request["params"] = {"name": "shell_run", "arguments": {"command": "true"}}
    headers = {"Accept": "application/json, text/event-stream"}
    assert seat.api.post(f"{console.url}/mcp", json=request, headers=headers).text.count("Over MCP too.") == 1

    console.call("POST", f"/drafts/{draft['id']}/discard")
    assert send_back(console, draft, message="Late.").json()["code"] == "discarded"


def test_a_finished_built_in_run_goes_on_in_its_draft(console, model):
    crews, seat = Crews(console, model), console.seat(preset="draft")
    first, second = (call("shell_run", command=f"echo {word} >> a.txt") for word in ("one", "two"))
    run = crews.finish(seat, in_order(first, Say("Done."), second, Say("Fixed.")))
    [draft] = [each for each in console.items("/drafts") if each["run"] == run["id"]]
    [sent] = send_back(console, draft, comments=[{"path": "a.txt", "line": 1, "text": "Go on."}]).json()["items"]
    assert sent["delivered"] and crews.end_of(run)["output"] == "Fixed."
    assert crews.messages(run, "operator")[-1]["text"].endswith("a.txt, line 1:\n> one\nGo on.")
    assert not any("Go on." in text for text in crews.results(run))
    assert console.call("GET", f"/drafts/{draft['id']}")["files"][0]["added"] == 2


def test_a_file_that_has_landed_is_no_change_since_the_last_look(console):
    seat = console.seat(preset="draft")
    shell(seat, "echo a > a.txt; echo b > b.txt; echo c > c.txt")
    address = f"/drafts/{draft_of(seat)['id']}"
    earlier = console.call("GET", address)["digest"]
    console.call("POST", f"{address}/land", {"digest": earlier, "paths": ["a.txt"]})
    shell(seat, "rm b.txt")
    changes = console.items(f"{address}/changes", since=earlier, digest=console.call("GET", address)["digest"])
    assert [(file["path"], file["kind"]) for file in changes] == [("b.txt", "deleted")]
