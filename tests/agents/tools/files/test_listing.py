import os

import pytest
from pydantic import ValidationError

from agents.errors import Failed


def test_the_tree_is_listed_shallowest_first_with_types(files):
    files.put("src/app.py", "")
    files.put("zz.md", "")
    (files.root / "link").symlink_to("src")
    assert files("list") == {
        "items": [
            {"path": "link", "type": "link"},
            {"path": "src", "type": "folder"},
            {"path": "zz.md", "type": "file"},
            {"path": "src/app.py", "type": "file"},
        ],
        "truncated": False,
        "next": None,
    }


def test_a_long_listing_comes_in_pages_of_240(files):
    names = [files.put(f"{number:03}.txt", "").name for number in range(300)]
    first = files("list")
    second = files("list", offset=first["next"])
    assert (len(first["items"]), first["truncated"], second["truncated"]) == (240, True, False)
    assert [item["path"] for item in first["items"] + second["items"]] == names


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"glob": "*.py"}, ["a.py", "src/b.py", "src/ui/c.py"]),
        ({"glob": "./*"}, ["a.py", "src"]),
        ({"glob": "src/*.py"}, ["src/b.py"]),
        ({"glob": "src/**/*.{py,ts}"}, ["src/b.py", "src/ui/c.py", "src/ui/d.ts"]),
        ({"glob": "[!ab].??"}, ["src/ui/c.py", "src/ui/d.ts"]),
        ({"path": "src", "glob": "ui/*.ts"}, ["src/ui/d.ts"]),
        ({"path": "a.py"}, ["a.py"]),
        ({"glob": "src/ui/"}, ["src/ui/c.py", "src/ui/d.ts"]),
        ({"glob": "{a.py,{c,d}.ts}"}, ["a.py", "src/ui/d.ts"]),
    ],
)
def test_a_path_and_a_glob_narrow_the_listing(files, args, expected):
    for path in ("a.py", "src/b.py", "src/ui/c.py", "src/ui/d.ts"):
        files.put(path, "")
    assert files.paths("list", **args) == expected


@pytest.mark.parametrize("glob", ["[id].tsx", r"\[id\].tsx", "app/(shop)/[id].*"])
def test_a_glob_finds_a_name_with_brackets(files, glob):
    files.put("app/(shop)/[id].tsx", "")
    assert files.paths("list", glob=glob) == ["app/(shop)/[id].tsx"]


def test_a_glob_of_many_stars_does_not_backtrack(files):
    files.put("a" * 200, "")
    assert files.paths("list", glob="*a" * 50 + "b") == []


def test_a_broken_glob_is_a_bad_argument(files):
    with pytest.raises(ValidationError, match="glob"):
        files("list", glob="[z-a]")


def test_a_name_that_is_not_utf8_is_spelled_out(files):
    files.put(os.fsdecode(b"caf\xe9.txt"), "word")
    assert files.paths("list", glob="caf*") == files.paths("search", pattern="word") == ["caf\\xe9.txt"]


def test_a_missing_folder_fails(files):
    with pytest.raises(Failed, match="does not exist"):
        files("list", path="nowhere")
