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


def test_an_env_file_that_is_not_ignored_keeps_commits_from_landing_only_if_it_is_forced_in(seat):
    sh(seat.workspace, "git rm -q .gitignore; git commit -qm unignore")
    shell(seat, "echo one >one; git add -A; git commit -qm one")
    assert land(seat).json()["status"] == "succeeded"

    shell(seat, "echo two >two; git add -Af; git commit -qm two")
    refusal = land(seat).json()["error"]["message"]
    assert "take it out of every commit" in refusal and "--path" in refusal
    assert land(seat, paths=["two"]).json()["status"] == "succeeded"
    shell(seat, "git rm -q --cached .env; git commit -q --amend --no-edit")
    assert land(seat).json()["status"] == "succeeded"
    assert sh(seat.workspace, "git log -2 --format=%s; git status -s") == "two\none\n?? .env"
    assert KEY in (seat.workspace / ".env").read_text()


def test_each_refusal_to_undo_a_landing_gives_a_step_that_works(console, seat):
    def refusal(action):
        reply = console.api.post(f"/actions/{action['id']}/undo")
        assert reply.status_code == 409
        return reply.json()["detail"]

    assert "undo its landing" in refusal(seat.act("shell.run", command="echo x >>a.txt; git commit -qam one"))
    landing = land(seat).json()
    sh(seat.workspace, "git commit -qm later --allow-empty")
    assert "refs/heads/main has changed" in refusal(landing) and "put that back with git" in refusal(landing)
    sh(seat.workspace, "git reset -q HEAD~")
    console.call("POST", f"/actions/{landing['id']}/undo")
    assert "land the draft again" in refusal(landing)
    assert land(seat).json()["status"] == "succeeded"


def test_a_moved_file_shows_only_its_changed_lines_unless_it_will_run_by_itself(console, seat):
    shell(seat, "git mv a.txt z.txt; sed -i 3d z.txt; git mv src/c.txt .envrc; git commit -qam move")
    shown = review(seat)
    commit = console.items(f"/drafts/{shown['id']}/commits/{shown['commits'][0]['id']}", digest=shown["digest"])

    for files in (shown["files"], commit):
        assert [(file["path"], file["kind"], file["added"], file["removed"]) for file in files] == [
            (".envrc", "created", 1, 0),
            ("a.txt", "deleted", 0, 0),
            ("src/c.txt", "deleted", 0, 1),
            ("z.txt", "created", 0, 1),
        ]
    printed = console.cli("draft", "diff", shown["id"]).stdout
    assert "moved a.txt -> z.txt +0 -1" in printed and "deleted a.txt" not in printed and "line 30" not in printed
    console.set_policy(DENY.replace('"files.*"', '"files.delete"').replace("locked/**", "a.txt"))
    assert [each["path"] for each in review(seat)["blocked"]] == ["a.txt"]
    console.set_policy(DENY.replace('"files.*"', '"files.create"').replace("locked/**", "z.txt"))
    assert [each["path"] for each in review(seat)["blocked"]] == ["z.txt"]


def test_the_review_of_a_treeless_clone_says_that_its_history_is_not_all_searched(console, seat, tmp_path):
    sh(seat.workspace, "git config uploadpack.allowFilter true; echo x >>a.txt; git commit -qam second")
    sh(tmp_path, f"git clone -q --filter=tree:0 file://{seat.workspace} clone")
    treeless = console.seat(workspace=tmp_path / "clone", preset="draft")
    shell(treeless, "touch new")

    assert ["treeless clone" in note for note in review(treeless)["notes"]] == [True]


@pytest.mark.parametrize("put_back", ["git restore .", "git restore .; git clean -qfd"])
def test_work_that_landed_and_was_put_back_with_git_can_land_again_after_an_undo(console, seat, put_back):
    shell(seat, "echo x >>b.txt; git commit -qam one; echo y >>a.txt; rm -r src; mkdir new; echo z >new/z")
    landing = land(seat).json()
    landed = sh(seat.workspace, "git status -s; git diff")
    sh(seat.workspace, "echo mine >>a.txt")
    assert "a.txt has changed" in console.api.post(f"/actions/{landing['id']}/undo").json()["detail"]

    sh(seat.workspace, put_back)
    console.call("POST", f"/actions/{landing['id']}/undo")

    assert sh(seat.workspace, "git log --format=%s; git status -s") == "first"
    assert land(seat).json()["status"] == "succeeded"
    assert sh(seat.workspace, "git status -s; git diff") == landed
