"""The operator works in a repository while an agent's card waits, or before they undo its action."""

import pytest

from tests.support import shells

COMMIT = "echo agent >> a && git commit -qam agent"
SETUP = "echo 1 > a && echo 1 > b"
STATUS = "touch -d @1000000000 b && git status --short"
HOUSEKEEPING = f"{STATUS} && git gc -q --prune=now && git commit-graph write --reachable"


class Repository:
    def __init__(self, console, folder):
        self.console, self.terminal = console, shells.Seat.under(folder)
        self.terminal.commit(SETUP)
        self.operator("git branch f && git init -q --bare ../remote.git && git remote add origin ../remote.git")
        self.seat = console.seat(workspace=self.terminal.workspace)

    def operator(self, command):
        return self.terminal.directly(command).strip()

    def ask(self, command):
        action = self.seat.act("shell.run", command=command)
        assert (action["status"], action["result"]["exit_code"]) == ("pending", 0), action
        return action

    def approve(self, action):
        self.console.answer(action)
        return self.seat.wait(action)

    def agent(self, command):
        action = self.approve(self.ask(command))
        assert action["status"] == "succeeded", action["error"]
        return action

    def undo(self, action):
        return self.console.api.post(f"/actions/{action['id']}/undo")

    def state(self):
        """What the repository means, once git has found nothing wrong with it."""
        return self.operator(
            "git fsck --no-dangling 2>&1 && git for-each-ref && git rev-parse HEAD --symbolic-full-name HEAD"
            " && git ls-files --stage && git stash list && git diff && find .git -name '*.lock'"
        )

    def objects(self):
        return set(self.operator("git cat-file --batch-all-objects --batch-check").splitlines())


@pytest.fixture
def repository(console, tmp_path):
    return Repository(console, tmp_path)


@pytest.mark.parametrize(
    ("command", "later", "reason"),
    [
        (COMMIT, "git tag -a v1 -m v1 && git gc -q", "refs/tags/v1"),
        (COMMIT, "git push -q origin main", "refs/remotes/origin/main"),
        (COMMIT, "git worktree add -q --detach ../other", "worktrees/other/HEAD"),
        (COMMIT, "git checkout -qb next", "has changed"),
        ("git branch g", "git checkout -q g", "refs/heads/g is checked out"),
        ("echo 2 > a; git add a", "git commit -qm mine", "refs/heads/main has changed"),
        (
            "git fetch -q . $(git commit-tree -p HEAD -m new HEAD^{tree}):refs/remotes/origin/new",
            "git merge -q origin/new",
            "refs/heads/main",
        ),
        (
            "git init -q inner && git -C inner commit -q --allow-empty -m one",
            "git -C inner tag mine",
            "refs/tags/mine was added later",
        ),
    ],
)
def test_undo_never_moves_a_ref_from_under_later_work(repository, command, later, reason):
    action = repository.agent(command)
    repository.operator(later)
    expected = repository.state()

    refusal = repository.undo(action)

    assert (refusal.status_code, repository.state()) == (409, expected)
    assert reason in refusal.json()["detail"]


@pytest.mark.parametrize("command", [COMMIT, "git branch -D f && git tag v1 && git checkout -qb f/new"])
def test_status_and_gc_break_neither_a_waiting_card_nor_its_undo_and_no_object_goes(repository, command):
    before, card = repository.state(), repository.ask(command)
    repository.operator(HOUSEKEEPING)

    action = repository.approve(card)

    assert action["status"] == "succeeded", action["error"]
    assert repository.state() != before
    repository.operator(HOUSEKEEPING)
    objects = repository.objects()
    assert repository.undo(action).status_code == 200
    assert (repository.state(), repository.objects()) == (before, objects)


def test_work_that_does_not_build_on_an_action_does_not_stop_its_undo(repository):
    action = repository.agent("git branch g")
    repository.operator("git commit -q --allow-empty -m mine && git tag v1")

    assert repository.undo(action).status_code == 200
    assert repository.operator("git branch --format='%(refname:short)' && git tag").split() == ["f", "main", "v1"]


@pytest.mark.parametrize(
    ("setup", "command", "meanwhile"),
    [
        ("true", "git branch -D f", "git checkout -q f"),
        ("true", "git branch -D f", "git worktree add -q ../other f"),
        ("true", "git tag v1", "git tag -a v1 -m mine && git gc -q"),
        ("true", "git branch g", "git branch g/mine && git pack-refs --all"),
        ("echo 2 | git hash-object -w --stdin", "echo 2 > a && git commit -qam agent", "git prune"),
        ("true", COMMIT, "git checkout -q f"),
        ("git gc -q", COMMIT, "git commit -q --allow-empty -m mine && git gc -q"),
        ("true", "git checkout -q f", "git branch -D f"),
    ],
)
def test_a_card_is_not_applied_over_what_the_operator_did_meanwhile(repository, setup, command, meanwhile):
    repository.operator(setup)
    card = repository.ask(command)
    repository.operator(meanwhile)
    expected = repository.state()

    assert (repository.approve(card)["status"], repository.state()) == ("failed", expected)


def test_nothing_is_applied_while_git_holds_its_lock(repository):
    card = repository.ask(COMMIT)
    repository.operator("touch .git/index.lock")
    expected = repository.state()

    action = repository.approve(card)

    assert ".git/index.lock shows that git is running" in action["error"]["message"]
    assert repository.state() == expected


def test_undo_does_not_restore_a_ref_whose_commits_have_been_pruned(repository):
    repository.operator("git branch -f f $(git commit-tree -m side HEAD^{tree})")
    action = repository.agent("git branch -D f")
    repository.operator("git gc -q --prune=now")
    expected = repository.state()

    assert "no longer has all the objects" in repository.undo(action).json()["detail"]
    assert repository.state() == expected


def test_a_commands_gc_removes_no_object_and_says_so(repository):
    repository.operator("echo dangling | git hash-object -w --stdin")
    objects = repository.objects()

    action = repository.seat.act("shell.run", command="git gc -q --prune=now")

    assert (action["status"], repository.objects()) == ("succeeded", objects)
    assert "pruning and repacking were left out" in " ".join(action["result"]["notes"])


def test_a_run_is_undone_whole_or_not_at_all(repository):
    before = repository.state()
    repository.agent("echo new > c")
    repository.agent("git init -q inner")
    repository.agent("git -C inner commit -q --allow-empty -m one")
    last = repository.agent(COMMIT)
    repository.operator(f"{HOUSEKEEPING} && echo mine > c")
    expected, path = repository.state(), f"/runs/{last['run']}/undo"

    refusal = repository.console.api.post(path)

    assert 'not undone, because of "run echo new > c": c has changed' in refusal.json()["detail"]
    assert repository.state() == expected
    repository.operator("echo new > c")
    assert len(repository.console.call("POST", path)["items"]) == 4
    assert (repository.state(), repository.operator("ls").split()) == (before, ["a", "b"])


def test_what_git_makes_in_passing_breaks_no_card_and_earns_no_note(repository):
    repository.operator("git config rerere.enabled true && git config fetch.writeCommitGraph true")
    waiting = repository.ask(f"{COMMIT} && git fetch -q . main:g && git worktree add -q inner")
    repository.operator("git gc -q && git worktree add -q ../other f && git -C ../other commit -qm mine --allow-empty")

    done = repository.approve(waiting)
    assert (done["status"], done["result"].get("notes") or []) == ("succeeded", []), done["error"]
    assert repository.undo(done).is_success
    assert repository.operator("git fsck --no-dangling 2>&1; git -C ../other log -1 --format=%s") == "mine"
