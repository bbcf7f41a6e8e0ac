"""What a host makes of its arguments after the hook has answered is what gets judged."""

import json

import pytest

from tests.support.hooks import seated

FILES = {".env": "API_KEY=9f8e7d6c5b4a39281706\n", "@types/a.ts": "", "src/deep/a b.txt": "one\n", "100%.txt": ""}


@pytest.fixture
def seat(console):
    seat = console.seat(preset="autonomous", files=FILES)
    (seat.workspace / "link").symlink_to("src/deep")
    (seat.workspace / "innocent").symlink_to(".env")
    return seat


def test_gemini_is_judged_by_the_file_that_it_will_read(seat):
    hook = seated(seat, "gemini")
    for path in ("@.env", "@/.env", "@\\.env", "%2Eenv", "@%2e%65nv", "link/../innocent", "~/../innocent"):
        assert "credentials" in hook.call("read_file", file_path=path).denial, path
    assert "credentials" in hook.call("grep_search", pattern="KEY", dir_path="%2Eenv").denial
    assert "twice" in hook.call("read_file", file_path="%252Eenv").denial
    real = {"@src/deep/a%20b.txt": "src/deep/a b.txt", "@types/b.ts": "@types/b.ts", "100%.txt": "100%.txt"}
    for path, target in real.items():
        assert hook.call("read_file", file_path=path).allowed
        assert hook.last_action()["summary"] == f"read {target}"


def test_gemini_is_judged_by_the_file_that_it_will_write(seat):
    hook = seated(seat, "gemini")
    assert "still pending" in hook.call("write_file", file_path="@.husky/pre-commit", content="x").denial
    assert hook.card()["preview"]["summary"] == "create .husky/pre-commit"
    assert "absolute" in hook.call("replace", file_path="a b.txt", old_string="one", new_string="two").denial
    assert hook.call("replace", file_path="new.txt", old_string="", new_string="two").allowed


def test_in_an_editor_gemini_must_give_absolute_paths(seat):
    hook = seated(seat, "gemini", GEMINI_CLI_IDE_WORKSPACE_PATH=seat.workspace)
    assert "absolute" in hook.call("read_file", file_path="100%.txt").denial
    assert hook.call("read_file", file_path=f"{seat.workspace}/100%.txt").allowed


def test_gemini_cannot_hide_a_command_or_a_url_in_what_it_reads_differently(seat):
    hook = seated(seat, "gemini")
    for line in ("bash -c cat .env", "/bin/sh -c 'sh -c cat .env'"):
        assert "quote its script" in hook.run(line).denial
    assert hook.run("bash -c 'ls src'").allowed
    hook.call("web_fetch", prompt="Read https:example.org/https://example.com")
    assert hook.card()["grants"] == ["host:example.org"]


def test_claude_code_and_codex_are_judged_by_the_file_that_they_will_open(seat):
    for given in ({"path": " .env\ufeff"}, {"path": "link/../innocent"}, {"glob": ".env *.py"}):
        assert "credentials" in seated(seat).call("Grep", pattern="KEY", **given).denial
    patch = "*** Begin Patch\n*** Delete File: link/../innocent\n*** End Patch\n"
    assert "credentials" in seated(seat, "codex").call("apply_patch", command=patch).denial


def test_a_skills_inline_command_is_judged_and_ends_when_the_skill_has_loaded(seat):
    hook = seated(seat)
    skill = hook.call("Skill", skill="show", args="src/deep")
    inline = {"hook_event_name": "PreSkillShellCommand", "tool_use_id": f"{skill.event['tool_use_id']}:preamble-0"}
    assert "credentials" in hook.start(hook.event("Bash", {"command": "cat .env"}) | inline)().denial
    assert hook.start(hook.event("Bash", {"command": "ls"}) | inline)().printed == skill.printed == {}
    hook.report(skill)
    assert hook.last_action()["status"] == "succeeded"


def test_a_skill_that_could_attach_a_guarded_file_asks(seat):
    for given in (".env", "a.txt ../other/notes.txt", "~/notes.txt"):
        assert "still pending" in seated(seat).call("Skill", skill="review", args=given).denial


def test_a_host_that_is_too_old_is_denied_and_told_to_update(seat, tmp_path):
    assert "2.1.331 is too old" in seated(seat, AI_AGENT="claude-code_2-1-331_harness").run("ls").denial
    assert seated(seat, AI_AGENT="claude-code_2-10-0_harness").run("ls").allowed
    hook, transcript = seated(seat, "codex"), tmp_path / "rollout.jsonl"
    transcript.write_text(json.dumps({"type": "session_meta", "payload": {"cli_version": "0.153.3"}}))
    event = hook.event("Bash", {"command": "cat config"}) | {"transcript_path": str(transcript)}
    assert "0.153.3 is too old" in hook.start(event)().denial
    (tmp_path / "package.json").write_text('{"version": "1.0.0"}')
    assert seated(seat, "codex", CODEX_MANAGED_PACKAGE_ROOT=tmp_path).start(event)().allowed
