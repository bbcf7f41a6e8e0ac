import json
import tomllib

from tests.hooks import seated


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
