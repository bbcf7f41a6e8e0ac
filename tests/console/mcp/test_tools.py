import re

import jsonschema
import pytest

from tests.console.mcp import upstream
from tests.console.mcp.peers import ENVELOPE, Peer, action_of, call, message, text_of, with_progress

WRITERS = {"files_create", "files_edit", "files_move", "files_delete"}


def rule(decision, tool, *lines):
    return "\n".join(
        ["[[rule]]", f'name = "{decision} {tool}"', f'decision = "{decision}"', f'tool = "{tool}"', *lines, ""]
    )


def test_every_tool_has_a_name_and_a_schema_that_all_hosts_take(peer):
    tools = peer.tools()
    assert WRITERS | {"files_read", "shell_run", "web_fetch", "actions_wait"} <= tools.keys()
    for name, tool in tools.items():
        assert re.fullmatch(r"\w{1,48}", name, re.ASCII)
        assert tool["description"]
        assert tool["inputSchema"]["type"] == "object"
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
    assert tools["files_read"]["annotations"] == {
        "readOnlyHint": True,
        "destructiveHint": False,
        "openWorldHint": False,
    }
    assert tools["shell_run"]["annotations"] == {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": True}


def test_a_tool_that_policy_always_denies_is_left_out_and_still_denied(console, peer):
    console.set_policy(
        rule("deny", "web.*")
        + rule("deny", "shell.run", 'match = ["git push *"]')
        + rule("deny", "files.read", f'seats = ["{console.seat().name}"]')
        + rule("deny", "files.list", 'when = "run.tainted"')
    )
    tools = peer.tools()
    assert not {"web_fetch", "web_request"} & tools.keys()
    assert {"shell_run", "files_read", "files_list"} <= tools.keys()
    assert action_of(peer.call("web_fetch", url="https://example.com"))["status"] == "denied"


def test_a_read_only_seat_sees_only_the_writers_that_a_rule_opens(console):
    peer = Peer(console.seat(preset="read-only"))
    assert not WRITERS & peer.tools().keys()
    console.set_policy(rule("allow", "files.create", 'match = ["notes/**"]'))
    assert WRITERS & peer.tools().keys() == {"files_create"}


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("files_read", {"path": ".env"}, "Denied: "),
        ("files_read", {"path": "b.txt"}, "Failed: b.txt does not exist"),
        ("files_read", {"file": "a.txt"}, "takes: path, offset, limit"),
        ("files_read", {"path": "a\0"}, "path: text may not hold a NUL"),
        ("actions_wait", {}, "id: Field required"),
        ("actions_wait", {"id": "nothing"}, "no such action"),
    ],
)
def test_a_refusal_or_a_bad_argument_is_a_tool_error(peer, tool, arguments, said):
    result = peer.call(tool, **arguments)
    assert result["isError"]
    assert said in text_of(result)


def test_a_connectors_definitions_are_listed_whole(peer, suite):
    listed = peer.tools(_meta=ENVELOPE)
    for tool in (each for each in upstream.TOOLS if "execution" not in each):
        alias = f"suite__{tool['name']}"
        assert (tool | {"name": alias}).items() <= listed[alias].items()


@pytest.mark.parametrize("tool", ["typed", "large", "test_error_handling"])
def test_a_connectors_result_passes_intact(peer, suite, tool):
    assert peer.call(f"suite__{tool}") == upstream.RESULTS[tool]


def test_a_structured_result_that_is_no_object_reaches_only_the_revision_that_allows_it(peer, suite):
    assert "outputSchema" not in peer.tools()["suite__listed"]
    assert peer.call("suite__listed") == {"content": [upstream.TEXT]}
    newest = peer.post(message("tools/call", name="suite__listed", _meta=ENVELOPE)).json()["result"]
    assert newest["structuredContent"] == [1, 2]


def test_a_connectors_progress_keeps_its_numbers(peer, suite):
    *progress, last = peer.events(with_progress(call("suite__test_tool_with_progress")))
    assert [each["params"] for each in progress if "total" in each["params"]] == [
        {"progressToken": "p", "progress": pytest.approx(done, abs=0.1), "total": 100, "message": "copying"}
        for done in (0, 50, 100)
    ]
    assert last["result"] == upstream.RESULTS["test_tool_with_progress"]


def test_a_tool_with_an_output_schema_is_pending_in_a_form_that_clients_keep(console, peer, suite):
    console.set_policy("")
    pending = peer.call("suite__typed", wait=0)
    assert pending["isError"]
    console.approve(action_of(pending), note="Just this once.")
    result = peer.call("actions_wait", id=action_of(pending)["id"])
    assert result["structuredContent"] == {"count": 3}
    assert result["content"][:-1] == upstream.RESULTS["typed"]["content"]
    assert "Just this once." in result["content"][-1]["text"]
