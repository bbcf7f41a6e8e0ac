import pytest

from agents.confine.rehearsal import folders
from tests.support.consoles import until
from tests.support.shells import as_every_user


def refusals(rehearsal):
    return {path for path, touch in rehearsal.touches().items() if touch.never}


@as_every_user
def test_credential_files_are_absent(seat):
    seat.directly("mkdir -p a/b .ssh; echo hush | tee .env a/b/Server.PEM .ssh/config; echo open > .env.example")
    seat.directly("ln -s .env link")
    assert seat.look("grep -Rs . .; find . -type f") == "./.env.example:open\n./.env.example\n"


def test_a_folder_keeps_its_mode_when_a_file_in_it_is_hidden(seat):
    seat.directly("mkdir -m 750 a; touch a/.env")
    assert seat.rehearse("touch a/b").changes == {"a/b": "created"}
    assert seat.look("stat -c %a a") == "750\n"


def test_certificates_in_dependencies_and_packages_with_such_names_stay_usable(seat):
    seat.directly("mkdir -p .venv/certifi credentials; echo a > .venv/certifi/cacert.pem; echo b > credentials/b.py")
    assert seat.look("cat .venv/certifi/cacert.pem credentials/b.py") == "a\nb\n"
    seat.run("mkdir -p src/credentials")


def test_posing_as_a_virtual_environment_uncovers_nothing(seat):
    seat.directly("mkdir deploy; echo hush > deploy/.env")
    seat.run("touch deploy/pyvenv.cfg")
    assert "No such file" in seat.look("cat deploy/.env")


@pytest.mark.parametrize(
    "command", ["rm -rf deploy", "echo x >> deploy/.env", "mv deploy x", "echo hush > deploy/.env"]
)
def test_no_change_set_may_write_or_delete_a_hidden_file(seat, command):
    seat.directly("mkdir deploy; echo hush > deploy/.env; touch deploy/a")
    rehearsal = seat.rehearse(command)
    assert refusals(rehearsal) == {"deploy/.env"}
    assert "hush" not in str(rehearsal.resolve().preview.files)


@as_every_user
def test_git_add_sees_neither_a_tracked_nor_an_untracked_credential_file_as_changed(seat):
    seat.commit("echo A=1 > .env")
    seat.directly("echo hush > .env.local; touch new")
    assert seat.run("git add -A").changes == {".git": "changed"}
    assert seat.directly("git status --short") == "A  new\n?? .env.local\n"


@as_every_user
def test_uncommitted_edits_to_a_tracked_credential_file_stay_hidden(seat):
    seat.commit("mkdir .aws; echo A=1 | tee .env .aws/config")
    seat.directly("echo hush | tee .env .aws/config .aws/credentials")
    assert seat.look("cat .env .aws/*; git status --short; git diff") == "A=1\nA=1\n"


def test_making_git_track_a_credential_files_name_uncovers_nothing(seat):
    seat.commit("touch a")
    seat.directly("echo hush > .env")
    seat.run("echo decoy > .env; git add .env; rm .env")
    assert seat.look("cat .env") == "decoy\n"


def test_a_nested_repository_does_not_see_its_tracked_key_as_deleted(seat):
    seat.directly("git init -q inner; cd inner; echo a > test.key; git add -A; git commit -qm first")
    assert seat.look("git -C inner status --short") == ""


@as_every_user
def test_paths_denied_by_rule_are_absent_also_among_dependencies(seat):
    seat.directly("mkdir private node_modules; echo hush | tee private/a node_modules/a.csv; echo open > b")
    seat.overrides = {"hidden": lambda path: path == "private" or path.endswith(".csv")}
    assert seat.look("grep -r . .") == "./b:open\n"
    assert refusals(seat.rehearse("rm -r node_modules; mkdir private; echo hush > private/a")) == {
        "node_modules/a.csv",
        "private/a",
    }


@as_every_user
def test_a_tracked_path_denied_by_rule_is_unreadable_and_unchanged_for_git(seat):
    seat.commit("echo hush > pay.csv; touch -d @1000000000 pay.csv")
    seat.overrides = {"hidden": lambda path: path == "pay.csv"}
    assert "Permission denied" in seat.look("cat pay.csv")
    forced = seat.rehearse("chmod 644 pay.csv; cat pay.csv")
    assert "hush" not in forced["output"]
    assert refusals(forced) == {"pay.csv"}
    seat.run("touch new; git add -A")
    assert seat.directly("git status --short") == "A  new\n"


def test_a_denied_file_with_unstaged_edits_is_never_staged_as_its_stand_in(seat):
    seat.commit("echo hush > pay.csv")
    seat.directly("echo more >> pay.csv")
    assert "Permission denied" in seat.look("git add -A", hidden=lambda path: path == "pay.csv")


@as_every_user
def test_a_folder_that_cannot_be_searched_gives_nothing_away(seat):
    seat.directly("mkdir closed; echo hush > closed/.env; chmod 100 closed")
    assert "No such file" in seat.look("cat closed/.env")


def test_a_rule_is_tried_on_dependencies_only_where_they_have_changed(seat, monkeypatch):
    monkeypatch.setattr(folders, "SETTLED_SECONDS", 0)
    tried = []
    seat.overrides = {"hidden": lambda path: tried.append(path) or path.endswith(".csv")}
    seat.directly("mkdir -p node_modules/{same,grown}; touch node_modules/same/a.js")
    seat.look("true")
    grown = seat.workspace / "node_modules/grown"
    before = grown.stat().st_ctime_ns
    until(lambda: seat.directly(f"rm -f {grown}/a.csv; touch {grown}/a.csv") or grown.stat().st_ctime_ns > before)

    assert seat.look("find . -type f") == "./node_modules/same/a.js\n"
    assert tried.count("node_modules/same/a.js") == 1
