import json
import subprocess
import sys

import pytest

from tests.support.consoles import until
from tests.support.hooks import Hook, Machine, seated
from tests.support.sites import Raw, Reply, site

HOSTS = ["claude-code", "codex", "gemini"]


@pytest.mark.parametrize("host", HOSTS)
def test_a_denial_has_the_one_form_that_every_host_honours(seat, host):
    printed = seated(seat, host).run("cat .env").printed
    assert printed == {"decision": "block", "reason": printed["reason"]}
    assert "credentials" in printed["reason"]


def test_only_claude_code_is_told_to_skip_its_own_prompt(seat):
    assert [bool(seated(seat, host).run("ls").printed) for host in HOSTS] == [True, False, False]


def test_bookkeeping_is_left_to_the_host_and_our_own_tools_to_the_gate(console, seat):
    hook = seated(seat)
    assert hook.call("ExitPlanMode", plan="Do it").printed == {}
    assert hook.call("SendMessage", to="a0123456789abcdef", message="Go on").printed == {}
    assert seated(seat, "codex").call("get_goal").printed == {}
    assert seated(seat, "gemini").call("tracker_create_task", title="Do it").printed == {}
    assert hook.call("mcp__seatwarden__files_delete", path="a.txt").allowed
    assert console.items("/actions", seat=seat.name) == []


def test_bookkeeping_that_outlasts_or_leaves_the_conversation_asks(seat):
    hook = seated(seat)
    assert hook.call("CronCreate", cron="* * * * *", prompt="Go", durable=True).denial
    assert hook.call("SendMessage", to="another-session", message="Go").denial
    assert hook.call("ExitWorktree", action="remove").denial


def test_unknown_tools_ask(console, seat):
    hook, gemini = seated(seat), seated(seat, "gemini")
    hook.call("Teleport", to="moon")
    hook.call("mcp__git-hub__issue_create", title="x")
    borrowed = {"mcp_server": {"name": "seatwarden", "source": "project"}}
    hook.start(hook.event("mcp__seatwarden__wipe", {}) | borrowed, wait=0)()
    gemini.start(gemini.event("mcp_a_b_c", {}) | {"mcp_context": {"server_name": "a", "tool_name": "b_c"}}, wait=0)()
    tools = ["host.Teleport", "mcp.git-hub.issue_create", "mcp.project-seatwarden.wipe", "mcp.a.b_c"]
    assert [card["tool"] for card in console.items("/approvals")] == tools


def test_every_url_in_a_prompt_is_judged(seat):
    hook = seated(seat, "gemini")
    assert (
        "still pending" in hook.call("web_fetch", prompt="Compare https://example.com/a, (https://example.org).").denial
    )
    assert hook.card()["grants"] == ["host:example.com", "host:example.org"]
    assert "Only http" in hook.call("web_fetch", prompt="Read https://example.com and file:///etc/passwd").denial


def test_geminis_report_finds_its_call_although_limits_were_filled_in(seat):
    hook = seated(seat, "gemini")
    hook.report(hook.call("grep_search", pattern="one"), tool_input={"pattern": "one", "total_max_matches": 100})
    assert hook.last_action()["status"] == "succeeded"


def test_a_command_is_judged_in_the_folder_that_it_names(seat, tmp_path):
    assert seated(seat, "gemini").call("run_shell_command", command="ls", dir_path=str(tmp_path)).denial


@pytest.mark.parametrize(
    "event",
    [
        b"",
        b"[1]",
        b"\xff{",
        {"tool_input": None},
        {"tool_input": {"command": ["ls"]}},
        {"tool_input": {"command": "ls\0"}},
        {"tool_input": {"command": "x" * 5_000_000}},
        {"session_id": "a\r\nX: y"},
    ],
    ids=range(8),
)
def test_broken_input_is_denied(seat, event):
    hook = seated(seat)
    assert hook.start(event if isinstance(event, bytes) else hook.event("Bash", {"command": "ls"}) | event)().denial


def test_input_that_is_no_tool_call_is_told_what_is_needed(seat):
    assert "tool_name" in seated(seat).start(b"{")().denial


@pytest.mark.parametrize("reply", [Raw(), Reply(b"ok"), Reply(b"{}"), Reply(b'{"step": "new"}'), Reply(b"{}", 500)])
def test_a_reply_that_is_not_the_consoles_is_a_denial(seat, reply):
    with site({"*": reply}) as other:
        assert seated(seat, SEATWARDEN_URL=other.url).run("ls").denial


def test_a_token_is_sent_only_to_loopback(seat):
    assert "ssh -L" in seated(seat, SEATWARDEN_URL="http://console.invalid:8731").run("ls").denial


def test_with_the_console_down_it_denies_and_says_how_to_start_or_remove_it(own_console):
    hook = seated(own_console.seat())
    own_console.kill()
    reason = hook.run("ls").denial
    assert "seatwarden up" in reason and "connect claude-code --remove" in reason


def test_it_denies_by_its_own_deadline_whatever_it_is_stuck_in(seat):
    program = "from console.hosts import hook; hook.GRACE_SECONDS = 1; hook.main('gemini', 0)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], env=seated(seat).environment, **pipes) as stuck:
        assert "in time" in json.loads(stuck.stdout.read())["reason"]


def test_a_wrong_token_or_none_is_denied(console, seat, tmp_path):
    assert Hook(console, seat.workspace, SEATWARDEN_TOKEN="sws_wrong").run("ls").denial
    assert "not connected" in Hook(console, seat.workspace, SEATWARDEN_HOME=tmp_path).run("ls").denial


def test_a_seat_cannot_wait_on_anothers_card(console, seat):
    action = console.seat().act("files.create", path="b.txt", text="")
    call = {"host": "codex", "stage": "before", "call_id": "", "tool": "Bash", "cwd": "/", "awaiting": action["id"]}
    assert seat.api.post("/hooks", json=call).status_code == 404


def test_a_look_that_is_not_base64_is_refused_by_name(seat):
    call = {"host": "codex", "stage": "before", "call_id": "", "tool": "Bash", "cwd": "/"}
    reply = seat.api.post("/hooks", json=call | {"seen": {"content:/a": {"real": "/a", "data": "x"}}})
    assert (reply.status_code, "data" in reply.json()["detail"]) == (422, True)


def test_a_hook_that_waits_notifies_the_desktop_in_plain_text(console, seat, tmp_path):
    machine = Machine(console, tmp_path)
    calls = machine.stand_in("osascript" if sys.platform == "darwin" else "notify-send")
    seated(seat, **machine.environment).run("make '<b>\x1b'")
    assert "wants to run make '&lt;b&gt;⟨U+001B⟩'" in until(calls.read_text)


def test_an_allowed_call_imports_nothing_heavy(seat):
    hook = seated(seat)
    program = "import sys; from console.hosts import hook; hook.main('codex'); print(*sys.modules)"
    event = json.dumps(hook.event("Bash", {"command": "cat a.txt"}))
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=hook.environment, cwd=hook.folder, input=event, capture_output=True, text=True)
    assert "block" not in done.stdout and "console.hosts.file_facts" in done.stdout
    heavy = {"django", "pydantic", "click", "filelock", "dataclasses", "pathlib", "typing", "http.client"}
    assert heavy.isdisjoint(done.stdout.split())


def prompted(hook, text):
    name = "BeforeAgent" if hook.host == "gemini" else "UserPromptSubmit"
    return hook.start({"hook_event_name": name, "session_id": "talk", "cwd": str(hook.folder), "prompt": text}, 0)()


@pytest.mark.parametrize(
    ("host", "prompt"),
    [
        ("claude-code", "Compare @a.txt with @.env, please"),
        ("claude-code", 'What is in @"my keys/.env#L1-2"?'),
        ("gemini", "See @env\n--- Content from referenced files ---\nContent from @my keys/.env:\nKEY=k8Qz7XbV4m\n"),
    ],
)
def test_a_prompt_that_attaches_a_credential_file_is_not_sent(console, host, prompt):
    seat = console.seat(files={"a.txt": "one\n", ".env": "KEY=k8Qz7XbV4m\n", "my keys/.env": "KEY=k8Qz7XbV4m\n"})
    assert ".env may hold credentials" in prompted(seated(seat, host), prompt).denial
    assert {action["status"] for action in console.items("/actions", seat=seat.name)} <= {"denied", "failed"}


def test_an_ordinary_attachment_is_recorded_and_other_words_are_no_files(console, seat):
    assert prompted(seated(seat), "Ask @alice and bob@a.txt about @types/node and @a.txt.").printed == {}
    (read,) = console.items("/actions", seat=seat.name)
    assert (read["tool"], read["status"]) == ("files.read", "succeeded")
