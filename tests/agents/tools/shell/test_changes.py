import os
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine import changes
from agents.errors import Failed
from agents.policy.touches import WORKSPACE, Effect
from tests.support.shells import Seat, as_every_user, tree

SETUP = "mkdir -p d/e; echo 1 > a; echo 2 > d/a; echo 3 > d/e/b; ln -s d l"
paths = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/b", "d/n", "l", "l/a", "n", "n/a"])
steps = st.builds(
    str.format,
    st.sampled_from(
        [
            *("echo x > {}", "echo y >> {}", ": > {}", "touch {}", "sed -i s/1/9/ {}", "chmod 700 {}", "chmod 755 {}"),
            *("rm {}", "rm -rf {}", "rmdir {}", "mkdir -p {}", "rm -rf {0}; mkdir {0}", "rm -rf {0}; echo z > {0}"),
            *("mv -T {} {}", "cp -RT {} {}", "ln -sfT {} {}"),
        ]
    ),
    paths,
    paths,
)


@given(st.lists(steps, min_size=1, max_size=6))
def test_applying_equals_running_directly_and_undo_restores_the_original(lines):
    command = "; ".join(lines)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        seat, twin = Seat.under(Path(first)), Seat.under(Path(second))
        seat.directly(SETUP)
        twin.directly(f"{SETUP}; {command}", check=False)
        original = tree(seat.workspace)
        rehearsal = seat.rehearse(command)
        if rehearsal.changes:
            rehearsal.apply()
        assert tree(seat.workspace) == tree(twin.workspace)
        if rehearsal.changes:
            changes.undo(rehearsal.context.action_folder)
        assert tree(seat.workspace) == original


@as_every_user
def test_each_changed_path_is_judged_as_a_file_tools_change(seat):
    seat.directly(SETUP)
    rehearsal = seat.rehearse("echo 9 > a; rm d/a; touch new")
    assert rehearsal.changes == {"a": "changed", "d/a": "deleted", "new": "created"}
    judged = {touch.target: touch.tool for touch in rehearsal.resolve().touches if touch.effect is Effect.CHANGE}
    assert judged == {"a": "files.edit", "d/a": "files.delete", "new": "files.create"}


@as_every_user
def test_applying_does_not_run_the_command_again(seat):
    rehearsal = seat.rehearse("cat /proc/sys/kernel/random/uuid | tee id")
    assert rehearsal.apply().result == rehearsal.outcome.result
    assert (seat.workspace / "id").read_text() == rehearsal["output"]
    assert os.listdir(rehearsal.context.action_folder) == ["undo"]


@as_every_user
def test_undo_restores_a_removed_tree(seat):
    seat.directly(f"{SETUP}; chmod 750 d/e; chmod +x d/a")
    before = tree(seat.workspace)
    rehearsal = seat.run("rm -rf d")
    assert not (seat.workspace / "d").exists()
    changes.undo(rehearsal.context.action_folder)
    assert tree(seat.workspace) == before


@as_every_user
def test_a_folder_made_anew_loses_its_old_files(seat):
    seat.directly(SETUP)
    rehearsal = seat.rehearse("rm -rf d; mkdir -p d/e; echo 2 > d/a")
    assert rehearsal.changes == {"d/e/b": "deleted"}


@as_every_user
def test_mv_moves_an_existing_folder_and_a_plain_rename_is_explained(seat):
    seat.directly(SETUP)
    assert "`mv`" in seat.rehearse('python3 -c \'import os; os.rename("d", "m")\'').notes
    seat.run("mv d m; mv a m/z")
    assert seat.directly("cat m/a m/e/b m/z; ls") == "2\n3\n1\nl\nm\n"


@as_every_user
def test_a_denied_change_set_can_be_removed_whatever_its_modes(seat):
    seat.directly("mkdir kept; touch kept/.env; chmod 500 kept")
    rehearsal = seat.rehearse("mkdir -p a/b; echo x > a/b/c; chmod 0 a/b/c a/b a .")
    assert rehearsal.changes == {"a/b/c": "created"}
    shutil.rmtree(rehearsal.context.action_folder)
    assert tree(seat.data_folder / "actions") == {}


@as_every_user
def test_times_and_permissions_are_kept_but_not_setuid_or_hard_links(seat):
    seat.run("echo x > a; chmod 4750 a; touch -d @1000000000 a; ln a b; mkdir ro; touch ro/c; chmod 555 ro")
    assert seat.directly("stat -c '%a %h %Y' a b; stat -c %a ro") == "750 1 1000000000\n" * 2 + "555\n"


def test_fifos_are_reported_and_skipped(seat):
    seat.directly("mkdir d; mkfifo d/old; touch d/a")
    rehearsal = seat.run("mkfifo new; rm -r d")
    assert "Skipped: d/old, new." in rehearsal.notes
    assert seat.directly("find . -mindepth 1 | sort") == "./d\n./d/old\n"


@as_every_user
def test_rewriting_the_same_bytes_is_no_change(seat):
    seat.directly(SETUP)
    assert seat.look("echo 1 > a; touch d/a; sed -i s/none/x/ d/e/b; touch t; rm t; ln -sfT d l") == ""


def test_caches_are_dropped_but_ignored_files_are_not(seat):
    seat.commit("echo out > .gitignore")
    rehearsal = seat.rehearse("mkdir __pycache__ .mypy_cache out; touch __pycache__/a .mypy_cache/b out/CACHEDIR.TAG")
    assert rehearsal.changes == {"out/CACHEDIR.TAG": "created"}


def test_a_cache_counts_when_tracked_or_removed_whole(seat):
    seat.commit("mkdir .hypothesis; echo 1 > .hypothesis/a")
    seat.directly("mkdir -p src/__pycache__; touch src/__pycache__/a.pyc")
    seat.run("echo 2 > .hypothesis/a; rm -r src")
    assert seat.directly("cat .hypothesis/a; ls") == "2\n"


@as_every_user
def test_a_file_edited_before_the_approval_is_a_conflict(seat):
    seat.directly(SETUP)
    rehearsal = seat.rehearse("echo 9 >> a; touch new")
    resolution = rehearsal.resolve()
    seat.directly("echo mine > a")
    with pytest.raises(Failed, match=r"a has changed.*Run the command again"):
        rehearsal.resolve()
    with pytest.raises(Failed, match="a has changed"):
        seat.tool.act(rehearsal.args, resolution, rehearsal.context)
    assert seat.directly("cat a; ls") == "mine\na\nd\nl\n"


def test_a_file_edited_while_the_command_runs_is_a_conflict(seat):
    seat.directly(SETUP)

    def interfere(text):
        seat.directly(f"echo mine > a; touch {seat.context().seat_folder}/home/go")

    rehearsal = seat.rehearse("echo 9 >> a; echo up; until [ -e ~/go ]; do :; done", progress=interfere)
    with pytest.raises(Failed, match="a has changed"):
        rehearsal.resolve()


def test_only_the_change_set_that_was_judged_is_applied(seat):
    rehearsal = seat.rehearse("touch a")
    with pytest.raises(Failed, match="not those that were judged"):
        seat.tool.act(rehearsal.args, replace(rehearsal.resolve(), state="other"), rehearsal.context)
    assert tree(seat.workspace) == {}


def test_a_folder_swapped_for_a_link_before_the_approval_is_not_followed(seat, tmp_path):
    seat.directly(f"mkdir d {tmp_path}/outside")
    rehearsal = seat.rehearse("touch d/new")
    seat.directly(f"rmdir d; ln -s {tmp_path}/outside d")
    with pytest.raises(Failed):
        rehearsal.apply()
    assert tree(tmp_path / "outside") == {}


def test_the_card_shows_the_command_its_output_and_each_kind_of_change(seat):
    seat.directly(SETUP)
    command = r"echo 9 > a; chmod +x d/a; rm d/e/b; ln -s a k; printf '\0\1' > bin; echo done"
    card = seat.rehearse(command).resolve().preview
    assert [passage.text for passage in card.passages] == [command, "done\n"]
    files = {file.path: file for file in card.files}
    kinds = {"a": "changed", "bin": "created", "d/a": "mode", "d/e/b": "deleted", "k": "link"}
    assert {path: file.kind for path, file in files.items()} == kinds
    assert files["a"].diff.endswith("-1\n+9\n")
    assert "binary" in files["bin"].note


def test_a_build_folder_is_one_line_except_for_tracked_files_and_the_floors(seat):
    seat.commit("mkdir build; echo 1 > build/tool.sh")
    rehearsal = seat.rehearse("touch build/{1..30}.o build/.envrc; echo 2 > build/tool.sh")
    files = {file.path: file.kind for file in rehearsal.resolve().preview.files}
    assert files == {"build": "summary", "build/tool.sh": "changed", "build/.envrc": "created"}
    assert rehearsal.touches()["build/7.o"].scope == WORKSPACE


def test_a_long_list_of_changes_is_cut_for_the_agent_but_not_for_the_operator(seat):
    rehearsal = seat.rehearse("touch {1..300}")
    assert "first 240 of 300" in rehearsal.notes
    assert len(rehearsal.resolve().preview.files) == 300


def test_a_name_that_is_not_text_can_be_stored_and_applied(seat):
    rehearsal = seat.rehearse(r"touch $'a\xff'; ln -s $'b\xff' l")
    assert b"a\\\\xff" in orjson.dumps([asdict(rehearsal.resolve()), asdict(rehearsal.outcome)])
    rehearsal.apply()
    assert sorted(os.listdir(bytes(seat.workspace))) == [b"a\xff", b"l"]


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".git/config", ".envrc"])
def test_what_later_runs_outside_always_asks_and_is_shown(seat, path):
    seat.commit("touch a")
    rehearsal = seat.rehearse(f"echo '# planted' >> {path}")
    touch = rehearsal.touches()[path]
    assert touch.always_ask
    assert not touch.scope
    assert "+# planted" in rehearsal.resolve().preview.files[0].diff


def test_of_gits_settings_only_a_branchs_upstream_is_an_ordinary_change(seat):
    seat.commit("touch a")
    seat.directly(
        """git remote add origin https://a.test/a; git remote add public https://b.test/a; git branch plain
        for ref in origin/main origin/fix public/main; do git update-ref refs/remotes/$ref HEAD; done
        git branch -q --track fix origin/main; git branch -qu origin/main"""
    )
    track = "git branch -qu origin/main plain"
    ordinary = ["git switch -qc 'new/#1' origin/main", "git branch -qu origin/fix fix", track]
    asked = [
        "git branch -qu public/main",
        "git branch -qu origin/fix",
        "git branch --unset-upstream",
        f"{track}; git config branch.plain.remote ./folder",
        f"{track}; git config --add branch.plain.merge refs/heads/fix",
        f"{track}; git config branch.plain.pushRemote public",
        f"{track}; git config branch.plain.rebase interactive",
        f"{track}; git config core.fsmonitor ./run",
        f"{track}; git remote set-url origin https://b.test/a",
        f"{track}; chmod 666 .git/config",
        # The lines below it would become the branch's.
        r"""sed -i '/^.core.$/a [branch "plain"]' .git/config""",
    ]
    touches = {line: seat.rehearse(line).touches()[".git/config"] for line in (*ordinary, *asked)}
    assert [line for line, touch in touches.items() if touch.scope] == ordinary
    assert [line for line, touch in touches.items() if touch.always_ask] == asked


def test_a_high_risk_line_is_flagged_and_its_changes_get_no_grant(seat):
    seat.commit("touch a")
    resolution = seat.rehearse("touch b; git push --force").resolve()
    assert resolution.preview.warnings
    assert [touch.scope for touch in resolution.touches if touch.effect is Effect.CHANGE] == [""]
