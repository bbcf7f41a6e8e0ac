import os
import shutil
import weakref
from pathlib import Path

import pytest

from agents.confine import large_caches
from agents.confine.draft import base, blobs, copier, copy_pool, layer_parts, private_objects
from agents.confine.draft.copy_pool import Batches, CopyPool
from agents.confine.draft.snapshot import Sight
from agents.errors import Failed
from agents.maintenance import spare_memory
from tests.support.projects import sh, write

KEY = "q8Zr2LmN4xTy7Vb1Kd9s"
LISTING = """
find . \\( -name .git -o -name node_modules \\) -prune -o -type f -printf '%p %m %T@ ' -exec cksum {} \\; |
  sort | cat -v
"""


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that other processes do most of the work."""
    monkeypatch.setattr(copy_pool, "BATCH_FILES", 3)


def children():
    return {pid for task in Path("/proc/self/task").glob("*/children") for pid in task.read_text().split()}


def installed(store):
    return {str(path.relative_to(store.lowers[0])): path.read_text() for path in store.lowers[0].rglob("*.js")}


def after_listing(monkeypatch, prefix, change):
    """Run a line in the workspace, once, between the listing of a folder and the copying of its files."""
    add, waiting = Batches.add, [change]

    def changing(batches, root, listed, *rest):
        if listed == prefix and waiting:
            sh(root, waiting.pop())
        add(batches, root, listed, *rest)

    monkeypatch.setattr(Batches, "add", changing)


def test_each_draft_has_the_files_as_they_are_with_their_modes_and_times(project):
    write(project.workspace, {f"many/{n}": f"file {n}\n" for n in range(10)} | {"empty": "", "dist/a.js": "built"})
    project.sh("chmod 777 many/1; chmod 400 many/2; echo odd >$'many/\\xff'; truncate -s 9M large; ln -s many link")
    before, first_listing, first = children(), project.sh(LISTING), project.draft()
    project.sh("cp -p many/3 ../old; echo 'FILE 3' >many/3; touch -r ../old many/3; chmod +x many/4; rm many/5")

    second = project.draft()

    assert (first.sh(LISTING), second.sh(LISTING)) == (first_listing, project.sh(LISTING))
    assert first.changed() == second.changed() == []
    assert children() <= before
    assert len(set(os.listdir(second.store.blobs)) - set(os.listdir(first.store.blobs))) == 1
    first.store.remove()
    versions = dict(base.manifest_of(second.store).versions)
    assert versions["many/4"].mode == blobs.EXECUTABLE and "dist/a.js" not in versions
    assert versions.pop("large").size == 9 << 20 and versions.pop("link").content == "many"
    for path, version in versions.items():
        assert blobs.read(second.store.blobs, version) == (project.workspace / path).read_bytes()


def test_names_with_a_line_break_or_in_another_encoding_are_in_the_base_of_each_draft(project):
    names = [f"{folder}/{name}" for folder in ("a\nb", "\udcff") for name in ("1", "2", "3\n", "4\udcfe")]
    write(project.workspace, {name: ascii(name) for name in names})

    first, second = project.draft(), project.draft()

    assert set(os.listdir(second.store.blobs)) == set(os.listdir(first.store.blobs))
    versions = base.manifest_of(second.store).versions
    assert [blobs.read(second.store.blobs, versions[name]).decode() for name in names] == list(map(ascii, names))


def test_a_manifest_is_kept_in_memory_until_it_has_been_unused_for_a_while(project, monkeypatch):
    draft = project.draft()
    held = weakref.ref(base.manifest_of(draft.store))

    for seconds, is_kept in ((3600, True), (0, False)):
        monkeypatch.setattr(spare_memory, "CACHED_SECONDS", seconds)
        spare_memory.sweep()
        assert bool(held()) == is_kept
    assert not large_caches.clear_if_unused(0)
    draft.sh("echo new >new")
    assert len(draft.changed()) == 1


@pytest.mark.parametrize("folder", ["src", "node_modules/a"])
def test_a_folder_that_becomes_a_link_meanwhile_brings_in_nothing_from_outside(project, tmp_path, monkeypatch, folder):
    write(project.workspace, {f"{folder}/{n}": "inside" for n in range(6)})
    write(tmp_path, {f"outside/{n}": KEY for n in range(6)})
    after_listing(monkeypatch, f"{folder}/", f"rm -r {folder}; ln -s {tmp_path}/outside {folder}")

    project.draft()

    assert sh(tmp_path, f"grep -rl {KEY} drafts || :") == ""


def test_a_dependency_that_vanishes_meanwhile_has_the_folder_listed_again(project, monkeypatch):
    write(project.workspace, {f"node_modules/{n}.js": "" for n in range(4)})
    after_listing(monkeypatch, "node_modules/", "mv node_modules/0.js node_modules/new.js")
    assert sorted(installed(project.draft().store)) == [f"node_modules/{name}.js" for name in (1, 2, 3, "new")]


def test_a_file_that_cannot_be_written_fails_the_draft_and_leaves_none(project, monkeypatch):
    write(project.workspace, {f"src/{n}": "" for n in range(6)})
    after_listing(monkeypatch, "src/", "touch ../drafts/.draft0.making/upper/src/{0..5}")
    with pytest.raises(Failed, match="File exists"):
        project.draft()
    assert os.listdir(project.folder / "drafts") == [".layers"]


def test_a_copying_process_that_ends_early_is_an_error():
    with CopyPool() as pool, pytest.raises(OSError, match="ended early"):
        list(pool.submit(copier.link, None))


def test_dependencies_are_listed_again_only_if_a_folder_or_the_rules_change(project, monkeypatch):
    write(project.workspace, {"node_modules/a/lib/one.js": "1", "node_modules/b/two.js": "2"})
    monkeypatch.setattr(layer_parts, "SETTLED_NS", 0)
    listed, tops = layer_parts.listed, []
    monkeypatch.setattr(layer_parts, "listed", lambda parts, device: tops.append(parts[0].top) or listed(parts, device))

    first, second = project.draft().store, project.draft().store
    assert first.lowers == second.lowers and tops.count("node_modules") == 1

    hiding = project.draft(Sight(hidden=lambda path: path.startswith("node_modules/b"))).store
    assert installed(hiding) == {"node_modules/a/lib/one.js": "1"}
    shutil.rmtree(first.lowers[0])
    assert len(installed(project.draft().store)) == 2
    project.sh("echo 3 >new; mv new node_modules/a/lib/one.js")
    assert installed(project.draft().store)["node_modules/a/lib/one.js"] == "3\n"


def test_the_history_is_searched_for_a_stashs_objects_again_only_once_a_commit_is_discarded(project, monkeypatch):
    project.sh("echo private >notes; git stash -qu")
    blob = project.sh("git rev-parse 'stash^3:notes'")
    reached, whole = private_objects._reached, []
    monkeypatch.setattr(
        private_objects, "_reached", lambda git, tips, known: whole.append(not known) or reached(git, tips, known)
    )

    def is_in_draft():
        return bool(project.draft().store.git.sizes([blob]))

    assert not is_in_draft() and not is_in_draft()
    project.sh("echo private >notes; git add notes; git commit -qm a; git rm -q notes; git commit -qm b")
    assert is_in_draft() and sum(whole) == 1
    project.sh("git reset -q --hard HEAD~2")
    assert not is_in_draft()
