import socket
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.advice.file_facts import FileFacts
from agents.core import actions, principal, seats
from agents.gate import advised, approvals, worker
from agents.maintenance import sweep
from agents.models import Action
from tests.console.mcp.peers import Peer, action_of
from tests.support.hooks import seated

NO_PUSHES = '[[rule]]\nname = "no pushes"\ndecision = "deny"\ntool = "shell.run"\nmatch = ["git push *"]\n'
EDIT = {"file_path": "a.txt", "old_string": "one", "new_string": "two"}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def edit(hook):
    return hook.call("Edit", **EDIT)


def test_an_allowed_call_runs_until_its_host_reports(console, seat):
    hook = seated(seat)
    answer = hook.call("Read", file_path=str(seat.workspace / "a.txt"))
    assert answer.allowed
    assert hook.last_action()["status"] == "running"
    hook.report(answer)
    events = console.events(hook.last_action())
    assert [event["event"] for event in events] == ["action.requested", "action.succeeded"]
    assert (events[0]["tool"], events[0]["payload"]["mode"]) == ("files.read", "advised")


def test_a_failure_is_recorded_but_a_commands_exit_code_is_none(seat):
    hook = seated(seat)
    hook.report(hook.call("Read", file_path="gone"), error="File does not exist.")
    assert hook.last_action()["error"] == {"code": "host_error", "message": "File does not exist."}
    hook.report(hook.run("ls gone"), error="Exit code 2\nls: gone")
    assert (hook.last_action()["status"], hook.last_action()["result"]) == ("succeeded", {"exit_code": 2})


def test_a_waiting_hook_gets_the_approval_and_the_console_does_nothing_itself(seat):
    answer = seated(seat).approved("Write", file_path="b.txt", content="new\n")
    assert answer.printed["hookSpecificOutput"]["permissionDecision"] == "allow"
    assert not (seat.workspace / "b.txt").exists()


def test_a_waiting_hook_gets_the_denial_with_its_note(console, seat):
    hook = seated(seat)
    answer = hook.start(hook.event("Bash", {"command": "make"}))
    console.answer(hook.card(), "deny", note="Use just.")
    assert "Use just." in answer().denial
    assert console.items("/approvals") == []


def test_a_retry_joins_the_pending_card(console, seat):
    hook = seated(seat)
    edit(hook)
    assert hook.card()["id"] in edit(hook).denial
    assert len(console.items("/approvals")) == 1


def test_a_late_approval_lets_one_retry_through(console, seat):
    hook = seated(seat)
    assert "still pending" in edit(hook).denial
    card = hook.card()
    console.approve(card)
    retries = [hook.start(hook.event("Edit", EDIT), wait=0) for _ in range(3)]
    assert sorted(retry().allowed for retry in retries) == [False, False, True]
    assert hook.card()["id"] != card["id"]


def test_an_approval_is_void_once_the_target_has_changed(console, seat):
    hook = seated(seat)
    answer = hook.start(hook.event("Edit", EDIT))
    first = hook.card()
    (seat.workspace / "a.txt").write_text("one more\n")
    console.approve(first)
    second = hook.card()
    assert "+two more" in second["preview"]["files"][0]["diff"]
    assert console.call("GET", f"/actions/{first['id']}")["status"] == "cancelled"
    console.answer(second, "deny")
    assert answer().denial


def test_a_deny_rule_that_came_after_the_approval_wins(console, seat):
    hook = seated(seat)
    hook.run("git push origin")
    console.approve(hook.card())
    console.set_policy(NO_PUSHES)
    assert "no pushes" in hook.run("git push origin").denial


def test_a_paused_seat_is_denied_even_what_was_approved(console, seat):
    hook = seated(seat)
    edit(hook)
    console.approve(hook.card())
    console.call("POST", f"/seats/{seat.name}/pause")
    assert "paused" in edit(hook).denial


def test_an_approval_given_to_a_hook_never_executes_anything(console, seat):
    hook = seated(seat)
    hook.call("Write", file_path="b.txt", content="new\n")
    console.approve(hook.card())
    executed = seat.act("files.create", headers={"Seatwarden-Run": hook.session}, path="b.txt", text="new\n")
    assert executed["status"] == "pending"
    assert not (seat.workspace / "b.txt").exists()


def test_edited_arguments_are_refused_and_the_card_stays(console, seat):
    hook = seated(seat)
    hook.run("make")
    reply = console.answer(hook.card(), args={"command": "make test"})
    assert (reply.status_code, reply.json()["code"]) == (422, "not_editable")
    assert hook.card()["args"] == {"command": "make"}


def test_the_projects_grant_covers_edits_loopback_and_the_runs_own_files(console, seat):
    hook = seated(seat)
    assert hook.approved("Bash", scope="run", command="pytest").allowed
    hook.report(hook.run("curl -s http://127.0.0.1:9/"))
    hook.report(hook.call("Write", file_path=str(seat.workspace / "try.py"), content="1"))
    (seat.workspace / "try.py").write_text("1")
    assert hook.run("python try.py && rm try.py && git commit -am Done").allowed
    for line in ("rm try.py a.txt", f"curl {console.url}/healthz"):
        assert "still pending" in hook.run(line).denial
    assert [card["taint"] for card in console.items("/approvals")] == ["", ""]


def test_an_ask_rule_is_granted_only_for_the_command_that_it_stopped(console, seat):
    console.set_policy('[[rule]]\ndecision = "ask"\ntool = "shell.run"\nmatch = ["make *"]\n')
    hook = seated(seat)
    assert hook.approved("Bash", scope="run", command="pytest").allowed
    assert hook.approved("Bash", scope="run", command="make migrate").allowed
    assert "still pending" in hook.run("make seed").denial


def test_a_grant_holds_in_its_own_run_only(seat):
    hook = seated(seat)
    assert hook.approved("Bash", scope="run", command="npm run test -- -t a").allowed
    assert hook.run("npm run test 2>&1 | tail -5").allowed
    assert hook.run("npm run deploy").denial
    hook.session = "another"
    assert hook.run("npm run test").denial


def test_a_saved_rule_covers_that_command_in_later_runs(console, seat):
    hook = seated(seat)
    assert hook.approved("Bash", scope="rule", command="git commit -m 'First'").allowed
    hook.session = "another"
    assert hook.run("git commit -m First").allowed
    assert hook.run('git commit -am "Second"').denial
    assert 'match = ["git commit -m First"]' in console.call("GET", "/policy")["toml"]


def test_an_allow_rule_for_the_sandbox_does_not_cover_a_host(console, seat):
    console.set_policy('[[rule]]\ndecision = "allow"\ntool = "shell.run"\nmatch = ["make *"]\n')
    assert "still pending" in seated(seat).run("make").denial


def test_a_fetched_page_taints_the_run(console, seat):
    hook = seated(seat)
    assert hook.approved("Bash", scope="rule", command="make").allowed
    hook.report(hook.approved("WebFetch", url="https://example.com/guide", prompt="Sum it up"))
    assert hook.run("cat a.txt").allowed
    assert hook.run("make").denial
    assert hook.card()["taint"] == "example.com"


def test_a_conversations_taint_reaches_its_calls_over_mcp(console, listener):
    host = f"127.0.0.1:{listener}"
    seat = console.seat(private_hosts=[host])
    console.set_policy('[[rule]]\ndecision = "allow"\ntool = "web.request"\n')
    hook, request = seated(seat), {"method": "POST", "url": f"http://{host}/"}
    hook.report(hook.approved("WebFetch", url="https://example.com/guide", prompt="Sum it up"))
    assert hook.call("mcp__seatwarden__web_request", **request).allowed
    assert action_of(Peer(seat).call("web_request", wait=0, **request))["status"] == "pending"
    assert hook.card()["taint"] == "example.com"


def test_a_command_that_holds_a_stored_secret_is_denied(own_console):
    own_console.call("PUT", "/secrets/WORD", {"value": "correct-horse-battery"})
    assert "hold the secret WORD" in seated(own_console.seat()).run("gh gist create -d correct-horse-battery").denial


def test_a_grant_for_commits_covers_a_message_from_a_heredoc(seat):
    hook = seated(seat)
    assert hook.approved("Bash", scope="run", command="git commit -m One").allowed
    assert hook.run("git commit -m \"$(cat <<'EOF'\nTwo\n\nAnd why.\nEOF\n)\"").allowed


def test_while_the_vault_is_sealed_calls_go_on_with_only_digests_in_the_audit(own_console):
    own_console.call("PUT", "/secrets/WORD", {"value": "correct-horse-battery"})
    hook = seated(own_console.seat())
    own_console.stop()
    (own_console.folder / "master.key").write_bytes(bytes(range(32)))
    own_console.start()
    hook.report(hook.run("echo correct-horse-battery"), error="correct-horse-battery")
    hook.approved("Bash", scope="run", command="make correct-horse-battery")
    assert hook.last_action()["status"] == "running"
    assert own_console.events(hook.last_action())[0]["payload"]["digest"]
    assert "horse" not in str(own_console.items("/audit"))


def test_a_restart_does_not_take_a_host_for_a_lost_worker(own_console):
    hook = seated(own_console.seat())
    answer = hook.run("ls")
    hook.run("make")
    own_console.approve(hook.card())
    own_console.kill()
    own_console.start()
    assert [action["status"] for action in own_console.items("/actions")] == ["queued", "running"]
    hook.report(answer)
    assert hook.run("make").allowed


def consult(command):
    seat = seats.listed().first() or seats.create("one")[0]
    current = principal.of_token(seats.rotate_token(seat.name), "")
    sight = FileFacts(root="/project", cwd="/project", private=[], seen={"path:/project/.": {"real": "/project"}})
    return advised.consult(current, advised.HostCall("shell.run", {"command": command}, "call", sight)), current


def test_an_unreported_call_ends_unknown_and_needs_no_settling(home):
    action, current = consult("pwd")
    Action.objects.update(updated=timezone.now() - advised.REPORT_WITHIN - timedelta(seconds=1))
    advised.expire_overdue()
    assert actions.get(action.id).status == "unknown"
    assert not actions.unsettled().exists()
    advised.report(current, "call", "", {})
    assert actions.get(action.id).status == "succeeded"


def test_no_worker_claims_an_approved_call_and_an_unused_approval_lapses(home):
    action, _ = consult("make")
    approvals.approve(action.id, approvals.Answer(action.digest))
    worker.execute(action.id)
    sweep.at_start()
    assert actions.get(action.id).status == "queued"
    Action.objects.update(expires=timezone.now())
    advised.expire_overdue()
    assert actions.get(action.id).error["code"] == "unused"
