import json
import re

import click
from hypothesis import given
from hypothesis import strategies as st

from console.cli.root import seatwarden
from console.local.escape import one_line, visible


def commands(group=seatwarden, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*words, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))


def test_every_listing_prints_a_json_array(console, seat):
    console.set_policy("# Nothing yet.")
    names = ("list", "history", "search", "grants", "suggest", "exposures")
    listings = [
        words for words, command in commands() if words[-1] in names and not any(p.required for p in command.params)
    ]

    assert ("policy", "history") in listings
    for words in listings:
        assert isinstance(json.loads(console.cli(*words, "--json").stdout), list), words


def test_a_seat_is_made_with_a_relative_workspace_and_prints_its_token_alone(console):
    (console.folder / "project").mkdir()

    token = console.cli("seat", "create", "by-hand", "--workspace", "project").stdout.strip()

    assert console.client(token).post("/actions", json={"tool": "files.list"}).is_success
    (listed,) = json.loads(console.cli("seat", "list", "--json").stdout)
    assert listed["workspace"] == str(console.folder / "project")


def test_an_edit_is_shown_approved_and_undone(console, seat):
    action = seat.act("files.edit", path="a.txt", old="one", new="two")

    assert action["id"] in console.cli("approvals", "list").stdout
    assert "│ -one\n│ +two\n" in console.cli("approvals", "show", action["id"]).stdout
    console.cli("approvals", "approve", action["id"])
    assert seat.wait(action)["status"] == "succeeded"
    console.cli("action", "undo", action["id"])
    assert "undone" in console.cli("action", "list", "--seat", seat.name).stdout


def test_a_policy_as_windows_saves_it_is_set_and_tried(console, seat):
    path = console.folder / "policy.toml"
    path.write_bytes(b'\xef\xbb\xbf[[rule]]\r\nname = "no reads"\r\ndecision = "deny"\r\ntool = "files.read"\r\n')

    console.cli("policy", "set", path)

    checked = json.loads(console.cli("policy", "check", seat.name, "files.read", '{"path": "a.txt"}', "--json").stdout)
    assert (checked["verdict"], checked["rule"]) == ("deny", "no reads")


def test_arguments_that_are_not_json_get_an_example(console):
    refused = console.cli("policy", "check", "builder", "shell.run", "git push", check=False)

    assert """Give a JSON object, such as '{"path": "README.md"}'.""" in refused.stderr


def test_an_agents_text_cannot_command_the_terminal(console, seat):
    action = seat.act("files.create", path="a\u202etxt.exe", text="\x1b]0;title\x07\x1b[2J\x9b\rhidden\n")

    for arguments in (["list"], ["show", action["id"]], ["list", "--json"]):
        assert not set(console.cli("approvals", *arguments).stdout) & set("\x1b\x07\x9b\u202e")
    assert "⟨U+001B⟩[2J⟨U+009B⟩⟨U+000D⟩hidden" in console.cli("approvals", "show", action["id"]).stdout


def test_a_failure_is_one_line_with_the_next_step(console):
    for line, step in {"seat show nobody": "seat list", "seat create": "--help", "stauts": "'status'"}.items():
        done = console.cli(*line.split(), check=False)

        assert done.returncode != 0
        assert done.stderr.count("\n") == 1
        assert step in done.stderr


def test_the_token_is_not_sent_off_the_machine(console):
    done = console.cli("seat", "list", check=False, SEATWARDEN_URL=f"http://127.0.0.2:{console.port}")

    assert "must be http://127.0.0.1:PORT" in done.stderr


@given(st.text(st.characters()))
def test_what_is_made_visible_is_printable(text):
    assert one_line(text).isprintable()
    assert visible(visible(text)) == visible(text)


def test_ordinary_text_in_any_script_gets_no_marks():
    assert visible("Łódź\t月次報告書\nمرحبا") == "Łódź\t月次報告書\nمرحبا"


def test_an_action_is_shown_as_lines_and_not_as_json(console, seat):
    shown = console.cli("action", "show", seat.act("files.read", path="a.txt")["id"]).stdout

    rows = dict(re.split(" {2,}", line, maxsplit=1) for line in shown.splitlines())
    assert (rows["decision.verdict"], rows["result.truncated"], rows["error"]) == ("allow", "no", "-")


def test_a_wrong_token_is_blamed_on_the_variable_that_gave_it(console):
    assert "SEATWARDEN_TOKEN" in console.cli("status", check=False, SEATWARDEN_TOKEN="stale").stderr
