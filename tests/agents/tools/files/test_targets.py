import os

import pytest

from agents.errors import Failed, Refused
from agents.policy import rules

CALLS = {
    "read": lambda path: ("read", {"path": path}),
    "list": lambda path: ("list", {"path": path}),
    "search": lambda path: ("search", {"path": path, "pattern": "kept"}),
    "create": lambda path: ("create", {"path": path, "text": "x"}),
    "edit": lambda path: ("edit", {"path": path, "old": "kept", "new": "x"}),
    "delete": lambda path: ("delete", {"path": path}),
    "move from": lambda path: ("move", {"path": path, "to": "moved.txt"}),
    "move to": lambda path: ("move", {"path": "plain.txt", "to": path}),
}
WRITES = ["create", "edit", "delete", "move from", "move to"]


def denying_reads(glob):
    return rules.parse(f'[[rule]]\ndecision = "deny"\ntool = "files.read"\nmatch = ["{glob}"]').hides("builder")


def call(files, use, path):
    files.put("plain.txt", "plain")
    name, args = CALLS[use](path)
    return files(name, **args)


@pytest.mark.parametrize("use", CALLS)
def test_no_tool_leaves_the_workspace(files, use):
    outside = files.put("../workspace-other/a.txt", "kept").resolve()
    (files.root / "file").symlink_to(outside)
    (files.root / "folder").symlink_to(outside.parent)
    for path in ("../workspace-other/a.txt", str(outside), "file", "folder/a.txt", "folder/new", "no/../../x"):
        with pytest.raises(Refused, match="outside the workspace"):
            call(files, use, path)
    assert (outside.read_text(), os.listdir(outside.parent)) == ("kept", ["a.txt"])


@pytest.mark.parametrize("use", CALLS)
def test_a_folder_swapped_for_a_link_after_judging_leads_nowhere(files, use):
    outside = files.put("../outside/a.txt", "kept")
    files.put("plain.txt", "plain")
    files.put("d/a.txt", "kept")
    name, args = CALLS[use]("d/new.txt" if use in ("create", "move to") else "d/a.txt")
    _, act = files.prepare(name, **args)
    (files.root / "d").rename(files.root / "e")
    (files.root / "d").symlink_to(outside.parent)
    with pytest.raises(Failed):
        act()
    assert (outside.read_text(), os.listdir(outside.parent)) == ("kept", ["a.txt"])


@pytest.mark.parametrize("use", CALLS)
def test_no_tool_uses_a_credential_file_whether_or_not_it_exists(files, use):
    file = files.put("api/.ENV", "kept")
    for path in ("api/.ENV", "api/../api/.ENV", "absent/.env.local", ".ssh/config"):
        with pytest.raises(Refused, match="credentials"):
            call(files, use, path)
    assert file.read_text() == "kept"


@pytest.mark.parametrize("use", ["read", "search", "edit"])
def test_a_link_from_or_to_a_credential_name_is_refused(files, use):
    files.put(".env", "kept")
    files.put("settings.txt", "kept")
    (files.root / "notes.txt").symlink_to(".env")
    (files.root / ".env.local").symlink_to("settings.txt")
    for path in ("notes.txt", ".env.local"):
        with pytest.raises(Refused, match="credentials"):
            call(files, use, path)


def test_a_refused_file_is_not_shown_on_the_card_or_hashed(files):
    files.put(".env", "kept")
    resolution = files.resolve("delete", path=".env")
    assert (resolution.preview.files, resolution.state, resolution.record) == ((), "", {"path": ".env"})


def test_listing_and_search_leave_out_credentials_skipped_folders_and_links(files):
    for path in (
        ".env",
        "id_rsa",
        ".aws/config",
        ".kube",
        ".git/HEAD",
        "node_modules/a.js",
        "Dist/a.js",
        ".env.example",
    ):
        files.put(path, "kept")
    (files.root / "link").symlink_to(files.put("../outside/a.txt", "kept").parent)
    assert files.paths("list") == [".env.example", "link"]
    assert files.paths("search", pattern="kept") == [".env.example"]


@pytest.mark.parametrize("use", ["list", "search"])
def test_a_package_that_is_named_like_a_credential_file_can_be_browsed(files, use):
    files.put("credentials/a.py", "kept")
    assert [item["path"] for item in call(files, use, "credentials")["items"]] == ["credentials/a.py"]


@pytest.mark.parametrize("use", WRITES)
def test_a_skipped_folder_can_only_be_read(files, use):
    for path in (".git/hooks/pre-commit", "web/node_modules/a.js", "build/a.txt"):
        files.put(path, "kept")
        with pytest.raises(Refused):
            call(files, use, path)
        assert files("read", path=path)["text"] == "kept"


@pytest.mark.parametrize("use", WRITES)
def test_a_change_to_what_runs_by_itself_always_asks(files, use):
    name, args = CALLS[use](".claude/settings.json")
    assert any(touch.always_ask and not touch.scope for touch in files.resolve(name, **args).touches)


@pytest.mark.parametrize("use", ["list", "search", *WRITES])
def test_a_hidden_path_gives_the_same_answer_whatever_it_holds(files, use):
    files.overrides["hidden"] = denying_reads("private/**")
    files.put("private/match", "kept")
    files.put("private/other", "different")
    for path in ("private/match", "private/other", "private/absent"):
        with pytest.raises(Refused, match="A rule denies reading"):
            call(files, use, path)


def test_a_hidden_path_is_left_out_of_listing_and_search(files):
    files.overrides["hidden"] = denying_reads("d/id\u00e9es.txt")
    files.put("d/ide\u0301es.txt", "kept")
    assert (files.paths("list"), files.paths("search", pattern="kept")) == (["d"], [])


@pytest.mark.parametrize("use", CALLS)
def test_a_fifo_is_never_opened(files, use):
    os.mkfifo(files.root / "pipe")
    with pytest.raises(Failed):
        call(files, use, "pipe")
    assert files.paths("search", pattern=".") == ["plain.txt"]


@pytest.mark.parametrize("use", ["read", "list", "create", "edit"])
def test_a_loop_of_links_fails(files, use):
    (files.root / "loop").symlink_to("loop")
    with pytest.raises(Failed):
        call(files, use, "loop")
