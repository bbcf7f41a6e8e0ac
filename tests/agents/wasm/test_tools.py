import json

import pytest

from agents.core import principal, seats
from agents.errors import Refused
from agents.gate import admission
from agents.models import WasmModule
from agents.wasm import manage
from tests.support.consoles import checked, until
from tests.support.crews import Crews
from tests.support.models import Say, call, in_order
from tests.support.sites import Reply, site
from tests.support.wasm import EXAMPLE, RELAY, body, manifest, module


@pytest.fixture
def console(console):
    yield console
    for each in console.items("/wasm"):
        console.call("DELETE", f"/wasm/{each['name']}")


def install(seat, source=RELAY, **fields):
    seat.console.call("POST", "/wasm", body(source, seat, **fields))


def start(seat, tool, **args):
    return checked(seat.post(f"wasm.{seat.name}", {"tool": tool, "args": args}))


def reply(seat, action):
    return json.loads(seat.wait(action)["result"]["output"])


def relay(seat, tool, **args):
    return reply(seat, start(seat, tool, **args))


def next_card(console):
    return until(lambda: next(iter(console.items("/approvals")), None))


def test_the_example_is_installed_and_called_over_rest_mcp_and_a_built_in_run(console, model):
    seat, other = (
        console.seat(files={"a.txt": 'one "two"\r\n\tthrée\\n  four\n', "long.txt": "a " * 50_001}),
        console.seat(),
    )
    said = console.cli("wasm", "install", *EXAMPLE, "--seat", seat.name).stdout

    def mcp(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return checked(seat.api.post(f"{console.url}/mcp", json=request, headers={"Accept": "application/json"}))[
            "result"
        ]

    assert f"Installed wasm.word_count for {seat.name}" in said
    assert seat.act("wasm.word_count", path="a.txt")["result"] == {"output": "4"}
    assert "too long" in seat.act("wasm.word_count", path="long.txt")["result"]["errors"]
    assert "takes: path" in seat.post("wasm.word_count", {"file": "a.txt"}).json()["detail"]
    assert other.post("wasm.word_count", {"path": "a.txt"}).json()["code"] == "unknown_tool"
    listed = {tool["name"]: tool for tool in mcp("tools/list")["tools"]}
    assert listed["wasm_word_count"]["inputSchema"]["required"] == ["path"]
    assert "4" in mcp("tools/call", name="wasm_word_count", arguments={"path": "a.txt"})["content"][0]["text"]
    crews = Crews(console, model)
    run = crews.finish(seat, in_order(call("wasm_word_count", path="a.txt"), Say("Done.")))
    assert crews.results(run) == ['{"output":"4"}']

    console.set_policy('[[rule]]\ntool = "wasm.word_count"\ndecision = "deny"\n')
    assert seat.act("wasm.word_count", path="a.txt")["status"] == "denied"
    by_path = {"toml": '[[rule]]\ntool = "wasm.word_count"\ndecision = "deny"\nmatch = "a.txt"\n'}
    assert "never its arguments" in console.api.put("/policy", json=by_path).json()["detail"]
    console.call("DELETE", "/wasm/word_count")
    assert seat.post("wasm.word_count", {"path": "a.txt"}).json()["code"] == "unknown_tool"
    assert console.items("/audit", q="event:wasm.removed")[0]["payload"]["summary"] == "remove wasm.word_count"


def test_files_are_reached_only_where_the_manifest_and_the_floor_allow(console):
    seat = console.seat(files={"docs/a.txt": "open", "docs/.env": "TOKEN=f81d4fae7dec11d0a765", "docs2/b.txt": "shut"})
    (seat.workspace / "docs/link").symlink_to("../docs2/b.txt")
    install(seat, read=["docs"], write=["out"])

    assert relay(seat, "files.read", path="docs/a.txt")["result"]["text"] == "open"
    for path in ("docs/../docs2/b.txt", "docs/link", "docs/.env"):
        assert relay(seat, "files.read", path=path)["status"] == "denied"
    assert "does not let it change" in relay(seat, "files.delete", path="docs/a.txt")["error"]["message"]
    assert relay(seat, "shell.run", command="true")["error"]["code"] == "unknown_tool"

    outer = start(seat, "files.create", path="out/c.txt", text="new")
    card = next_card(console)
    assert (card["tool"], (seat.workspace / "out").exists()) == ("files.create", False)
    console.approve(card)
    assert reply(seat, outer)["status"] == "succeeded"
    assert (seat.workspace / "out/c.txt").read_text() == "new"
    assert console.events(card)[0]["payload"]["parent_action"] == outer["id"]

    outer = start(seat, "files.create", path="out/d.txt", text="new")
    card = next_card(console)
    console.call("POST", f"/actions/{outer['id']}/cancel")
    assert (seat.wait(outer)["status"], seat.wait(card)["status"]) == ("cancelled", "cancelled")


def test_requests_go_only_to_named_hosts_and_the_module_never_sees_a_secret(console):
    value = "otter-plum-4471-wasm"
    with site({"*": Reply(b"elsewhere")}) as unnamed:
        away = Reply(status=302, headers={"Location": f"http://{unnamed.host}/"})
        with site({"/away": away, "*": lambda seen: Reply(seen.headers["X-Key"].encode())}) as named:
            seat = console.seat(private_hosts=[named.host, unnamed.host])
            for name, each in (("WASM_KEY", value), ("WASM_OTHER", value[::-1])):
                console.call("PUT", f"/secrets/{name}", {"value": each, "hosts": [named.host]})
            console.set_policy('[[rule]]\ntool = "web.request"\ndecision = "allow"\neven_if_tainted = true\n')
            install(seat, hosts=[named.host], secrets=["WASM_KEY"])

            def get(url, secret=""):
                headers = {"X-Key": f"{{{{secret:{secret}}}}}"} if secret else {}
                return relay(seat, "web.request", method="GET", url=url, headers=headers)

            echoed = get(f"http://{named.host}/", "WASM_KEY")["result"]["text"]
            # What the module was given is the stored result of its call, which is redacted before it is stored.
            assert "WASM_KEY" in echoed and value.encode() not in console.stored_bytes()
            assert "does not name the secret" in get(f"http://{named.host}/", "WASM_OTHER")["error"]["message"]
            assert f"does not name {unnamed.host}" in get(f"http://{unnamed.host}/")["error"]["message"]
            assert get(f"http://{named.host}/away")["error"]["code"] == "redirect_not_allowed"
            assert [seen.headers.get("X-Key") for seen in named.requests] == [value, None]
            assert not unnamed.connections


def test_a_module_makes_no_more_calls_than_its_limit(console, seat):
    install(seat, module("(call $relay) (call $again)"), read=["."], limits={"calls": 1})

    action = seat.wait(start(seat, "files.list"))

    assert json.loads(action["result"]["output"])["status"] == "succeeded"
    assert "more calls than its limit of 1" in action["error"]["message"]


def test_a_module_is_installed_only_with_its_hash_and_replacing_it_voids_an_approval(console, seat):
    sent = body(RELAY, seat)
    wrong = console.api.post("/wasm", json=sent | {"module": body(RELAY + b" ", seat)["module"]})
    assert (wrong.json()["code"], console.items("/wasm")) == ("wrong_hash", [])
    assert seat.api.post("/wasm", json=sent).status_code in (401, 403)
    console.call("POST", "/wasm", sent)
    console.set_policy('[[rule]]\ntool = "wasm.*"\ndecision = "ask"\n')
    action = start(seat, "files.list")
    wider = body(RELAY, seat, read=["."]) | {"seats": []}

    assert console.api.post("/wasm", json=wider).json()["code"] == "name_taken"
    assert console.call("POST", "/wasm", wider | {"replace": True})["seats"] == [seat.name]
    console.approve(action)
    assert seat.wait(action)["error"]["code"] == "target_changed"


def test_a_module_that_changed_in_storage_is_refused(home):
    manage.install(manifest(RELAY), RELAY)
    WasmModule.objects.update(packed=module(""))
    seat, _ = seats.create("probe")
    evaluated = admission.check(principal.of_seat(seat), admission.Call("wasm.probe", {}))

    with pytest.raises(Refused, match="no longer has the hash"):
        evaluated.tool.act({}, evaluated.resolution, evaluated.context)
