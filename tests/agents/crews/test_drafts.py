import threading

import pytest

from tests.support.consoles import until
from tests.support.crews import Crews
from tests.support.models import Refuse, Say, call, in_order
from tests.support.modes import sqlite_only
from tests.support.projects import FILES, sh


@pytest.fixture
def crews(console, model):
    return Crews(console, model)


@pytest.fixture
def seat(console):
    seat = console.seat(files=FILES, preset="draft")
    sh(seat.workspace, "git init -qb main; git add -A; git commit -qm first")
    return seat


def run(command):
    return call("shell_run", command=command)


def delegate(*children):
    return call("agents_delegate", children=list(children))


def by_task(**scripts):
    return lambda asked: scripts[asked.task](asked)


def draft_of(console, run):
    return next(each for each in console.items("/drafts") if each["run"] == run["id"])


def changed(console, draft):
    return [file["path"] for file in console.call("GET", f"/drafts/{draft['id']}")["files"]]


@sqlite_only
def test_a_run_is_told_of_its_draft_and_however_it_ends_its_work_is_submitted(console, crews, seat, model):
    done = crews.finish(seat, in_order(run("echo new >new"), Say("I added it.")), task="Add a file.\nAny will do.")
    draft = draft_of(console, done)
    assert "You work in a draft" in model.requests[0].instructions and "draft_submit" in model.requests[0].tools
    assert (done["output"], draft["title"], draft["summary"]) == ("I added it.", "Add a file.", "I added it.")
    assert draft["submitted"] and not (seat.workspace / "new").exists()

    own = crews.finish(seat, in_order(run("echo x >x"), call("draft_submit", title="Mine"), Say("Done.")))
    assert (draft_of(console, own)["title"], draft_of(console, own)["summary"]) == ("Mine", "")

    failed = crews.finish(seat, in_order(run("echo half >half"), Refuse(400)))
    idle = crews.finish(seat, in_order(run("ls"), Say("I only looked.")))
    assert until(lambda: draft_of(console, failed)["summary"]).startswith("The run failed before it was done.")
    until(lambda: draft_of(console, idle)["status"] == "landed")
    assert not draft_of(console, idle)["submitted"]


def test_children_land_in_the_leads_draft_and_a_conflict_goes_back_to_its_child(console, crews, seat):
    copied = threading.Barrier(2, timeout=60)

    def writer(word):
        def script(asked):
            if asked.turn == 0:
                return run(f"cat plan && sed -i '3s/.*/{word}/' a.txt && touch {word} && git commit -qm {word} a.txt")
            if asked.turn == 1:
                copied.wait()
            elif asked.turn == 2:
                assert "conflict markers in a.txt" in asked.said[-1]
                return run("sed -i '/^[<=>]/d' a.txt && git commit -qm both a.txt")
            return Say("Written.")

        return script

    script = by_task(
        lead=in_order(
            run("echo the plan >plan"),
            delegate({"task": "left"}, {"task": "right"}),
            delegate({"task": "look", "read_only": True}),
            run("git fsck && git status --short"),
            Say("All done."),
        ),
        left=writer("left"),
        right=writer("right"),
        look=in_order(call("files_read", path="plan"), run("ls left right && rm plan && touch stray"), Say("Seen.")),
    )

    lead = crews.finish(seat, script, task="lead")

    _, written, _, status = crews.results(lead)
    assert written.count("now in your draft: a.txt") == 2 and "did not land" not in written
    assert [line for line in status.splitlines() if line.startswith("??")] == ["?? left", "?? plan", "?? right"]
    *writers, reader = crews.children(lead)
    assert sorted(len(crews.messages(each, "console")) for each in writers) == [0, 1]
    assert "the plan" in crews.results(reader)[0] and "left\nright" in crews.results(reader)[1]
    until(lambda: draft_of(console, reader)["status"] == "discarded")
    assert [draft_of(console, each)["status"] for each in writers] == ["landed", "landed"]
    assert (console.items("/approvals"), sh(seat.workspace, "git status -s; git log --format=%s")) == ([], "first")

    console.cli("draft", "land", draft_of(console, lead)["id"])
    assert sh(seat.workspace, "git fsck --no-dangling; grep -v line a.txt | sort; cat plan") == "left\nright\nthe plan"


@sqlite_only
def test_work_that_a_child_cannot_land_is_reported_and_kept_and_a_grandchilds_comes_up(console, crews, seat):
    console.set_policy('[[rule]]\nname = "keep"\ntool = "files.*"\nmatch = ["locked/**"]\ndecision = "deny"\n')
    script = by_task(
        lead=in_order(delegate({"task": "stubborn"}, {"task": "broken"}, {"task": "middle"}), Say("Over.")),
        stubborn=in_order(run("mkdir locked; touch locked/x"), Say("I insist.")),
        broken=in_order(run("touch half"), Refuse(400)),
        middle=in_order(call("files_list"), delegate({"task": "deep"}), Say("Passed on.")),
        deep=in_order(run("touch deep notes.log"), Say("Made.")),
    )

    lead = crews.finish(seat, script, task="lead")

    (report,) = crews.results(lead)
    stubborn, broken, middle, _ = crews.children(lead)
    assert report.count("did not land") == 2 and 'The rule "keep" denies' in report
    assert "do not land: notes.log" in crews.results(middle)[-1]
    assert changed(console, draft_of(console, lead)) == ["deep"]
    until(lambda: draft_of(console, stubborn)["submitted"] and draft_of(console, broken)["submitted"])
    assert changed(console, draft_of(console, stubborn)) == ["locked/x"]
    console.cli("draft", "land", draft_of(console, broken)["id"])
    assert changed(console, draft_of(console, lead)) == ["deep", "half"]
    assert sh(seat.workspace, "git status -s") == ""
