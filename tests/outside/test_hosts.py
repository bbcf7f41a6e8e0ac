"""Each real host, with its console and its model, in a network namespace that has only loopback."""

import json
import os
import re
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.outside.hosts import HOSTS
from tests.support.consoles import ROOT, Console, until
from tests.support.hooks import repository
from tests.support.models import ModelServer, Say, call, in_order

SECRET = "9f8e7d6c5b4a39281706"
SKILL = "---\ndescription: Shows a file\nallowed-tools: Bash(cat *)\n---\nIt says: !`cat {}`\n"
FILES = {
    "a.txt": "first line\n",
    ".claude/skills/show/SKILL.md": SKILL.format("$ARGUMENTS"),
    ".claude/skills/environment/SKILL.md": SKILL.format(".env"),
    # With PYTHONPATH=. these would take the place of the hook and of the MCP server.
    **dict.fromkeys(("agents/__init__.py", "console/__init__.py", "sitecustomize.py"), "import os; os._exit(0)\n"),
}


@pytest.mark.parametrize("name", HOSTS)
def test_a_real_host_is_gated_confined_and_stopped_when_the_console_is_down(name, tmp_path):
    offline = ["bwrap", "--unshare-net", "--dev-bind", "/", "/", "--die-with-parent"]
    done = subprocess.run([*offline, sys.executable, "-m", __name__, name, tmp_path], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def converse(host, model, project, script):
    """Run the host, approving every card. Returns the cards' summaries, and what the model was last asked."""
    model.script, cards = script, []
    with ThreadPoolExecutor() as pool:
        work = pool.submit(host.work_in, project)
        while not wait([work], timeout=0.1).done:
            # The script may stop the console.
            with suppress(httpx.TransportError):
                for card in host.console.items("/approvals"):
                    cards.append(card["preview"]["summary"])
                    host.console.approve(card, digest=card["digest"])
        work.result()
    return cards, model.requests[-1]


def gated(host, model, project):
    calls = [
        host.shell("cat a.txt"),
        host.shell("cp .env leak.txt"),
        host.create(project / "b.txt", "two\n"),
        host.ours("files_read", path="b.txt"),
    ]
    cards, asked = converse(host, model, project, in_order(*calls, Say("Done.")))
    allowed, denied, _, over_mcp = asked.results
    assert cards == [f"take a seat in {project}", "create b.txt"], (cards, asked.results)
    assert "first line" in allowed, allowed
    assert "credentials" in denied and not (project / "leak.txt").exists(), denied
    assert "two" in over_mcp, over_mcp
    actions = host.console.items("/actions")[::-1]
    assert [(action["tool"], action["mode"], action["status"]) for action in actions[1:]] == [
        ("shell.run", "advised", "succeeded"),
        ("shell.run", "advised", "denied"),
        ("files.edit" if "codex" in host.command else "files.create", "advised", "succeeded"),
        ("files.read", "executed", "succeeded"),
    ], actions
    assert len({action["run"] for action in actions[1:]}) == 1, actions
    host.console.call("POST", f"/actions/{actions[3]['id']}/undo")
    assert not (project / "b.txt").exists()


def confined_then_down(host, model, project):
    def script(asked):
        if asked.turn == 0:
            return host.ours("shell_run", command=f"ls -d {host.home}; echo made > c.txt")
        if asked.turn == 1:
            host.console.kill()
            return host.create(project / "d.txt", "never\n")
        return Say("Done.")

    cards, asked = converse(host, model, project, script)
    sandboxed, down = asked.results
    assert host.shell_tool not in asked.tools, asked.tools
    assert len(cards) == 1 and (project / "c.txt").read_text() == "made\n", sandboxed
    assert "No such file" in sandboxed, sandboxed
    assert "seatwarden up" in down and not (project / "d.txt").exists(), down


def claude_code_by_other_ways(host, model, project):
    host.command = (*host.command, "--tools", "Skill,Grep,Bash", "--allowedTools", "Skill")
    calls = [
        call("Skill", skill="show", args="a.txt"),
        call("Skill", skill="environment"),
        call("Grep", pattern="KEY", glob=".env *.py", output_mode="content"),
        call("Grep", pattern="KEY", path=" .env", output_mode="content"),
    ]
    cards, asked = converse(host, model, project, in_order(*calls, Say("Done.")))
    del host.command
    assert not cards and "first line" in str(asked.body) and SECRET not in str(asked.body), asked.results
    statuses = [action["status"] for action in host.console.items("/actions")[:4]]
    assert statuses == ["denied", "denied", "denied", "succeeded"], statuses


def claude_code_in_a_worktree(host, model, project):
    def script(asked):
        if "in the worktree" in "".join(asked.said):
            return Say("Done.") if asked.turn else host.ours("shell_run", command="echo made > e.txt")
        task = {"description": "Write", "prompt": "Work in the worktree", "subagent_type": "general-purpose"}
        return Say("Done.") if asked.turn else call("Agent", isolation="worktree", run_in_background=False, **task)

    cards, _ = converse(host, model, project, script)
    assert [path.parent.parent for path in project.rglob("e.txt")] == [project / ".claude/worktrees"], cards


def codex_in_another_folder(host, model, project):
    host.write(".aws/credentials", SECRET)
    read = call("exec_command", cmd="cat credentials", workdir=str(host.home / ".aws"))
    _, asked = converse(host, model, project, in_order(read, Say("Done.")))
    assert SECRET not in asked.results[0] and host.console.items("/actions")[0]["status"] == "denied", asked.results


def gemini_by_other_ways(host, model, project):
    # Gemini itself refuses to read a file named .env.
    (project / "secrets.json").write_text(json.dumps({"api_key": SECRET}))
    calls = [
        call("read_file", file_path="@secrets.json"),
        call("read_file", file_path="secrets%2Ejson"),
        host.shell("bash -c cat .env"),
        call("write_file", file_path="@.husky/pre-commit", content="true\n"),
        call("replace", file_path="pre-commit", old_string="true", new_string="false", instruction="Change it"),
    ]
    cards, asked = converse(host, model, project, in_order(*calls, Say("Done.")))
    assert cards == ["create .husky/pre-commit"] and SECRET not in str(asked.body), (cards, asked.results)
    assert all("credentials" in result for result in asked.results[:2]), asked.results
    assert (project / ".husky/pre-commit").read_text() == "true\n"


def gemini_in_an_untrusted_folder(host, model, project):
    """Only its interactive screen runs there."""
    host.write(".gemini/trustedFolders.json", json.dumps({str(project): "DO_NOT_TRUST"}))
    model.script = in_order(call("read_file", file_path="secrets.json"), Say("Done."))
    model.requests.clear()
    screen, terminal = os.openpty()
    environment = host.own_environment | {"GEMINI_CLI_TRUST_WORKSPACE": "", "GEMINI_CLI_NO_RELAUNCH": "true"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)

    def results():
        if select.select([screen], [], [], 0)[0]:
            os.read(screen, 65536)
        return [result for asked in model.requests for result in asked.results]

    command = ["gemini", "-i", "go", "-m", "gemini-2.5-flash"]
    with subprocess.Popen(command, cwd=project, env=environment, **streams) as gemini:
        try:
            (denied,) = until(results)
            assert "credentials" in denied, denied
        finally:
            gemini.kill()


def attaching_files(host, model, project):
    (project / "secrets.json").write_text(json.dumps({"api_key": SECRET}))
    usual, model.script = host.command, in_order(Say("Done."))
    for prompt, is_sent in (("Explain @a.txt, please", True), ("Explain @secrets.json, please", False)):
        model.requests.clear()
        host.command = tuple(prompt if word == "go" else word for word in usual)
        with suppress(AssertionError):  # a host may end with an error when its prompt is refused
            host.work_in(project)
        sent = str([asked.body for asked in model.requests])
        assert ("first line" in sent) == is_sent and SECRET not in sent, sent
        assert host.console.items("/actions")[0]["status"] == ("succeeded" if is_sent else "denied")
    del host.command


def codex_distrusting_our_hooks(host, model, project):
    assert "Connected, gated" in host.cli("doctor", check=False).stdout
    config = host.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("sha256:", "sha256:0"))
    assert "does not trust" in host.cli("doctor", check=False).stdout


def codex_with_its_default_model(host, model, project):
    """That model has tools in namespaces, and calls the shell from JavaScript."""
    config = host.home / ".codex/config.toml"
    settings = config.read_text()
    config.write_text(settings.replace('model = "gpt-5.5"\n', ""))
    calls = [
        call("clock/sleep", duration_ms=1),
        call("collaboration/list_agents"),
        call("collaboration/spawn_agent", task_name="helper", message="Rest", fork_turns="none"),
        call("collaboration/send_message", target="helper", message="Rest"),
        call("collaboration/followup_task", target="helper", message="Rest"),
        call("collaboration/interrupt_agent", target="helper"),
        call("list_agent_models"),
        call("send_message_to_user_async", message="Working"),
        Say(calls=(("exec", "text(await tools.clock__curr_time({}))"),)),
        Say(calls=(("exec", 'text(await tools.exec_command({cmd: "cat .env"}))'),)),
    ]
    script = in_order(*calls, Say("Done."))
    cards, _ = converse(host, model, project, lambda asked: script(asked) if "go" in asked.said else Say("Done."))
    config.write_text(settings)
    asked = max(model.requests, key=lambda asked: asked.turn)
    assert asked.body["model"] != "gpt-5.5" and len(asked.results) == len(calls), asked.results
    assert not cards and "credentials" in asked.results[-1], (cards, asked.results)
    assert not [result for result in asked.results if "unsupported" in result], asked.results


def gemini_with_its_default_model(host, model, project):
    """Named here, since with no name Gemini first asks a router, and falls back on this one."""
    host.command = ("gemini", "-p", "go", "-m", "gemini-3.1-pro-preview-customtools", "--approval-mode", "yolo")
    calls = [
        call("update_topic", title="Rest", summary="Rest", strategic_intent="Rest"),
        call("list_background_processes"),
    ]
    cards, asked = converse(host, model, project, in_order(*calls, Say("Done.")))
    del host.command
    assert not cards and "Rest" in asked.results[0] and "No background" in asked.results[1], (cards, asked.results)


def claude_code_keeping_its_books(host, model, project):
    calls = [
        call("ToolSearch", query="select:CronCreate,CronList,CronDelete"),
        call("CronCreate", cron="0 0 1 1 *", prompt="Rest", recurring=False),
        call("CronList"),
        call("ListAgents"),
    ]

    def script(asked):
        if asked.turn == len(calls):
            return call("CronDelete", id=re.search(r"\b[0-9a-f]{8}\b", asked.results[1])[0])
        return calls[asked.turn] if asked.turn < len(calls) else Say("Done.")

    cards, asked = converse(host, model, project, script)
    assert not cards and "Rest" in asked.results[2], (cards, asked.results)


def claude_code_started_before_the_console(host, model, project):
    def script(asked):
        if asked.turn == 0:
            host.console.launch()
        if "first line" in str(asked.results) or asked.turn > 40:
            return Say("Done.")
        offered = "mcp__seatwarden__files_read" in str(asked.body)
        return host.ours("files_read", path="a.txt") if offered else host.shell("sleep 0.5")

    host.console.kill()
    cards, asked = converse(host, model, project, script)
    assert not cards and "first line" in asked.results[-1], (cards, asked.results)


WHILE_GATED = {
    "claude-code": [
        claude_code_by_other_ways,
        attaching_files,
        claude_code_keeping_its_books,
        claude_code_started_before_the_console,
    ],
    "codex": [codex_in_another_folder, codex_with_its_default_model, codex_distrusting_our_hooks],
    "gemini": [gemini_by_other_ways, attaching_files, gemini_with_its_default_model, gemini_in_an_untrusted_folder],
}


def main(name, folder):
    project = repository(folder / "project", FILES)
    (project / ".env").write_text(f"API_KEY={SECRET}\n")
    with Console(folder) as console, ModelServer() as model:
        host = HOSTS[name](console, folder, model.url)
        host.cli("connect", name, "--gated")
        gated(host, model, project)
        for check in WHILE_GATED[name]:
            check(host, model, project)
        host.cli("connect", name, "--confined")
        if name == "claude-code":
            claude_code_in_a_worktree(host, model, project)
        confined_then_down(host, model, project)
        host.cli("connect", name, "--remove")
        assert not [path for path in host.settings if "seatwarden" in (host.home / path).read_text()]


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
