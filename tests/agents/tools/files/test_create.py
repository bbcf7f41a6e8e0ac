from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from agents.confine import changes
from agents.errors import Failed


def test_a_file_is_created_with_its_folders_and_undone_with_them(files):
    result = files("create", path="docs/new/a.md", text="héllo\r\n")
    assert (files.root / "docs/new/a.md").read_bytes() == "héllo\r\n".encode()
    assert (result["path"], result["kind"], result["size"]) == ("docs/new/a.md", "created", 8)
    changes.undo(files.context.action_folder)
    assert list(files.root.iterdir()) == []


def test_resolving_writes_nothing(files):
    assert files.resolve("create", path="d/a.md", text="x\n").preview.files[0].diff == "@@ -0,0 +1,1 @@\n+x\n"
    assert list(files.root.iterdir()) == []


def test_create_never_overwrites(files):
    _, act = files.prepare("create", path="a.txt", text="the agent's")
    file = files.put("a.txt", "the operator's")
    with pytest.raises(Failed, match="exists already"):
        act()
    assert file.read_text() == "the operator's"


def test_a_file_in_the_way_of_a_folder_is_named(files):
    files.put("a", "")
    with pytest.raises(Failed, match="a is not a folder"):
        files("create", path="a/b/c.txt", text="")


def test_files_approved_together_share_their_new_folder(files):
    acts = [files.prepare("create", path=f"new/{number}", text="")[1] for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda act: act(), acts))
    assert len(list((files.root / "new").iterdir())) == 6


@pytest.mark.parametrize(
    ("path", "text"),
    [("a", "x" * 200_001), ("a", "\0"), ("a", "\ud800"), ("", ""), ("a/", ""), ("a\0", ""), ("é" * 128, "")],
    ids=range(7),
)
def test_what_cannot_be_a_text_file_is_a_bad_argument(files, path, text):
    with pytest.raises(ValidationError):
        files("create", path=path, text=text)
