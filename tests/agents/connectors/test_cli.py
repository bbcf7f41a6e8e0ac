import hashlib
import json
import os
import subprocess

import pytest
import tomlkit

from agents.errors import Invalid
from console.hosts.mcp_servers import HostFile
from tests.agents.connectors.upstreams import Connector

KEY = hashlib.sha256(b"imported").hexdigest()[:32]
URL = "https://example.com/mcp"


def read(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    source = HostFile(path)
    return {server.name: source.choices(server) for server in source.servers()}


def test_a_connector_is_added_reviewed_trusted_and_removed(connect, console, program, seat):
    program.script.offer({"name": "echo", "description": "Red\x1b[31m", "inputSchema": {}}, "other")

    added = console.cli("connector", "add", "notes", "-e", "API_KEY", "--", *program.choices["command"], API_KEY=KEY)
    shown = console.cli("connector", "show", "notes").stdout
    console.cli("connector", "trust", "notes", "--read", "echo")

    assert "held: 2" in added.stdout
    assert "{{secret:notes.API_KEY}}" in shown
    assert "Red" in shown
    assert "\x1b" not in shown
    assert [tool["access"] for tool in console.call("GET", "/connectors/notes")["tools"]] == ["read", "write"]
    assert seat.act("mcp.notes.echo")["status"] == "succeeded"
    console.cli("connector", "remove", "notes")
    assert json.loads(console.cli("connector", "list", "--json").stdout) == []


def test_a_tool_that_no_agent_can_use_is_named_with_the_cause(connect, console, site):
    site.script.offer({"name": "echo", "inputSchema": {"properties": {"text": {"required": True}}}})
    connector = connect(site.choices)

    trusted = console.cli("connector", "trust", connector.name).stdout

    assert "No agent can use echo" in trusted
    assert connector.tools("fault")["echo"] in trusted


def test_a_changed_key_replaces_the_old_one_and_other_headers_stay(connect, console, site):
    connector = Connector(console, site.choices | {"headers": {"X-Api-Key": KEY, "X-Region": "north"}})

    console.cli("connector", "change", connector.name, "-H", f"X-Api-Key: {KEY[::-1]}")

    assert connector.read()["headers"] == connector.added["headers"]
    assert site.requests[-1][1]["X-Api-Key"] == KEY[::-1]


def test_import_moves_keys_and_replaces_only_working_servers_and_only_on_request(connect, console, program, tmp_path):
    command, *args = program.choices["command"]
    servers = {
        "My Notes": {"command": command, "args": args, "env": {"NOTES_TOKEN": KEY}},
        "broken": {"command": "no-such-program"},
        "old": {"type": "ws", "url": URL},
    }
    file = tmp_path / ".claude.json"
    file.write_text(original := json.dumps({"theme": "dark", "mcpServers": servers}))

    rows = json.loads(console.cli("connector", "import", file, "--json").stdout)

    assert [row["result"] for row in rows] == ["connected", "failing", "skipped"]
    env = console.call("GET", "/connectors/My-Notes")["env"]
    assert env == {"PATH": os.environ["PATH"], "NOTES_TOKEN": "{{secret:My-Notes.NOTES_TOKEN}}"}
    assert file.read_text() == original

    done = console.cli("connector", "import", file, "--replace", HOME=str(tmp_path), CLAUDE_CONFIG_DIR="")

    del servers["My Notes"]
    replaced = json.loads(file.read_text())
    assert replaced["mcpServers"].pop("seatwarden")["args"] == ["mcp", "--host", "claude-code"]
    assert replaced == {"theme": "dark", "mcpServers": servers}
    assert "seatwarden connect claude-code" in done.stderr
    assert len(console.items("/connectors")) == 2


def test_claude_desktop_keeps_its_tools_when_its_servers_are_replaced(connect, console, program, tmp_path):
    command, *args = program.choices["command"]
    file = tmp_path / "claude_desktop_config.json"
    file.write_text(json.dumps({"mcpServers": {"desk": {"command": command, "args": args, "autoApprove": ["a"]}}}))

    done = console.cli("connector", "import", file, "--replace", "--json", HOME=str(tmp_path), CLAUDE_CONFIG_DIR="")
    console.cli("connector", "trust", "desk")

    assert json.loads(done.stdout)[0]["note"] == "Not carried over: autoApprove."
    assert not (tmp_path / ".claude.json").exists()
    (ours,) = json.loads(file.read_text())["mcpServers"].values()
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    listed = subprocess.check_output([ours["command"], *ours["args"]], env=ours["env"], input=request, text=True)
    assert "desk__echo" in listed


def test_a_projects_server_starts_in_the_project_unless_the_user_refused_it(tmp_path):
    servers = {"git": {"command": "uvx", "args": ["${CLAUDE_PROJECT_DIR}"], "timeout": 900_000}}
    found = read(tmp_path / ".mcp.json", json.dumps({"mcpServers": servers}))["git"]
    assert (found["cwd"], found["command"], found["timeout_seconds"]) == (str(tmp_path), ["uvx", str(tmp_path)], 900)

    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.local.json").write_text('{"disabledMcpjsonServers": ["git"]}')
    with pytest.raises(Invalid, match="turned off"):
        read(tmp_path / ".mcp.json", json.dumps({"mcpServers": servers}))


def test_an_editors_file_is_read_with_its_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCS_KEY", KEY)
    (tmp_path / "vars").write_text("REGION=north\n")
    entry = {"command": "x", "env": {"KEY": "${env:DOCS_KEY}"}, "envFile": "${workspaceFolder}/vars"}

    found = read(tmp_path / ".vscode/mcp.json", json.dumps({"servers": {"docs": entry}}))["docs"]

    assert (found["env"]["KEY"], found["env"]["REGION"], found["cwd"]) == (KEY, "north", str(tmp_path))


def test_servers_that_differ_only_in_their_keys_are_imported_apart_and_once(connect, console, site, tmp_path):
    def server(key):
        return {"httpUrl": site.choices["url"], "headers": {"X-Api-Key": key}, "excludeTools": ["echo"]}

    servers = {"notes": server(KEY), "Notes": server(KEY[::-1]), "again": server(KEY), "off": server(KEY.upper())}
    file = tmp_path / "settings.json"
    file.write_text(json.dumps({"mcpServers": servers, "mcp": {"excluded": ["off"]}}))

    rows = json.loads(console.cli("connector", "import", file, "--json").stdout)

    assert [row["connector"] for row in rows] == ["notes", "Notes-2", "notes", ""]
    assert {headers["X-Api-Key"] for _, headers in site.requests} == {KEY, KEY[::-1]}
    assert rows[0]["note"].endswith("--leave-out echo")


def test_claude_codes_projects_and_variables_are_read(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCS_KEY", KEY)
    (tmp_path / "serve.py").touch()
    docs = {"type": "http", "url": "${DOCS_URL:-" + URL + "}", "headers": {"X-Key": "${DOCS_KEY}"}}
    project = {"mcpServers": {"local": {"command": "python", "args": ["serve.py", "$KEPT", 8080]}}}
    document = {"mcpServers": {"docs": docs, "seatwarden": {}}, "projects": {str(tmp_path): project}}

    assert read(tmp_path / "home" / ".claude.json", json.dumps(document)) == {
        "docs": {"url": URL, "headers": {"X-Key": KEY}},
        "local": {
            "command": ["python", "serve.py", "$KEPT", "8080"],
            "env": {"PATH": os.environ["PATH"]},
            "cwd": str(tmp_path),
        },
    }


def test_geminis_file_may_have_a_byte_order_mark_comments_and_bare_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCS_KEY", KEY)
    text = '\ufeff// mine\r\n{"mcpServers": {"docs": {"httpUrl": "' + URL + '", "headers": {"X-Key": "$DOCS_KEY"},}}}'

    assert read(tmp_path / ".gemini" / "settings.json", text) == {"docs": {"url": URL, "headers": {"X-Key": KEY}}}


def test_codexs_file_is_read_and_keeps_its_comments_when_a_server_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCS_KEY", KEY)
    text = f'model = "m" # mine\n[mcp_servers.docs]\nurl = "{URL}"\nbearer_token_env_var = "DOCS_KEY"\n'
    file = tmp_path / "config.TOML"

    assert read(file, text) == {"docs": {"url": URL, "headers": {"Authorization": f"Bearer {KEY}"}}}
    source = HostFile(file)
    source.remove(list(source.servers()))
    assert "# mine" in file.read_text()
    assert not tomlkit.parse(file.read_text()).get("mcp_servers")


def test_a_json_file_keeps_its_comments_when_a_server_is_removed(tmp_path):
    file = tmp_path / "settings.json"
    file.write_text('{\n  "theme": "a,}", // mine\n  "mcpServers": {"docs": {"url": "' + URL + '"},},\n}\n')
    source = HostFile(file)

    source.remove(list(source.servers()))

    assert file.read_text() == '{\n  "theme": "a,}", // mine\n  "mcpServers": {}\n}\n'


def test_a_file_that_changed_since_it_was_read_is_left_alone(tmp_path):
    file = tmp_path / ".mcp.json"
    file.write_text(json.dumps({"mcpServers": {"docs": {"url": URL}}}))
    source = HostFile(file)
    file.write_text("{}")

    with pytest.raises(Invalid, match="changed meanwhile"):
        source.remove(list(source.servers()))
    assert file.read_text() == "{}"


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        (".mcp.json", '{"mcpServers":\n{"a" 1}}', "at line 2"),
        ("config.toml", "\n[mcp_servers\n", "at line 2"),
        (".mcp.json", '{"mcpServers": {"a": {"url": "${NOT_SET_HERE}"}}}', "NOT_SET_HERE"),
        (".mcp.json", '{"mcpServers": {"a": {"command": "x", "args": "y"}}}', "a.args"),
        ("mcp.json", '{"mcpServers": {"a": {"command": "x", "disabled": true}}}', "turned off"),
        ("mcp.json", '{"servers": {"a": {"url": "${input:url}"}}}', "its editor"),
    ],
)
def test_a_fault_in_a_file_is_named(tmp_path, name, text, complaint):
    with pytest.raises(Invalid, match=complaint):
        read(tmp_path / name, text)
