"""Drafts of repositories with Git LFS, sparse checkouts, partial and shallow clones, or settings of their own."""

import pytest

from agents.confine.draft import base, bundles, findings, judging, landing, transfers
from agents.confine.draft.branching import Authorship
from agents.confine.draft.landing import Way
from agents.confine.draft.lfs import Pointer
from agents.confine.draft.snapshot import Sight
from agents.errors import Conflict, Failed
from vault.placeholders import placeholder


@pytest.fixture
def with_lfs(project):
    project.sh(
        "git lfs install --local --skip-repo; git lfs track '*.bin'; echo 0 >a.bin; git add -A; git commit -qm lfs"
    )
    return project


def cloned(project, options):
    """The workspace becomes a clone, and what is returned commits in the original."""
    original = project.workspace
    project.sh(f"git config uploadpack.allowFilter true; git clone -q {options} file://{original} ../clone")
    project.workspace = project.folder / "clone"
    return lambda line: project.sh(f"cd {original}; {line}; git add -A; git commit -qm upstream")


def bundled(draft, *, whole_history=True):
    """The subjects of the commits that the workspace gets from the draft's bundle."""
    stem = draft.project.folder / "saved"
    assert transfers.save(draft.store, draft.freeze().revision, Authorship(), stem, whole_history=whole_history) == []
    return draft.project.sh(f"git fetch -q {stem}.bundle draft; git log --format=%s HEAD..FETCH_HEAD")


@pytest.mark.parametrize("branch", ["", "work"])
def test_every_lfs_object_of_the_commits_lands(with_lfs, branch):
    draft = with_lfs.draft()
    draft.sh("for n in 1 2; do echo $n >a.bin; git commit -qam $n; done; echo 3 >a.bin")
    frozen = draft.freeze()

    draft.land(branch=branch)

    versions = "work~2 work~ work" if branch else "HEAD~ HEAD"
    found = with_lfs.sh(f"for each in {versions}; do git show $each:a.bin | git lfs smudge; done; cat a.bin")
    assert found.split() == (["1", "2", "3", "0"] if branch else ["1", "2", "3"])
    if branch:
        assert findings.committed(draft.store, base.load(draft.store), frozen.revision, frozen.commits).unfinished == []


def test_an_lfs_object_is_searched_for_placeholders_and_must_match_its_name(with_lfs):
    draft, before = with_lfs.draft(), with_lfs.state()
    draft.sh(f"for text in {placeholder('KEY')} plain; do echo $text >a.bin; git commit -qam work; done")
    with landing.planned(draft.store, draft.freeze().revision, draft.target, Way()) as plan:
        assert judging.touches(draft.store, plan.revision, plan.edits, Sight())[0].never

    draft.sh("for file in .git/lfs/objects/*/*/*; do rm $file; echo other >$file; done")

    with pytest.raises(Failed, match="lfs/objects"):
        draft.land()
    assert with_lfs.state() == before


def test_lfs_objects_that_cannot_be_saved_are_named_and_a_lone_bundle_is_refused(with_lfs):
    draft = with_lfs.draft()
    huge = Pointer("0" * 64, 1 << 40)
    draft.sh("echo 1 >a.bin; git commit -qam one; for file in .git/lfs/objects/*/*/*; do rm $file; echo 2 >$file; done")
    draft.sh(f"mkdir -p $(dirname .git/{huge.path}); truncate -s {huge.size} .git/{huge.path}")
    draft.sh(f"printf '{huge.text.decode()}' >huge; echo 3 >a.bin; git add -A; git commit -qm two")
    revision = draft.freeze().revision

    left_out = transfers.save(draft.store, revision, Authorship(), with_lfs.folder / "saved", whole_history=False)

    assert sorted(each.partition("(")[2] for each in left_out) == [
        "it is damaged)",
        "there are over 1,024 MiB of them)",
    ]
    assert with_lfs.sh("cat ../saved.lfs/objects/*/*/*") == "3"
    with pytest.raises(Conflict, match="Git LFS objects"), bundles.single(draft.store, revision, Authorship()):
        pass


def test_a_sparse_checkout_that_the_agent_narrows_or_widens_is_no_change(project):
    project.sh("mkdir docs; echo d >docs/d; git add -A; git commit -qm docs; git sparse-checkout set src")
    draft = project.draft()

    draft.sh("git status -s; git sparse-checkout set docs; test ! -e src; echo new >docs/new")

    assert draft.changed() == ["docs/new"]


@pytest.mark.parametrize("options", ["", "--filter=blob:none", "--filter=tree:0"])
def test_files_outside_a_sparse_checkout_stay_in_the_commits_after_an_update(project, options):
    upstream = cloned(project, f"{options} --no-checkout")
    project.sh("git sparse-checkout set --no-cone /a.txt; git checkout -q")
    draft = project.draft()
    draft.sh("echo x >>a.txt; git commit -qam work")
    upstream("echo 1 >>src/c.txt")
    upstream("echo 2 >>b.txt; echo 2 >new")
    project.sh("git pull -q")

    draft.update()
    assert draft.sh("git status -s") == ""
    assert bundled(draft) == "work"
    draft.land()

    assert project.sh("git fsck --no-dangling; git status -s; git diff --name-only origin/main") == "a.txt"


def test_commits_that_land_outside_a_sparse_checkout_leave_no_deletion_behind(project):
    project.sh("git switch -qc other; echo 1 | tee -a src/c.txt src/new; git add -A; git commit -qm other")
    project.sh("git switch -q main; git sparse-checkout set; git update-index --assume-unchanged a.txt")
    draft = project.draft()
    draft.sh("git merge -q other; git update-index --no-assume-unchanged a.txt; echo x >>a.txt; git commit -qam work")

    draft.land()

    assert project.sh("git status -s; git ls-files -v a.txt src") == "h a.txt\nS src/c.txt\nS src/new"


def test_an_update_does_not_have_the_next_commit_delete_a_withheld_file(project):
    hidden = Sight(hidden=lambda path: path == "b.txt")
    draft = project.draft(hidden)
    project.sh("echo more >>b.txt; git commit -qam mine")

    draft.update()

    assert draft.sh("git status -s; git log -1 --format=%s") == "mine"


def test_an_update_follows_a_shallow_clone_whose_history_begins_anew(project):
    upstream = cloned(project, "--depth 1")
    draft = project.draft()
    draft.sh("echo x >>a.txt; git commit -qam work")
    upstream("echo 1 >>b.txt")
    upstream("echo 2 >>b.txt")
    project.sh("git fetch -q --depth 1; git reset -q --hard origin/main")

    draft.update()

    assert draft.sh("git log --format=%s") == "work\nupstream"
    assert draft.store.git.is_ancestor(*draft.freeze().revision.heads[""])
    assert bundled(draft) == "work"


def test_the_settings_of_the_repository_and_of_conditional_includes_hold(project, tmp_path, monkeypatch):
    (tmp_path / "global").write_text(f'[includeIf "gitdir:{project.workspace}/"]\npath = work\n')
    (tmp_path / "work").write_text(f"[user]\nemail = me@work.example\n[core]\nattributesFile = {tmp_path}/attributes\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    project.sh(
        "echo '*.key.txt filter=crypt' >../attributes; echo '*.tmp' >../skip; git config core.excludesFile ../skip"
    )
    project.sh("echo '*.private filter=crypt' >src/.gitattributes")
    draft = project.draft()

    for name in ("a.key.txt", "src/a.private"):
        draft.sh(f"echo plain >{name}")
        with pytest.raises(Conflict, match="goes through a git filter"):
            draft.land(branch="work")
        draft.sh(f"rm {name}")
    draft.sh("echo x | tee new new.tmp")
    draft.land(branch="work")

    assert project.sh("git show --name-only --format=%ae work").split() == ["me@work.example", "new"]


def test_a_file_that_a_filter_stores_goes_on_a_branch_only_as_the_agent_committed_it(project):
    project.sh("git config filter.rot.clean 'tr a-y b-z'; echo '*.private filter=rot' >.git/info/attributes")
    draft = project.draft()
    draft.sh("echo abc >a.private; git add -A; git commit -qm work")
    draft.land(branch="committed")
    assert project.sh("git show committed:a.private") == "bcd"

    for later in ("echo more >>a.private", "git add -A"):
        draft.sh(later)
        with pytest.raises(Conflict, match="goes through a git filter"):
            draft.land(branch="edited")
    assert bundled(draft, whole_history=False) == "work"


@pytest.mark.parametrize("line", [1, 30])
def test_what_the_operator_had_staged_gives_way_to_a_commit_of_their_later_version(project, line):
    project.sh("sed -i 1s/^/staged/ a.txt; git add a.txt; sed -i 1s/^/later/ a.txt")
    draft = project.draft()
    draft.sh(f"sed -i {line}s/^/agent/ a.txt; git commit -qam work")

    draft.land()

    assert project.sh("git status -s; cat a.txt") == draft.sh("cat a.txt")


def test_a_conflict_with_what_was_staged_since_says_so(project):
    draft = project.draft()
    draft.sh("sed -i 1s/^/agent/ a.txt; git commit -qam work")
    project.sh("sed -i 1s/^/staged/ a.txt; git add a.txt; git show HEAD:a.txt >a.txt")

    with pytest.raises(Conflict, match="what you have staged"):
        draft.land()


def test_what_the_agent_had_staged_does_not_take_back_what_an_update_brings(project):
    draft = project.draft()
    draft.sh("sed -i 1s/^/agent/ a.txt; git add a.txt")
    project.sh("sed -i 30s/^/mine/ a.txt; git commit -qam mine")

    draft.update()

    assert draft.sh("git show :a.txt | tail -1; grep -v ^line a.txt") == "mineline 30\nagentline 1\nmineline 30"


def test_the_operators_uncommitted_work_that_the_agent_stashes_is_named(project):
    project.sh("seq 3 | tee -a a.txt b.txt src/c.txt notes")
    draft = project.draft()
    draft.sh("git stash -qu -- a.txt b.txt notes; echo x | tee -a b.txt src/c.txt; rm .gitignore")

    found = findings.uncommitted(draft.store, base.load(draft.store), draft.freeze().revision, {})
    assert (found.reverted, found.built_on) == (["a.txt", "b.txt", "notes"], ["src/c.txt"])
