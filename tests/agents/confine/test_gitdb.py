"""Git's files read by their meaning, and changes to a repository under crashes and at the same time as other work."""

import base64
import hashlib
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine import changes
from agents.confine.gitdb import index, reftable
from agents.confine.gitdb.reftable import Ref
from agents.confine.gitdb.repository import Repository
from agents.confine.projection import Projection
from agents.confine.rehearsal.layers import read_layer
from agents.confine.sandbox.watchdog import Limits
from agents.errors import Conflict, Failed
from tests.agents.confine.test_changes import killed_at
from tests.support.consoles import until
from tests.support.projects import SUBMODULE
from tests.support.shells import Seat, tree

COMMIT = "echo 2 > a && git commit -qam agent"
STATE = "git fsck --no-dangling 2>&1 && git show-ref --head && git status --short && find .git -name '*.lock'"
# Written by git 2.56 after one commit, an annotated tag and `git pack-refs`.
TABLE = base64.b64decode("""
UkVGVAEAEAAAAAAAAAAAAQAAAAAAAAADcgAAkwAjSEVBRAAPcmVmcy9oZWFkcy9tYWluAHlyZWZzL2hlYWRzL21haW4B2yDLBl/8
wMm5pf0EqlTaqtTu1q0FOnRhZ3MvdjECR4tQ3ZNfOIP6c1TlTCpcUGT8h9rbIMsGX/zAybml/QSqVNqq1O7WrQAAHAAAMwACZwAA
4njaY8j0cHV0YfgPAX8ZsIDbCqfZ4v8cOLlz6V+WVSG3Vl15d20toyNvokNqRWJuQU6qXnJ+btPtV5OBSsWAzNzMEgWNzLzMkszE
HE0rhfy8VC6GBsei1LRi/YzUxJRi/dzEzDxaW8jAwsCQycAEAK6TUYJSRUZUAQAQAAAAAAAAAAABAAAAAAAAAAMAAAAAAAAAAAAA
AAAAAAAAAAAAAAAAAAAAAAAAAAAAkwAAAAAAAAAATvmucg==
""")
IDS = st.binary(min_size=20, max_size=20).map(bytes.hex)
NAMES = st.text("ab/é", min_size=1, max_size=80)


@pytest.fixture
def seat(tmp_path):
    seat = Seat.under(tmp_path)
    seat.commit("echo 1 > a && echo 1 > b")
    return seat


def undo(rehearsal):
    return changes.undo(rehearsal.context.action_folder)


@pytest.mark.parametrize("form", ["--index-version 2", "--index-version 4", "--split-index"])
def test_an_index_is_read_as_git_reads_it(seat, form):
    seat.directly(f"mkdir d; for n in {{1..200}}; do echo $n > d/é$n; done; git add d; git update-index {form}")
    seat.directly("git config splitIndex.maxPercentChange 100; git rm -qf d/é7*; echo 2 | tee a d/é150 c; git add -u")
    seat.directly("git add -N c")
    rows = list(Repository(Projection(), seat.workspace, ".git/").index("index").rows())
    listed = [f"{row.mode:o} {row.blob.hex()} 0\t{row.path.decode()}" for row in rows]
    assert listed == seat.directly("git -c core.quotePath=false ls-files --stage").splitlines()


def test_the_flagged_rows_of_an_index_are_found_in_any_block(seat):
    seat.directly("mkdir d; for n in {1..500}; do echo $n > d/$n; done; git add d; touch z; git add -N z")
    seat.directly("git update-index --assume-unchanged d/17; git update-index --skip-worktree d/400")
    found = Repository(Projection(), seat.workspace, ".git/").index("index")
    assert [row.path for row in found.flagged()] == [b"d/17", b"d/400", b"z"]


@pytest.mark.parametrize("form", ["--index-version 2", "--index-version 4", "--split-index"])
def test_versions_of_an_index_that_share_blocks_are_read_and_compared_as_git_does(seat, form):
    def read():
        found = Repository(Projection(), seat.workspace, ".git/").index("index")
        lines = seat.directly("git ls-files --stage").splitlines()
        listed = [
            index.Row(path.encode(), 0, 0, int(mode, 8), bytes.fromhex(blob))
            for mode, blob, _, path in map(str.split, lines)
        ]
        assert list(found.rows()) == listed
        # Stored journals depend on this digest.
        assert found.digest() == hashlib.sha256(b"".join(b"%b\0%d %d %o %b" % row for row in listed)).hexdigest()
        assert [found.first_from(row.path) for row in listed] == listed
        return found, set(listed)

    seat.directly(f"mkdir d; for n in {{1..300}}; do echo $n > d/f$n; done; git add d; git update-index {form}")
    old, had = read()
    assert len(old.blocks) > 2
    for step in ("echo new > d/f150", "cp d/f99 d/a", "echo last > z", "rm d/f2* z", "chmod +x d/f7; touch d/*"):
        seat.directly(f"{step}; git add -A")
        new, has = read()
        assert old.rows_apart_from(new) ^ new.rows_apart_from(old) == had ^ has
        assert new.objects_beyond(old) == {row.blob.hex() for row in has} - {row.blob.hex() for row in had}
        old, had = new, has


@given(st.binary(max_size=120), st.integers(2, 4))
def test_a_damaged_index_is_not_read(junk, version):
    assert index.parse(b"DIRC%b%b%b" % (version.to_bytes(4), (2).to_bytes(4), junk), 20, lambda name: None) is None


def test_a_reftable_is_read_as_git_wrote_it():
    refs, logs = dict(reftable.refs(TABLE)), dict(reftable.logs(TABLE))
    commit = refs["refs/heads/main"].value
    assert (refs["HEAD"].value, refs["refs/tags/v1"].peeled, commit[:7]) == ("ref: refs/heads/main", commit, "db20cb0")
    assert [(name, entry.split()[1]) for (name, _), entry in logs.items()] == [
        ("HEAD", commit),
        ("refs/heads/main", commit),
    ]


@given(
    st.dictionaries(NAMES, st.builds(Ref, IDS, IDS | st.just("")) | st.sampled_from([Ref(None), Ref("ref: refs/x")])),
    st.dictionaries(st.tuples(NAMES, st.integers(0, 9)), st.sampled_from([None, *dict(reftable.logs(TABLE)).values()])),
)
def test_a_written_reftable_reads_back(refs, logs):
    table = reftable.write(range(5, 10), 20, refs, logs)
    assert (dict(reftable.refs(table)), dict(reftable.logs(table)), reftable.last_update(table)) == (refs, logs, 9)


@pytest.mark.parametrize("work", ["apply", "undo"])
def test_a_crash_leaves_the_repository_whole_and_unlocked(tmp_path_factory, work):
    outcomes = set()
    for step in itertools.count(0, 4):
        seat = Seat.under(tmp_path_factory.mktemp("crash"))
        seat.commit("echo 1 > a")
        before, rehearsal = seat.directly(STATE), seat.rehearse(COMMIT)
        if work == "undo":
            rehearsal.apply()
            seat.directly("git pack-refs --all")
        if not killed_at(step, rehearsal.apply if work == "apply" else lambda done=rehearsal: undo(done)):
            break
        outcomes.add(stands := bool(changes.recover(rehearsal.context.action_folder)))
        state = seat.directly(STATE)
        assert (state != before, len(state.splitlines())) == (stands, 2)
        assert not [path for path in tree(seat.workspace) if ".seatwarden" in path]
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("meanwhile", "is_applied"),
    [
        ("touch -d @1000000000 b && git status && git tag v1", True),
        ("git commit -q --allow-empty -m mine", False),
        ("git commit -q --allow-empty -m mine && git gc -q", False),
        ("echo mine > b && git add b", False),
        ("git checkout -qb other", False),
    ],
)
def test_the_operators_git_may_run_while_a_command_does(seat, meanwhile, is_applied):
    home = seat.context().seat_folder / "home"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(seat.rehearse, f"{COMMIT} && touch ~/ready && until [ -e ~/go ]; do sleep 0.01; done")
        until((home / "ready").exists)
        seat.directly(f"{meanwhile}; touch {home}/go")
    expected = seat.directly(STATE)
    with suppress(Failed):
        running.result().apply()
    assert (seat.directly(STATE) != expected) == is_applied


def test_undo_keeps_the_objects_of_submodules_and_lfs_and_respects_a_later_gitlink(seat):
    seat.directly(f"git clone -q . ../lib && {SUBMODULE} add ../lib lib")
    seat.directly("git commit -qm lib")
    large = ".git/lfs/objects/ab/cd/abcd"
    rehearsal = seat.run(f"git -C lib commit -q --allow-empty -m agent && mkdir -p {large[:-4]} && echo 1 > {large}")
    commit = seat.directly("git -C lib rev-parse HEAD && git add lib").strip()
    with pytest.raises(Conflict, match="the submodule lib"):
        undo(rehearsal)
    seat.directly("git reset -q && git -C lib gc -q")
    undo(rehearsal)
    assert seat.directly(f"git status --short; git -C lib cat-file -t {commit}; cat {large}") == "commit\n1\n"


def test_a_worktree_that_a_command_added_is_undone_only_while_it_holds_no_later_work(seat):
    before, rehearsal = seat.directly(STATE), seat.run("git worktree add -q side")
    seat.directly("git -C side commit -q --allow-empty -m mine")
    with pytest.raises(Conflict, match="has changed"):
        undo(rehearsal)
    seat.directly("git worktree remove side && git branch -qD side")
    rehearsal = seat.run("git worktree add -q side")
    seat.directly("touch -d @1000000000 side/a && git -C side status && git gc -q")
    undo(rehearsal)
    assert (seat.directly(STATE), seat.directly("git worktree list | wc -l")) == (before, "1\n")


def test_gc_on_both_sides_is_no_conflict_in_a_repository_made_without_a_template(seat):
    seat.directly("rm -r .git/info")
    rehearsal = seat.rehearse("git gc -q && git tag v1")
    seat.directly("git gc -q")
    rehearsal.apply()
    assert seat.directly("git tag") == "v1\n"


def test_a_name_in_packed_refs_is_never_a_way_to_another_file(seat):
    before = tree(seat.workspace)
    rehearsal = seat.rehearse('echo "$(git rev-parse HEAD) refs/../hooks/pre-commit" > .git/packed-refs')
    assert (rehearsal.changes, tree(seat.workspace)) == ({}, before)


def test_a_journal_that_knows_only_files_is_undone_without_losing_an_object(seat, tmp_path):
    seat.directly("git gc -q")
    before, action = seat.directly(STATE), tmp_path / "action"
    seat.directly(f"cp -a . ../later && cd ../later && {COMMIT}")
    found = read_layer(tmp_path / "later", seat.workspace, Limits()).changes
    changes.apply_under_lock(action, [change for change in found if change.before != change.after])
    file = action / "undo/journal.json"
    document = {key: value for key, value in json.loads(file.read_text()).items() if key in ("scratch", "changes")}
    file.write_text(json.dumps(document | {"format": 1}))
    commit = seat.directly("git rev-parse HEAD && git tag v1").strip()
    with pytest.raises(Conflict, match="refs/tags/v1"):
        changes.undo(action)
    seat.directly("git tag -d v1")
    changes.undo(action)
    assert (seat.directly(STATE), seat.directly(f"git cat-file -t {commit}")) == (before, "commit\n")
