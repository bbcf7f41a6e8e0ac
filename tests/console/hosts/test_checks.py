import json

from tests.hooks import repository


def test_doctor_notices_a_hook_that_is_missing_edited_or_switched_off(machine):
    machine.cli("connect", "claude-code")
    assert "Connected, gated" in machine.cli("doctor", check=False).stdout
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
