import subprocess
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from agents.confine.draft import revisions
from agents.confine.draft.store import Store
from agents.core import runs, seats
from agents.drafts import lifecycle, live, monitor, opening, upkeep
from agents.drafts.models import Draft, DraftStatus
from agents.errors import Conflict
from agents.models import Run
from agents.states import Actor
from audit.events import EventName
from tests.support.consoles import until
from tests.support.contexts import make_context
from tests.support.drafts import activity, draft_of, result, shell, start_server
from tests.support.terminals import terminal

COUNTER = "while sleep 0.02; do echo >>/tmp/ticks; done"


def holders(draft_id):
    """The processes that have the draft mounted."""
    found = []
    for mounts in Path("/proc").glob("[0-9]*/mountinfo"):
        with suppress(OSError):
            if f"/drafts/{draft_id}/" in mounts.read_text():
                found.append(mounts.parent)
    return found


def states(draft_id):
    return {(each / "stat").read_text().rpartition(")")[2].split()[0] for each in holders(draft_id)}


@pytest.fixture
def seat(console):
    return console.seat(files={"a.txt": "one\n"}, preset="draft")


@pytest.fixture
def new_draft(home, tmp_path):
    """Makes drafts in this process."""
    (tmp_path / "a.txt").write_text("one\n")
    seat, _ = seats.create("builder", workspace=str(tmp_path), preset="draft")

    def make(name=""):
        return opening.for_call(make_context(tmp_path, home, run=runs.start(seat, name).id), writes=True)

    yield make
    upkeep.stop()
    live.forget_unused(0)


def run_in(draft, line):
    with live.of(draft).sandbox(draft) as sandbox, sandbox.spawn(line, live.of(draft).limits) as command:
        return b"".join(command.output()).decode()


def test_a_discarded_draft_loses_its_processes_and_comes_back_with_its_files(console, seat):
    shell(seat, "echo work >a.txt")
    start_server(seat)
    draft = draft_of(seat)
    assert holders(draft["id"])
    assert console.call("POST", f"/drafts/{draft['id']}/discard")["status"] == "discarded"
    until(lambda: not holders(draft["id"]))
    assert console.api.post(f"/drafts/{draft['id']}/previews", json={"port": 3000}).status_code == 409
    assert shell(seat, "cat a.txt") == "one\n"
    console.call("POST", f"/drafts/{draft_of(seat)['id']}/discard")
    console.cli("draft", "restore", draft["id"])
    assert shell(seat, "cat a.txt") == "work\n"
    assert console.api.post(f"/drafts/{draft['id']}/restore").status_code == 409
    assert seat.api.post(f"/drafts/{draft['id']}/discard").status_code == 403


def test_a_pause_and_a_stop_freeze_a_drafts_processes_until_the_seat_resumes(console, seat):
    process = result(seat, "shell.start", command=COUNTER)["process"]
    draft = draft_of(seat)["id"]
    ticks = console.home / "drafts" / draft / "tmp/ticks"
    until(ticks.exists)
    for halt, resume in ((f"/seats/{seat.name}/pause", f"/seats/{seat.name}/resume"), ("/stop", "/resume")):
        console.call("POST", halt)
        until(lambda: activity(seat)["frozen"] and "T" in states(draft))
        size = ticks.stat().st_size
        assert seat.act("shell.run", command="true")["status"] == "denied"
        assert ticks.stat().st_size == size
        console.call("POST", resume)
        until(lambda size=size: ticks.stat().st_size > size)
    assert result(seat, "shell.output", process=process)["running"]


def test_a_passed_limit_stops_the_processes_keeps_the_files_and_can_be_raised(console, seat):
    console.call("PATCH", f"/seats/{seat.name}/draft-options", {"processes": 10, "disk_mib": 20})
    many = "echo kept >k; for i in $(seq 20); do sleep 600 & done; wait"
    stopped = result(seat, "shell.run", command=many)
    assert stopped["exit_code"] == 137
    assert "too many" in stopped["notes"][0]
    stopped = result(seat, "shell.run", command="for i in 1 2 3; do head -c 10M /dev/zero >/tmp/$i; done; sleep 600")
    assert "too large" in stopped["notes"][0]
    until(lambda: draft_of(seat)["size"] > 20 << 20)
    assert shell(seat, "rm /tmp/[123]; cat k") == "kept\n"
    until(lambda: len(console.items("/audit", q=f"event:draft.halted seat:{seat.name}")) == 2)

    console.call("POST", f"/runs/{draft_of(seat)['run']}/end")
    until(lambda: not holders(draft_of(seat)["id"]))
    assert "100" in console.cli("draft", "options", seat.name, "--processes", 100).stdout
    assert result(seat, "shell.run", command=many, timeout=0.6)["timed_out"]


def test_the_operator_gets_a_shell_beside_the_agents_processes(console, seat):
    shell(seat, "echo agent >/tmp/note; echo 'echo planted' >~/.bashrc")
    with terminal(console, "draft", "shell", draft_of(seat)["id"]) as screen:
        assert "planted" not in screen.expect("draft:")
        screen.type("cat /tmp/note; printf '\\033]52;c;eA==\\007'; echo operator >b; echo sl''eeping; sleep 600\n")
        assert "agent" in screen.expect("sleeping")
        until(lambda: shell(seat, "pgrep -x sleep"))
        screen.type("\x03")
        screen.expect("draft:")
        screen.type("exit 7\n")
        assert screen.process.wait(60) == 7
        assert "\x1b]52" not in screen.raw
    assert shell(seat, "cat b") == "operator\n"


def test_a_killed_console_leaves_no_process_and_its_drafts_keep_their_files(console, seat):
    shell(seat, "echo work >a.txt; echo t >/tmp/t; echo h >~/h; chmod 0 ~")
    process = start_server(seat)
    draft = draft_of(seat)["id"]
    console.kill()
    until(lambda: not holders(draft))
    console.launch()
    assert shell(seat, "cat a.txt /tmp/t ~/h") == "work\nt\nh\n"
    assert draft_of(seat)["id"] == draft
    assert seat.act("shell.output", process=process)["error"]["code"] == "no_such_process"


def test_a_draft_is_idle_only_once_its_last_process_has_ended(new_draft, monkeypatch):
    monkeypatch.setattr(live, "IDLE_SECONDS", 0)
    busy, idle = new_draft("busy"), new_draft("idle")
    run_in(busy, "sleep 600 &")
    run_in(idle, "true")
    until(lambda: not holders(idle.id))
    assert "sleep" in run_in(busy, "pkill -e sleep")
    until(lambda: not holders(busy.id))


def test_a_disk_that_fills_up_stops_the_processes_and_keeps_the_files(new_draft, monkeypatch):
    draft = new_draft()
    free = [monitor.MIN_FREE_BYTES * 2]
    monkeypatch.setattr(monitor.Monitor, "_free", lambda self: free[0])
    run_in(draft, "echo kept >k; sleep 600 &")
    free[0] = 0
    assert "disk is nearly full" in until(lambda: live.of(draft).untold)[0]
    assert run_in(draft, "cat k") == "kept\n"


def test_only_a_draft_with_no_unlanded_work_or_a_discarded_one_expires_and_only_after_a_week(new_draft):
    drafts = {name: new_draft(name) for name in ("open", "recent", "old", "landed", "landed, then changed")}
    for name, draft in drafts.items():
        if name in ("recent", "old"):
            upkeep.discard(draft)
        elif name != "open":
            lifecycle.set_status(draft, DraftStatus.LANDED, EventName.DRAFT_LANDED, Actor.OPERATOR, "land")
    (Store(drafts["landed, then changed"].folder).upper / "late.txt").write_text("work")
    long_ago = timezone.now() - timedelta(days=8)
    Draft.objects.exclude(run_name__in=("open", "recent")).update(closed=long_ago)
    Draft.objects.update(created=long_ago)
    upkeep.expire()
    assert [name for name, draft in drafts.items() if draft.folder.exists()] == [
        "open",
        "recent",
        "landed, then changed",
    ]
    assert lifecycle.get(drafts["landed, then changed"].id).status == DraftStatus.OPEN
    upkeep.restore(drafts["recent"])
    with pytest.raises(Conflict, match="files are gone"):
        upkeep.restore(drafts["old"])


def test_a_draft_in_which_nothing_was_written_is_discarded_a_week_after_its_run(new_draft, tmp_path, monkeypatch):
    (tmp_path / ".gitignore").write_text("*.log\n")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    drafts = {name: new_draft(name) for name in ("untouched", "recent", "at work", "a.txt", "result.log")}
    for name in ("a.txt", "result.log"):
        (Store(drafts[name].folder).upper / name).write_text("work")
    Run.objects.exclude(name="at work").update(ended=timezone.now() - timedelta(days=8))
    Run.objects.filter(name="recent").update(ended=timezone.now())
    upkeep.expire()
    assert [each.run_name for each in Draft.objects.exclude(status=DraftStatus.OPEN.value)] == ["untouched"]
    monkeypatch.setattr(revisions, "freeze", lambda store: pytest.fail("An old draft was read again."))
    upkeep.expire()
    upkeep.restore(lifecycle.get(drafts["untouched"].id))
