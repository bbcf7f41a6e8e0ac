import json

import pytest

from tests.support.drafts import draft_of, result, shell
from tests.support.projects import FILES, sh

KEY = "q8Zr2LmN4xTy7Vb1Kd9s"
DENY = '[[rule]]\nname = "keep"\ntool = "files.*"\nmatch = ["locked/**"]\ndecision = "deny"\n'


@pytest.fixture
def seat(console):
    seat = console.seat(files=FILES | {".env": f"PORT=1\nAPI_KEY={KEY}\n"}, preset="draft")
    sh(seat.workspace, "git init -qb main; git add -A; git commit -qm first")
    return seat


def review(seat, run_name=""):
    return seat.console.call("GET", f"/drafts/{draft_of(seat, run_name)['id']}")


def land(seat, shown=None, **body):
    shown = shown or review(seat)
    return seat.console.api.post(f"/drafts/{shown['id']}/land", json={"digest": shown["digest"], **body})


def test_a_reviewed_draft_lands_with_no_card_and_undo_opens_it_again(console, seat):
    shell(seat, "sed -i '1s/.*/agent/' a.txt; git commit -qam one; echo x >uv.lock; mkdir dist; touch dist/a x.log")
    shown = review(seat)
    assert [(file["path"], file["kind"]) for file in shown["files"]] == [("a.txt", "changed"), ("uv.lock", "created")]
    assert "-line 1\n+agent\n" in shown["files"][0]["diff"]
    assert (shown["conflicts"], shown["ignored"], shown["install_due"]) == ([], ["x.log"], ["uv.lock"])
    assert shown["folders"] == [{"path": "dist", "kind": "build", "files": 1}]
    (file,) = console.items(f"/drafts/{shown['id']}/commits/{shown['commits'][0]['id']}", digest=shown["digest"])
    assert file["diff"] == shown["files"][0]["diff"]

    action = land(seat, shown).json()

    assert (action["status"], action["undo"], draft_of(seat)["status"]) == ("succeeded", "possible", "landed")
    assert [event["event"] for event in console.events(action)] == [
        "action.requested",
        "approval.given",
        "action.succeeded",
    ]
    assert sh(seat.workspace, "git fsck --no-dangling; git log --format=%s; git status -s") == "one\nfirst\n?? uv.lock"
    assert land(seat, shown).status_code == land(seat, digest="0" * 64).status_code == 409

    console.call("POST", f"/actions/{action['id']}/undo")
    assert draft_of(seat)["status"] == "open"
    assert sh(seat.workspace, "git log --format=%s; git status -s") == "first"

    shell(seat, "echo later >later")
    later = review(seat)
    changes = console.items(f"/drafts/{shown['id']}/changes", digest=later["digest"], since=shown["digest"])
    assert [file["path"] for file in changes] == ["later"]
    assert land(seat, shown).json()["status"] == "succeeded"
    assert not (seat.workspace / "later").exists()
    assert (draft_of(seat)["status"], [file["path"] for file in review(seat)["files"]]) == ("open", ["later"])


def test_every_path_in_every_commit_is_judged(console, seat):
    console.set_policy(DENY)
    shell(seat, "mkdir locked; touch locked/x; git add -A; git commit -qm in; git rm -qr locked; git commit -qm out")
    shell(seat, "echo fine >fine; mkdir .vscode; echo {} >.vscode/tasks.json")
    shown = review(seat)
    assert (shown["transient"], [each["path"] for each in shown["blocked"]]) == (["locked/x"], ["locked/x"])

    for way in ({}, {"branch": "work"}):
        action = land(seat, accept=[".vscode/tasks.json"], **way).json()
        assert (action["status"], action["decision"]["rule"]) == ("denied", "keep")
    assert land(seat, paths=["fine", ".vscode"]).json()["code"] == "not_accepted"
    assert land(seat, paths=["absent"]).status_code in (400, 422)
    assert sh(seat.workspace, "git log --all --format=%s; git status -s") == "first"

    assert land(seat, paths=["fine", ".vscode"], accept=[".vscode/tasks.json"]).json()["status"] == "succeeded"
    assert sh(seat.workspace, "git status -s") == "?? .vscode/\n?? fine"
    assert seat.api.post(f"/drafts/{shown['id']}/land", json={"digest": shown["digest"]}).status_code == 403


@pytest.mark.parametrize(
    "command",
    [
        "cp .env settings.txt",
        "echo 'key = [redacted:API_KEY]' >>a.txt",
        "cp .env copy; git add copy; git commit -qm in; git rm -q copy; git commit -qm out",
        "git add -f .env; git commit -qm env",
    ],
)
def test_a_placeholder_a_mask_or_an_env_file_stops_a_landing(seat, command):
    shell(seat, command)

    assert land(seat).json()["status"] == "denied"
    assert sh(seat.workspace, "git log --format=%s; git status -s; grep KEY .env") == f"first\nAPI_KEY={KEY}"


def test_a_conflict_is_named_beforehand_handed_to_the_running_agent_and_then_lands(console, seat):
    other = {"Seatwarden-Run": "other"}
    shell(seat, "sed -i '3s/.*/first agent/' a.txt; git commit -qam one")
    shell(seat, "sed -i '3s/.*/second agent/' a.txt; git commit -qam two", other)
    process = result(seat, "shell.start", other, command="sleep 600")["process"]
    second = review(seat, "other")
    assert review(seat)["overlaps"] == [{"draft": second["id"], "seat": seat.name, "title": "", "paths": ["a.txt"]}]

    land(seat)
    assert review(seat, "other")["conflicts"] == ["a.txt"]
    assert land(seat, second).status_code == 409

    assert "markers are now in a.txt" in console.cli("draft", "update", second["id"]).stdout
    told = result(seat, "shell.run", other, command="sed -i '/^[<=>]/d' a.txt; git commit -qam both; git fsck")
    assert told["exit_code"] == 0 and "Resolve the conflict markers in a.txt" in json.dumps(told)
    assert result(seat, "shell.output", other, process=process)["running"]
    console.cli("draft", "land", second["id"])
    assert sh(seat.workspace, "git fsck --no-dangling; git status -s; grep agent a.txt") == "first agent\nsecond agent"


def test_the_commands_show_a_draft_bring_a_file_in_and_save_the_work_once_the_workspace_is_gone(
    console, seat, tmp_path
):
    shell(seat, r"printf 'more\033[2J\n' >>a.txt")
    id, picture = draft_of(seat)["id"], bytes(range(256)) * 12_000
    (tmp_path / "mock.png").write_bytes(picture)

    console.cli("draft", "put", id, tmp_path / "mock.png", "--to", "docs/")
    assert shell(seat, "wc -c <docs/mock.png").strip() == str(len(picture))
    moved = seat.workspace.rename(tmp_path / "moved")
    printed = console.cli("draft", "diff", id).stdout
    assert "changed a.txt +1 -0" in printed and "moved or deleted" in printed and "\x1b" not in printed
    assert "moved or deleted" in land(seat).json()["detail"]

    console.cli("draft", "export", id, "--patch", tmp_path / "work.patch")
    sh(moved, "git apply ../work.patch")
    assert (moved / "docs/mock.png").read_bytes() == picture
    console.call("POST", f"/drafts/{id}/export", {"folder": str(tmp_path / "view")})
    assert (tmp_path / "view/a.txt").read_text() == (moved / "a.txt").read_text()


def test_a_file_named_like_credentials_lands_only_while_it_holds_no_secret(seat):
    shell(seat, f"echo save-exact=true >.npmrc; echo 'password: {KEY[::-1]}' >secrets.yml")

    assert [each["path"] for each in review(seat)["left"]] == ["secrets.yml"]
    assert land(seat).json()["result"]["changes"] == [{"path": ".npmrc", "kind": "created"}]
    shell(seat, "git add secrets.yml; git commit -qm secrets")
    assert land(seat).json()["status"] == "denied"


def test_one_changed_line_of_a_large_lock_file_shows_and_large_files_crowd_out_no_small_one(seat):
    sh(seat.workspace, "seq 400000 >yarn.lock; git add yarn.lock; git commit -qm Lock")
    shell(seat, "sed -i 's/^200000$/other/' yarn.lock; git commit -qam Other; echo small >z.txt")
    shell(seat, "truncate -s 6M big1 big2")
    shown = review(seat)
    files = {file["path"]: file for file in shown["files"]}
    assert "-200000\n+other\n" in files["yarn.lock"]["diff"] and files["z.txt"]["diff"].endswith("+small\n")
    assert "too large to show" in files["big2"]["note"]
    (file,) = seat.console.items(f"/drafts/{shown['id']}/commits/{shown['commits'][0]['id']}", digest=shown["digest"])
    assert file["diff"] == files["yarn.lock"]["diff"]
