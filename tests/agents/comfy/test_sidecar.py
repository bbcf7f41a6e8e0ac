import base64
import json
import socket
import sys

import pytest

from tests.console.mcp.peers import Peer
from tests.support import comfyui
from tests.support.comfyui import ComfyUI, png, workflow
from tests.support.consoles import checked, reserved_port, until
from tests.support.crews import Crews
from tests.support.models import Say, call, in_order

ALLOW = '[[rule]]\nname = "pictures"\ndecision = "allow"\ntool = "comfy.*"\neven_if_tainted = true\n'
INPUTS = {
    "color": {"node": "1", "field": "color", "required": True},
    "width": {"node": "1", "field": "width", "max": 2000},
    "height": {"node": "1", "field": "height"},
    "count": {"node": "1", "field": "batch_size"},
    "name": {"node": "2", "field": "filename_prefix"},
}
RED = base64.b64encode(png(8, 8, 0xFF0000)).decode()


@pytest.fixture(autouse=True)
def _removed_afterwards(console):
    yield
    console.api.delete("/comfy")
    for pinned in console.items("/comfy-workflows"):
        console.call("DELETE", f"/comfy-workflows/{pinned['name']}")


@pytest.fixture
def server(console):
    with ComfyUI() as server:
        console.call("PUT", "/comfy", {"url": server.url})
        pin(console)
        console.set_policy(ALLOW)
        yield server


def pin(console, graph=None, **fields):
    return console.call("PUT", "/comfy-workflows/fill", {"workflow": graph or workflow(), "inputs": INPUTS, **fields})


def run(seat, **args):
    return seat.act("comfy.run.fill", **{"color": 0xFF0000} | args)


def begin(seat):
    return checked(seat.post("comfy.run.fill", {"color": 1}))


def managed(console):
    port = reserved_port()
    command = [sys.executable, "-I", comfyui.__file__, "--port", str(port)]
    console.call("PUT", "/comfy", {"url": f"http://127.0.0.1:{port}", "command": command, "cwd": str(console.folder)})
    return port


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_no_tool_is_offered_until_a_server_is_set_and_then_only_to_its_seats(console, seat):
    pin(console)
    assert seat.post("comfy.run.fill", {"color": 1}).json()["code"] == "unknown_tool"
    console.call("PUT", "/comfy", {"url": f"http://127.0.0.1:{reserved_port()}", "seats": [console.seat().name]})
    assert seat.post("comfy.run.fill", {"color": 1}).json()["code"] == "unknown_tool"


def test_pictures_come_back_over_rest_over_mcp_and_in_a_built_in_run(console, seat, server, model):
    result = run(seat, name="cats/red", width=None)["result"]
    assert result["files"] == ["output/cats/red_00001_.png"]
    assert result["images"] == [{"type": "image", "mimeType": "image/png", "data": RED}]

    text, picture = Peer(seat).call("comfy_run_fill", color=0xFF0000)["content"]
    assert "ComfyUI_00002_.png" in text["text"]
    assert picture["data"] == RED

    asked = []
    script = in_order(call("comfy_run_fill", color=0xFF0000), Say("Done."))
    Crews(console, model).finish(seat, lambda request: asked.append(request) or script(request))
    assert f"data:image/png;base64,{RED}" in json.dumps(asked[-1].body)
    assert RED not in asked[-1].results[0]


def test_text_comes_back_whole_or_with_a_note_even_beside_a_nan(console, seat, server):
    for length, kept, notes in ((5000, 5000, 0), (12_000, 10_000, 1)):
        pin(console, workflow(PreviewAny={"source": "x" * length}))
        result = run(seat)["result"]
        assert (result["text"], len(result["notes"])) == (["x" * kept], notes)


def test_only_a_pinned_workflow_runs_and_only_its_named_inputs_change(console, seat, server):
    for args in ({}, {"color": "red"}, {"color": ["2", 0]}, {"color": 1, "name": "../x"}, {"color": 1, "prompt": {}}):
        assert seat.post("comfy.run.fill", args).json()["code"] == "bad_arguments"
    assert seat.post("comfy.run.other", {}).json()["code"] == "unknown_tool"
    assert seat.api.put("/comfy-workflows/other", json={"workflow": workflow()}).status_code == 403
    assert run(seat, width=0)["error"]["message"].endswith("min of 1: width.")

    run(seat, color=5)
    sent = server.sent("/prompt")[-1]["prompt"]
    assert [node["inputs"] for node in sent.values()] == [
        {"width": 8, "height": 8, "batch_size": 1, "color": 5},
        workflow()["2"]["inputs"],
    ]


def test_a_run_asks_by_default_and_its_approval_is_void_once_the_workflow_is_replaced(console, seat, server):
    console.set_policy("")
    assert run(console.seat(preset="read-only"))["status"] == "denied"
    action = run(seat)
    digest = console.card(action)["digest"]
    pin(console, workflow(Fail={}))
    console.answer(action, digest=digest)

    assert seat.wait(action)["error"]["code"] == "target_changed"
    assert server.sent("/prompt") == []


def test_keys_come_from_the_vault_and_never_come_back(console, seat, server):
    token, key = "proxy-7f3a9c1e5b2d", "comfyui-0a1b2c3d4e5f6a7b"
    hosts = [server.url.removeprefix("http://")]
    console.call("PUT", "/secrets/COMFY_TOKEN", {"value": token, "hosts": hosts})
    console.call("PUT", "/secrets/COMFY_KEY", {"value": key, "hosts": hosts})
    settings = {"url": server.url, "secret": "COMFY_TOKEN", "api_secret": "COMFY_KEY"}
    console.call("PUT", "/comfy", settings)
    elsewhere = console.api.put("/comfy", json=settings | {"url": f"http://127.0.0.1:{reserved_port()}"})
    embedded = console.api.put("/comfy-workflows/x", json={"workflow": workflow(Api={"text": key})})
    assert (elsewhere.json()["code"], embedded.json()["code"]) == ("host_not_bound", "key_in_workflow")

    action = run(seat)
    assert {header for *_, header in server.seen} == {f"Bearer {token}"}
    assert server.sent("/prompt")[0]["extra_data"] == {"api_key_comfy_org": key}
    assert [event["event"] for event in console.events(action)].count("secret.used") == 2

    server.files["leak.png"] = png(1, 1, 0) + key.encode()
    pin(console, workflow(Report={"filename": "leak.png", "subfolder": "", "type": "output"}))
    leaked = run(seat)
    assert "holds a secret" in leaked["error"]["message"]
    assert len(leaked["result"]["images"]) == 1
    assert key.encode() not in console.stored_bytes()

    console.call("DELETE", "/secrets/COMFY_KEY")
    console.call("DELETE", "/secrets/COMFY_TOKEN")
    assert run(seat)["status"] == "denied"


def test_a_path_outside_the_output_folder_is_not_fetched(console, seat, server):
    pin(console, workflow(Report={"filename": "a.png", "subfolder": "../..", "type": "output"}))
    action = run(seat)

    assert action["status"] == "failed"
    assert "outside its output folder" in action["error"]["message"]
    assert [query["filename"] for query in server.sent("/view")] == ["ComfyUI_00001_.png"]


def test_many_or_large_pictures_are_cut_down_with_a_note(seat, server):
    many, large = run(seat, count=6)["result"], run(seat, width=1100, height=1000)["result"]

    assert (len(many["files"]), len(many["images"]), many["notes"]) == (6, 4, ["Of 6 files, 4 came back as pictures."])
    assert large["images"][0]["mimeType"] == "image/webp"
    assert "compressed" in large["notes"][0]


def test_a_failure_names_the_node(console, seat, server):
    pin(console, workflow(Fail={"exception_message": "Out of memory"}))
    assert run(seat)["error"]["message"].endswith("Fail (node 3): Out of memory")
    pin(console, workflow(Upscaler={}))
    assert "'Upscaler' not found" in run(seat)["error"]["message"]


def test_a_cancel_withdraws_only_its_own_job_and_says_whether_it_had_begun(console, seat, server):
    pin(console, workflow(Hold={}))
    first = begin(seat)
    until(lambda: server.running)
    second = begin(console.seat())
    until(lambda: server.pending)

    console.call("POST", f"/actions/{second['id']}/cancel")
    assert console.call("GET", f"/actions/{second['id']}", wait=30)["status"] == "cancelled"
    assert (len(server.running), server.pending, server.sent("/interrupt")) == (1, [], [])

    console.call("POST", f"/actions/{first['id']}/cancel")
    ended = seat.wait(first)
    assert (ended["status"], server.running) == ("unknown", [])
    assert "part of the way" in ended["error"]["message"]
    console.call("POST", f"/actions/{first['id']}/settle", {"status": "failed"})


@pytest.mark.parametrize("code", ["timed_out", "server_lost", "job_lost"])
def test_a_job_whose_end_is_not_seen_is_unknown_and_is_not_sent_again(console, seat, server, code):
    pin(console, workflow(Hold={}), timeout_seconds=1 if code == "timed_out" else 60)
    action = begin(seat)
    until(lambda: ("GET", "/queue") in [each[:2] for each in server.seen] and server.running)
    if code == "server_lost":
        server.die()
    elif code == "job_lost":
        server.running = []

    ended = seat.wait(action)
    assert (ended["status"], ended["error"]["code"]) == ("unknown", code)
    assert len(server.sent("/prompt")) == 1
    console.call("POST", f"/actions/{action['id']}/settle", {"status": "failed"})


def test_starting_and_stopping_ask_whatever_the_rules_say(console, seat):
    port = managed(console)
    pin(console)
    console.set_policy(ALLOW)
    assert "Call comfy_start" in run(seat)["error"]["message"]

    start = seat.act("comfy.start")
    assert (start["status"], listens(port)) == ("pending", False)
    console.approve(start)
    assert seat.wait(start)["result"] == {"state": "running"}
    assert run(seat)["status"] == "succeeded"

    stop = seat.act("comfy.stop")
    assert (stop["status"], listens(port)) == ("pending", True)
    console.approve(stop)
    assert (seat.wait(stop)["status"], listens(port)) == ("succeeded", False)


def test_the_server_ends_with_a_console_that_is_killed(own_console):
    port = managed(own_console)
    assert own_console.call("POST", "/comfy/start")["state"] == "running"

    own_console.kill()
    until(lambda: not listens(port))


def test_a_command_that_fails_is_quoted_and_a_server_started_elsewhere_is_left_alone(console, server):
    failing = {"command": ["sh", "-c", "echo No module named torch; exit 3"], "cwd": "/"}
    console.call("PUT", "/comfy", {"url": server.url, **failing})
    assert console.call("POST", "/comfy/start")["state"] == "external"
    assert console.api.post("/comfy/stop").json()["code"] == "not_ours"

    console.call("PUT", "/comfy", {"url": f"http://127.0.0.1:{reserved_port()}", **failing})
    assert "exit code 3. Its last output: No module named torch" in console.api.post("/comfy/start").json()["detail"]


def test_the_commands_pin_a_file_and_name_the_fix_for_the_editors_format(console, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(workflow()), "utf-16")
    (tmp_path / "editor.json").write_text('{"nodes": [], "links": []}')

    console.cli("comfy", "set", "--url", f"http://127.0.0.1:{reserved_port()}", "--", "python", "main.py", "--cpu")
    assert console.call("GET", "/comfy")["command"] == ["python", "main.py", "--cpu"]
    assert "Export (API)" in console.cli("comfy", "pin", "fill", tmp_path / "editor.json", check=False).stderr
    console.cli("comfy", "pin", "fill", tmp_path / "api.json", "--input", "width=1.width,required,max=64")
    assert "comfy.run.fill  width (integer)" in console.cli("comfy", "list").stdout
    assert console.items("/audit", q="event:comfy.pinned")[0]["payload"]["inputs"]["width"]["max"] == 64
