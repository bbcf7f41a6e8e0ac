import os

import pytest

from agents.confine import changes
from agents.errors import Failed
from agents.policy import rules
from agents.policy.decisions import Preset, Request
from agents.policy.judge import decide


def test_a_move_keeps_bytes_mode_and_time_and_can_be_undone(files):
    file = files.put("run.sh", b"\0\xff")
    file.chmod(0o750)
    os.utime(file, (1000, 1000))
    result = files("move", path="run.sh", to="bin/go.sh")
    moved = files.root / "bin/go.sh"
    assert (result["from"], result["path"], file.exists()) == ("run.sh", "bin/go.sh", False)
    assert (moved.read_bytes(), moved.stat().st_mode & 0o777, moved.stat().st_mtime) == (b"\0\xff", 0o750, 1000)
    changes.undo(files.context.action_folder)
    assert (list(files.root.iterdir()), file.read_bytes()) == ([file], b"\0\xff")


@pytest.mark.parametrize(("path", "to"), [("a", "d/b"), ("a", "a"), ("a", "d"), ("a", "a/b"), ("d", "e"), ("x", "y")])
def test_a_move_needs_a_file_and_a_vacant_path(files, path, to):
    files.put("a", "a")
    files.put("d/b", "b")
    with pytest.raises(Failed):
        files("move", path=path, to=to)
    assert files.paths("search", pattern="a|b") == ["a", "d/b"]


@pytest.mark.parametrize(
    ("decision", "tool", "path"),
    [("deny", "read", "a"), ("deny", "delete", "a"), ("deny", "create", "b"), ("allow", "move", "*")],
)
def test_a_move_obeys_the_rules_on_reading_deleting_and_creating(files, decision, tool, path):
    policy = rules.parse(f'[[rule]]\ndecision = "{decision}"\ntool = "files.{tool}"\nmatch = ["{path}"]')
    request = Request("builder", Preset.ASK, "files.move", {}, files.resolve("move", path="a", to="b").touches)
    assert decide(policy, request).verdict == decision


def test_a_file_moved_to_where_it_will_run_is_shown_whole(files):
    files.put("notes.txt", "make deploy\n")
    assert "+make deploy" in files.resolve("move", path="notes.txt", to=".envrc").preview.files[1].diff
