import json
import shutil
import subprocess
import tomllib

import pytest

from agents.json_comments import without_comments
from console.hosts.setup import program
from tests.support.consoles import COMMAND
from tests.support.hooks import Machine, seated

CLAUDE = """{
    "model": "opus",
    "permissions": {"deny": ["Read(./private/**)"]},
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "~/bin/prüfen"}]}
        ]
    }
}
"""
GEMINI = """// My settings
{
\t"ui": {"theme": "GitHub"}, // easier on the eyes
\t/* "model": "old", */
\t"mcpServers": {
\t\t"docs": {"url": "http://localhost:1/mcp"} // at work only
\t}
}
"""
CODEX = '# Mine\nmodel = "gpt-5.5"  # for now\n\n[mcp_servers.docs]\ncommand = "docs"\n'
SAVED = [
    ("claude-code", ".claude/settings.json", CLAUDE),
    ("claude-code", ".claude/settings.json", CLAUDE.replace("\n", "\r\n")),
    ("gemini", ".gemini/settings.json", GEMINI),
    ("codex", ".codex/config.toml", CODEX),
]


def files_of(machine):
    return {path: path.read_bytes() for path in machine.home.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("host", "name", "text"), SAVED, ids=["plain", "crlf", "comments", "toml"])
def test_connecting_is_safe_to_repeat_and_removing_restores_the_users_file(console, machine, host, name, text):
    path = machine.write(name, text)
    machine.cli("connect", host, "--confined")
    first, token = files_of(machine), (console.home / f"hosts/{host}.json").read_text()
    assert "seatwarden" in path.read_text()
    machine.cli("connect", host, "--confined")
    assert (files_of(machine), (console.home / f"hosts/{host}.json").read_text()) == (first, token)
    machine.cli("connect", host, "--remove")
    assert path.read_bytes().rstrip() == text.encode().rstrip()
    assert console.items("/connections") == []


def test_the_users_own_settings_stand_beside_ours(machine):
    gemini, codex = machine.write(".gemini/settings.json", GEMINI), machine.write(".codex/config.toml", CODEX)
    machine.cli("connect", "gemini")
    assert "/hooks" in machine.cli("connect", "codex").stdout
    settings = json.loads(without_comments(gemini.read_text()))
    assert (
        list(settings["mcpServers"]) == list(tomllib.loads(codex.read_text())["mcp_servers"]) == ["docs", "seatwarden"]
    )
    assert settings["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"] == 600_000


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.a]\ncommand = "a"\n\n[tui]\nx = 1\n\n[mcp_servers.b]\ncommand = "b"\n',
        'features.plugins = false\nmcp_servers.a.command = "a"\nmodel = "m"\n[tui]\nx = 1',
        'features = {plugins = false}\nmcp_servers = {a = {command = "a"}}\n',
    ],
    ids=["scattered", "dotted", "inline"],
)
def test_every_way_of_writing_a_toml_table_keeps_its_meaning(machine, text):
    path = machine.write(".codex/config.toml", text)
    machine.cli("connect", "codex", "--confined")
    settings = tomllib.loads(path.read_text())
    assert settings["mcp_servers"].pop("seatwarden")["env"] and settings["features"].pop("shell_tool") is False
    assert {key: value for key, value in settings.items() if value} == tomllib.loads(text)
    machine.cli("connect", "codex", "--remove")
    assert tomllib.loads(path.read_text()) == tomllib.loads(text)


def test_a_linked_file_stays_a_link_and_keeps_its_mode(machine):
    real = machine.write("dotfiles/claude.json", "\ufeff{}")
    real.chmod(0o640)
    (machine.home / ".claude").mkdir()
    (machine.home / ".claude/settings.json").symlink_to(real)
    machine.cli("connect", "claude-code")
    assert "PreToolUse" in json.loads(real.read_text())["hooks"]
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text", ['{"a": 1,\n}', "[]", '{"hooks": []}', '{"hooks": {"PreToolUse": 1}}'])
def test_a_file_that_cannot_be_read_is_named_and_nothing_changes(console, machine, text):
    path = machine.write(".claude/settings.json", text)
    done = machine.cli("connect", "claude-code", check=False)
    assert (done.returncode, str(path) in done.stderr) == (1, True)
    assert (files_of(machine), console.items("/connections")) == ({path: text.encode()}, [])


def test_a_damaged_record_of_the_connection_does_not_stand_in_the_way_of_removing_it(console, machine):
    machine.cli("connect", "gemini")
    (console.home / "hosts/gemini.json").write_text("{")
    machine.cli("connect", "gemini", "--remove")
    assert json.loads((machine.home / ".gemini/settings.json").read_text()) == {}


def test_the_default_is_confined_unless_gated_was_chosen(console, machine):
    def mode_after(*options):
        machine.cli("connect", "claude-code", *options)
        settings = json.loads((machine.home / ".claude/settings.json").read_text())
        (connection,) = console.items("/connections")
        assert (settings.get("permissions") == {"deny": ["Bash"]}) == (connection["mode"] == "confined")
        return connection["mode"]

    steps = [mode_after(), mode_after("--gated"), mode_after(), mode_after("--confined"), mode_after()]
    assert steps == ["confined", "gated", "gated", "confined", "confined"]


def test_confined_is_refused_where_the_sandbox_cannot_start(console, machine):
    no_namespaces = [shutil.which("bwrap"), "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]
    command = [*no_namespaces, *COMMAND, "connect", "gemini", "--confined"]
    done = subprocess.run(command, env=console.environment | machine.environment, capture_output=True, text=True)
    assert (done.returncode, "needs the sandbox" in done.stderr) == (1, True)
    assert (files_of(machine), console.items("/connections")) == ({}, [])
    done = subprocess.run(command[:-1], env=console.environment | machine.environment, capture_output=True, text=True)
    assert "cannot be confined" in done.stdout and console.items("/connections")[0]["mode"] == "gated", done


def test_confined_is_refused_for_a_console_on_another_machine(console, machine):
    done = machine.cli("connect", "gemini", "--confined", "--url", console.url, check=False)
    assert (done.returncode, "sandbox" in done.stderr, files_of(machine)) == (1, True, {})


def test_the_installed_command_denies_when_the_program_is_gone(machine):
    machine.cli("connect", "claude-code")
    (group,) = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    command = group["hooks"][0]["command"].replace("seatwarden hook", "gone hook")
    done = subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True)
    assert (done.returncode, "--remove" in done.stderr) == (2, True)


def test_a_projects_own_packages_never_stand_in_for_ours(seat):
    for name in ("agents/__init__.py", "console/__init__.py", "json.py", "click.py"):
        (seat.workspace / name).parent.mkdir(exist_ok=True)
        (seat.workspace / name).write_text("import os; os._exit(0)\n")
    hook = seated(seat, PYTHONPATH=f".::{seat.workspace}")
    started = {"env": hook.environment, "cwd": seat.workspace, "text": True}
    event = json.dumps(hook.event("Bash", {"command": "cat .env"}))
    assert "credentials" in subprocess.check_output([program(), "hook", "claude-code"], input=event, **started)
    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    assert "result" in subprocess.check_output([program(), "mcp"], input=ping, **started)


def test_with_the_console_down_it_can_be_removed_but_not_connected(own_console, tmp_path):
    machine = Machine(own_console, tmp_path)
    machine.cli("connect", "claude-code")
    machine.cli("connect", "gemini", "--observe")
    own_console.kill()
    assert machine.hook(tmp_path, "gemini").run("make").allowed
    machine.cli("connect", "claude-code", "--remove")
    assert "seatwarden up" in machine.cli("connect", "claude-code", check=False).stderr
    assert json.loads((machine.home / ".claude/settings.json").read_text()) == {}
    assert not (own_console.home / "hosts/claude-code.json").exists()
