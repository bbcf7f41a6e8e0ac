import pytest

from agents.confine import changes
from agents.errors import Failed


def test_a_deleted_file_is_shown_and_can_be_restored(files):
    file = files.put("a.txt", "gone\n")
    file.chmod(0o600)
    resolution, act = files.prepare("delete", path="a.txt")
    assert act().result["kind"] == "deleted"
    assert (resolution.preview.files[0].diff, file.exists()) == ("@@ -1,1 +0,0 @@\n-gone\n", False)
    changes.undo(files.context.action_folder)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("gone\n", 0o600)


@pytest.mark.parametrize("path", ["e\u0301.md", "\u00e9.md", "gone/../e\u0301.md", "./\u00e9.md/."])
def test_deleting_a_link_keeps_its_target_however_it_is_spelled(files, path):
    target = files.put("AGENTS.md", "kept")
    (files.root / "e\u0301.md").symlink_to("AGENTS.md")
    assert files("delete", path=path)["path"] == "e\u0301.md"
    assert list(files.root.iterdir()) == [target]


@pytest.mark.parametrize("path", [".", "d", "missing"])
def test_only_an_existing_file_is_deleted(files, path):
    file = files.put("d/a", "")
    with pytest.raises(Failed):
        files("delete", path=path)
    assert file.exists()
