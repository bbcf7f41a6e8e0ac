"""Code mode, through a real console: each call of a script is an action of its own."""

import json

import pytest

from tests.support.consoles import until
from tests.support.crews import Crews
from tests.support.models import Say, call, in_order
from tests.support.sites import Reply, site

WRITE_TWO = "for name in 'ab':\n    files_create(path=name + '.new', text='x')\n'done'"


def coder(console, **choices):
    seat = console.seat(
        files={"a.txt": "one\n", "b.txt": "two\n", ".env": "TOKEN=s3cr3t-0f-the-workspace\n"}, **choices
    )
    console.call("PATCH", f"/seats/{seat.name}", {"code_mode": True})
    return seat


def start(seat, code):
    return seat.post("code.run", {"code": code}).json()


def calls_of(console, script):
    return console.items(f"/actions/{script['id']}/calls")


def waiting_call(console, script):
    return until(lambda: next((c for c in calls_of(console, script) if c["status"] == "pending"), None))


def made(seat):
    return sorted(path.name for path in seat.workspace.glob("*.new"))


def test_a_seat_has_no_scripts_until_the_operator_switches_them_on(console, seat):
    assert seat.post("code.run", {"code": "1"}).status_code == 422
    assert console.client(seat.token).patch(f"/seats/{seat.name}", json={"code_mode": True}).status_code == 403
    console.cli("code", "mode", seat.name, "--on")
    script = seat.act("code.run", code="files_list()\n6 * 7")
    assert script["result"]["value"] == 42
    assert [c["tool"] for c in json.loads(console.cli("code", "calls", script["id"], "--json").stdout)] == [
        "files.list"
    ]


def test_each_call_is_judged_recorded_and_redacted_by_itself(console):
    seat = coder(console)
    (seat.workspace / "log.txt").write_text("sent s3cr3t-0f-the-workspace")
    code = """
read = files_read
print([read(path=name)["text"] for name in ("a.txt", "b.txt")])
for tool, args in [("files.read", {"path": ".env"}), ("files_read", {"path": "no"}), ("files_read", {}),
                   ("code_run", {"code": "1"}), ("budget.raise", {}), ("files_read", {"path": "a\\0"})]:
    try:
        call(tool, args)
    except Exception as error:
        print(type(error).__name__)
" ".join(files_read(path="log.txt")["text"])
"""
    script = seat.act("code.run", code=code)
    raised = ["PermissionError", "RuntimeError", "ValueError", "RuntimeError", "NameError", "ValueError"]
    assert script["result"]["printed"].splitlines() == [str(["one\n", "two\n"]), *raised]
    spelled = script["result"]["value"].replace(" ", "")
    assert spelled.startswith("sent")
    assert "s3cr3t" not in spelled
    calls = script["result"]["calls"]
    assert [c["status"] for c in calls] == ["succeeded", "succeeded", "denied", "failed", "succeeded"]
    ending = console.events(script)[-1]
    assert ending["payload"]["outcome"]["calls"] == [c["id"] for c in calls]
    intent = console.events(calls[2])[0]
    assert (intent["run"], intent["payload"]["parent_action"]) == (ending["run"], script["id"])


def test_an_approval_suspends_the_script_and_the_operators_words_reach_the_model(console):
    seat = coder(console)
    script = start(seat, "for name in 'ab':\n  try: files_create(path=name + '.new', text='x')\n  except OSError: pass")
    console.answer(waiting_call(console, script), "deny", note="not that one")
    second = waiting_call(console, script)
    assert made(seat) == []
    console.answer(second, note="fine")
    ended = seat.wait(script)
    assert (ended["status"], made(seat)) == ("succeeded", ["b.new"])
    denied, approved = ended["result"]["notes"]
    assert "not that one" in denied
    assert "fine" in approved


def test_a_cancelled_script_withdraws_its_card_and_cannot_catch_that(console):
    seat = coder(console)
    script = start(seat, "while True:\n  try: files_create(path='a.new', text='x')\n  except BaseException: pass")
    waiting_call(console, script)
    console.call("POST", f"/actions/{script['id']}/cancel")
    assert seat.wait(script)["status"] == "cancelled"
    assert [c["status"] for c in calls_of(console, script)] == ["cancelled"]


def test_switching_code_mode_off_stops_a_script(console):
    seat = coder(console)
    script = start(seat, WRITE_TWO)
    waiting_call(console, script)
    console.call("PATCH", f"/seats/{seat.name}", {"code_mode": False})
    assert seat.wait(script)["error"]["code"] == "switched_off"
    assert [c["status"] for c in calls_of(console, script)] == ["cancelled"]


def test_a_script_that_the_console_dies_under_ends_and_repeats_nothing(own_console):
    seat = coder(own_console)
    script = start(seat, WRITE_TWO)
    first = waiting_call(own_console, script)
    own_console.approve(first)
    until(lambda: waiting_call(own_console, script)["id"] != first["id"])
    own_console.kill()
    own_console.start()
    ended = seat.wait(script)
    assert (ended["status"], ended["error"]["code"]) == ("unknown", "interrupted")
    assert [c["status"] for c in ended["result"]["calls"]] == ["succeeded", "cancelled"]
    assert (made(seat), own_console.items("/approvals")) == (["a.new"], [])


def test_outside_content_that_a_script_reads_taints_its_later_calls_and_its_result(console):
    console.set_policy('[[rule]]\ntool = "web.request"\ndecision = "allow"\n')
    with site({"/": Reply(b"outside words", headers={"Content-Type": "text/plain"})}) as server:
        seat = coder(console, private_hosts=[server.host])
        script = start(seat, f"for _ in 'ab':\n    print(web_request(method='POST', url='{server.url}/')['text'])")
        second = waiting_call(console, script)
        assert console.card(second)["decision"]["rule"] == "taint"
        console.answer(second, "deny")
        result = seat.wait(script)["result"]
    assert (result["printed"].strip(), result["untrusted"], len(server.requests)) == ("outside words", True, 1)


def test_a_script_is_held_to_its_number_of_calls_and_a_seat_to_its_number_of_scripts(console):
    seat = coder(console)
    endless = seat.wait(start(seat, "while True:\n  try: files_read()\n  except BaseException: pass"))
    assert endless["error"]["code"] == "too_many_calls"
    for number in range(8):
        waiting_call(console, start(seat, f"files_create(path='{number}.new', text='x')"))
    assert seat.act("code.run", code="1")["error"]["code"] == "too_many_scripts"


def test_a_script_counts_against_an_outside_agents_actions_for_the_day(console):
    seat = coder(console)
    console.call("PATCH", f"/seats/{seat.name}/profile", {"outside_actions": 2})
    script = seat.act("code.run", code="for _ in range(5): files_list()")
    assert [c["status"] for c in script["result"]["calls"]] == ["succeeded", "denied"]


def test_a_script_runs_over_mcp_and_its_error_comes_with_what_it_did(console):
    seat = coder(console, preset="autonomous")
    code = "files_create(path='a.new', text='x')\nprint('so far')\n1 / 0"
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "code_run", "arguments": {"code": code}},
    }
    reply = console.client(seat.token).post(f"{console.url}/mcp", json=body, headers={"Accept": "application/json"})
    result = reply.json()["result"]
    assert result["isError"]
    for words in ("so far", "line 3", "ZeroDivisionError", "succeeded: create a.new", "do not repeat"):
        assert words in result["content"][0]["text"]


@pytest.fixture
def crews(console, model):
    return Crews(console, model)


def test_a_read_only_child_gains_nothing_from_a_script(console, crews):
    seat = coder(console, preset="autonomous")
    lead = in_order(call("agents_delegate", children=[{"task": "child", "read_only": True}]), Say("Done."))
    child = in_order(call("code_run", code="print(files_read(path='a.txt')['text'])\n" + WRITE_TWO), Say("Done."))
    run = crews.finish(seat, lambda asked: (child if asked.task == "child" else lead)(asked))
    [result] = crews.results(crews.children(run)[0])
    assert "one" in result
    assert "PermissionError" in result
    assert made(seat) == []


def test_a_built_in_runs_budget_and_pause_hold_its_script(console, crews):
    seat = coder(console)
    run = crews.start(seat, in_order(call("code_run", code=WRITE_TWO), Say("Done.")), budget={"actions": 2})
    first = crews.card("files.create")
    assert "code_run" in crews.server.requests[0].tools
    console.approve(first)
    more = crews.card("budget.raise")
    crews.tell(run, "pause")
    console.approve(more)
    # The same sweep wakes both scripts, so the paused one has had its turn by the time that this one is stopped.
    witness = start(other := coder(console), WRITE_TWO)
    waiting_call(console, witness)
    console.call("PATCH", f"/seats/{other.name}", {"code_mode": False})
    other.wait(witness)
    assert (console.items("/approvals"), made(seat)) == ([], ["a.new"])
    crews.tell(run, "resume")
    console.approve(crews.card("files.create"))
    assert crews.end_of(run)["status"] == "succeeded"
    assert (made(seat), len(crews.server.requests)) == (["a.new", "b.new"], 2)
