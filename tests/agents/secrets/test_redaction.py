"""Redaction through the real gate: it hides stored values, and damages no ordinary work."""

import json

import pytest

ONE_LINE = "zr47Tb19kPq-one"
TWO_LINES = "hv62Xn08mWd-top\njc35Ys71fLg-end"


@pytest.fixture
def agent(console):
    console.call("PUT", "/secrets/ONE", {"value": ONE_LINE})
    console.call("PUT", "/secrets/TWO", {"value": TWO_LINES})
    files = {
        "lexer.py": "token = lexer.next()\npassword: str\n",
        "app.json": f'{{"key": "{ONE_LINE}", "port": 80}}',
        "two.txt": TWO_LINES,
        "escaped.json": json.dumps(TWO_LINES),
    }
    return console.seat(files=files, preset="autonomous")


def test_code_that_mentions_secrets_is_read_unchanged(agent):
    assert agent.act("files.read", path="lexer.py")["result"]["text"] == "token = lexer.next()\npassword: str\n"


def test_a_mask_is_never_written_over_its_value_and_the_rest_can_be_edited(agent):
    read = agent.act("files.read", path="app.json")["result"]["text"]
    assert read == '{"key": "[redacted:ONE]", "port": 80}'
    assert agent.act("files.edit", path="app.json", old=read, new=read.replace("80", "81"))["status"] == "denied"
    assert agent.act("files.edit", path="app.json", old='"port": 80', new='"port": 82')["status"] == "succeeded"
    assert (agent.workspace / "app.json").read_text() == f'{{"key": "{ONE_LINE}", "port": 82}}'


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("shell.run", {"command": "head -c 7 two.txt; tail -c +8 two.txt"}),
        ("shell.run", {"command": 'for n in $(seq 20000); do echo "$n $(<two.txt)"; done'}),
        ("files.read", {"path": "escaped.json"}),
        ("files.read", {"path": "two.txt", "limit": 10}),
        ("files.read", {"path": "two.txt", "offset": 5, "limit": 20}),
        ("files.search", {"pattern": "top"}),
    ],
    ids=["two writes", "output cut", "escaped", "read cut", "read window", "search"],
)
def test_no_part_of_a_value_shows_across_a_write_or_a_cut(console, agent, tool, args):
    action = agent.act(tool, **args)
    shown = json.dumps([action, console.events(action)])
    assert action["status"] == "succeeded"
    assert [part for part in ("hv62X", "n08mW", "jc35Y", "s71fL") if part in shown] == []
