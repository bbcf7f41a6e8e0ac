import json

from console.hosts import versions
from tests.support.consoles import ROOT
from tests.support.hooks import repository


def test_doctor_notices_a_hook_that_is_missing_edited_or_switched_off(machine):
    machine.cli("connect", "claude-code")
    assert "Connected, confined" in machine.cli("doctor", check=False).stdout
    path = machine.home / ".claude/settings.json"
    settings = json.loads(path.read_text()) | {"disableAllHooks": True}
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Read"
    del settings["hooks"]["PostToolUse"]
    path.write_text(json.dumps(settings))
    done = machine.cli("doctor", check=False)
    said = " ".join(done.stdout.split())
    assert done.returncode == 1
    assert [sign in said for sign in ("was edited", "PostToolUse hook is missing", "disableAllHooks")] == [True] * 3


def test_doctor_notices_a_project_that_switches_hooks_off(console, machine, tmp_path):
    machine.cli("connect", "gemini")
    project = repository(tmp_path / "shop", {".gemini/settings.json": '{"hooksConfig": {"enabled": false}}'})
    machine.hook(project, "gemini").approved("list_directory")
    assert "hooksConfig.enabled" in machine.cli("doctor", check=False).stdout


def test_a_host_that_is_too_old_is_not_connected_and_doctor_says_so(machine):
    machine.stand_in("claude", "echo '2.1.300 (Claude Code)'")
    done = machine.cli("connect", "claude-code", check=False)
    assert (done.returncode, "2.1.300 is too old" in done.stderr, list(machine.home.iterdir())) == (1, True, [])
    machine.stand_in("claude", "echo '2.10.0 (Claude Code)'")
    assert "--safe-mode" in machine.cli("connect", "claude-code").stdout
    machine.stand_in("claude", "echo '2.1.300 (Claude Code)'")
    said = machine.cli("doctor", "--json", check=False, CLAUDE_CODE_SAFE_MODE="1").stdout
    assert "too old" in said and "CLAUDE_CODE_SAFE_MODE is set" in said and "Connected" not in said


def test_no_version_is_required_that_is_newer_than_the_one_tested():
    pinned = json.loads((ROOT / "tests/outside/package.json").read_text())["devDependencies"]
    packages = {"claude-code": "@anthropic-ai/claude-code", "codex": "@openai/codex", "gemini": "@google/gemini-cli"}
    assert [host for host, package in packages.items() if versions.too_old(host, pinned[package])] == []


def test_doctor_notices_that_gemini_would_go_unjudged_in_untrusted_folders(machine):
    machine.cli("connect", "gemini")
    (machine.home / ".gemini/extensions/seatwarden/hooks/hooks.json").unlink()
    machine.write(".gemini/extensions/extension-enablement.json", '{"seatwarden": {"overrides": ["!/srv/*"]}}')
    said = machine.cli("doctor", "--json", check=False).stdout
    assert "untrusted folders" in said and "disabled in /srv/*" in said and "Connected" not in said
    machine.cli("connect", "gemini", "--remove")
    assert not (machine.home / ".gemini/extensions/seatwarden").exists()


def test_a_connection_with_no_hook_for_skills_denies_them_until_it_is_made_again(console, machine, tmp_path):
    machine.cli("connect", "claude-code")
    path = console.home / "hosts/claude-code.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"hooks_skills": ""}))
    hook = machine.hook(repository(tmp_path / "shop"))
    assert "connect claude-code" in hook.approved("Skill", skill="review").denial
    machine.cli("connect", "claude-code")
    assert hook.call("Skill", skill="review").allowed
