import json
import tomllib

import tomlkit

from tests.support.hooks import confined_seat, repository, seated


def imported(machine, host):
    done = machine.cli("connect", host, "--import-rules")
    rules = tomllib.loads(machine.console.call("GET", "/policy")["toml"])["rule"]
    return [(rule["decision"], *rule.get("match", [rule["tool"]])) for rule in rules], done.stderr


def test_claude_codes_rules_come_over_once_and_hold_for_its_seats_only(console, machine):
    permissions = {
        "allow": ["Bash(npm run test:*)", "Bash", "WebFetch(domain:example.com)", "mcp__github", "Teleport"],
        "deny": ["Bash(git push *)", "Read(./private)", "Edit(generated/)"],
    }
    machine.write(".claude/settings.json", json.dumps({"permissions": permissions}))
    assert "--import-rules" in machine.cli("connect", "claude-code").stderr
    assert console.call("GET", "/policy")["toml"] == ""
    imported(machine, "claude-code")
    rules, remarks = imported(machine, "claude-code")
    assert rules == [
        ("deny", "git push *"),
        ("deny", "private/**"),
        ("deny", "**/generated/"),
        ("allow", "npm run test *"),
        ("allow", "https://example.com/*", "http://example.com/*"),
        ("allow", "mcp.github.*"),
    ]
    assert "allow Bash; allow Teleport" in remarks
    hook = seated(console.seat(name="claude-code-importing", files={"private/a": ""}))
    assert hook.run("npm run test").allowed
    assert "private" in hook.run("cat private/a").denial
    assert seated(console.seat()).run("npm run test").denial


def test_what_a_project_holds_back_comes_over_for_its_own_seat(console, machine, tmp_path):
    permissions = {"deny": ["Bash(touch:*)", "Bash(curl*|*sh)", "Read(../keys/**)"], "allow": ["Bash(rm:*)"]}
    files = {".claude/settings.json": json.dumps({"permissions": permissions})}
    seat = confined_seat(machine, repository(tmp_path / "project", files))
    assert "--import-rules" in machine.cli("doctor", check=False).stdout

    assert imported(machine, "claude-code")[0] == [("deny", "touch *"), ("ask", "curl *"), ("ask", "**/keys/**")]
    assert seat.act("shell.run", command="touch a")["status"] == "denied"
    assert console.seat(name="claude-code-other").act("shell.run", command="touch a")["status"] == "pending"


def test_codexs_prefix_rules_come_over(machine):
    rules = 'prefix_rule(pattern=["gh", ["pr", "issue"]])\n# No\nprefix_rule(pattern=["rm"], decision="forbidden")\n'
    machine.write(".codex/rules/default.rules", rules)
    assert imported(machine, "codex")[0] == [("allow", "gh pr *", "gh issue *"), ("deny", "rm *")]


def test_geminis_lists_and_plain_policies_come_over(machine):
    machine.write(".gemini/settings.json", '{"tools": {"allowed": ["run_shell_command(make)"]}}')
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{}"\ndecision = "{}"\n'
    narrowed = rule.format("rm", "allow") + 'modes = ["yolo"]\n'
    machine.write(".gemini/policies/mine.toml", rule.format("git push", "ask_user") + narrowed)
    assert imported(machine, "gemini")[0] == [("allow", "make *"), ("ask", "git push *")]


def test_no_rule_that_holds_something_back_is_lost_while_an_allow_is_kept(console, machine):
    permissions = {
        "allow": ["mcp__chat", "mcp__disk", "mcp__*", "Read", "Bash(curl *)", "Bash(git *)", "WebFetch"],
        "ask": ["mcp__chat__send_*", "mcp__disk__write(path:/etc/*)"],
        "deny": [
            *("mcp__*__delete*", "Bash(* --force*)", "Bash(curl * | sh)", "WebFetch(domain:*.example.org)"),
            *("Read(/notes/**)", "Read(data/*.{db,csv})", "WebSearch", "Glob"),
        ],
    }
    machine.write(".claude/settings.json", json.dumps({"permissions": permissions}))
    _, remarks = imported(machine, "claude-code")
    assert "deny Bash(curl * | sh) (asks for curl *)" in remarks and "allow mcp__*; allow Read" in remarks
    hook = seated(console.seat(name="claude-code-widening", files={"notes/a": "", "data/a.db": ""}))

    def verdict(tool, **given):
        hook.session = str([tool, given])
        hook.call(tool, **given)
        return hook.last_action()["decision"]["verdict"]

    tools = ("chat__list", "chat__send_message", "chat__delete_all", "disk__write", "other__list")
    assert [verdict(f"mcp__{tool}") for tool in tools] == ["allow", "ask", "deny", "ask", "ask"]
    lines = ("git fetch", "git fetch --force", "curl example.com")
    assert [verdict("Bash", command=line) for line in lines] == ["allow", "deny", "ask"]
    assert [verdict("Read", file_path=path) for path in ("notes/a", "data/a.db", "b")] == ["deny", "deny", "allow"]
    urls = ("https://example.com/", "https://a.example.org:8443/")
    assert [verdict("WebFetch", url=url) for url in urls] == ["allow", "deny"]


def test_a_codex_rule_that_cannot_be_read_makes_commands_ask(machine):
    rules = 'prefix_rule(["git"])\nPUSH = ["git", "push"]\nprefix_rule(pattern=PUSH, decision="forbidden")\n'
    machine.write(".codex/rules/default.rules", rules)
    assert imported(machine, "codex")[0] == [("allow", "git *"), ("ask", "shell.run")]


def test_geminis_conditions_and_other_tools_hold_back_no_less(machine):
    machine.write(".gemini/settings.json", '{"tools": {"exclude": ["run_shell_command", "web_fetch"]}}')
    rules = [
        {"commandPrefix": "git push", "decision": "deny", "denyMessage": "No"},
        {"commandPrefix": "rm", "decision": "deny", "modes": ["yolo"]},
        {"commandRegex": "git .*-f", "decision": "deny"},
        {"mcpName": "chat", "toolName": "send", "decision": "deny"},
        {"toolName": "mcp_chat_*", "decision": "allow"},
    ]
    machine.write(".gemini/policies/mine.toml", tomlkit.dumps({"rule": rules}))
    assert imported(machine, "gemini")[0] == [
        ("deny", "web.fetch"),
        ("deny", "git push *"),
        ("ask", "rm *"),
        ("ask", "shell.run"),
        ("deny", "mcp.chat.send"),
        ("allow", "mcp.chat.*"),
    ]
