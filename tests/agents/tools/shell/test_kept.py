"""What lasts from one command to the next, and what the result says of the things that do not."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from agents.confine.reach import Reach
from agents.confine.sandbox.lasting import LastingSandbox
from agents.confine.sandbox.seat_view import seat_view
from agents.confine.sandbox.stage import writable_overlay
from agents.confine.sandbox.watchdog import Limits
from agents.errors import Failed
from tests.support.shells import Seat, as_every_user, tree
from tests.support.sites import site


def online(server, *toolchains):
    return {"network": [server.host], "reach": Reach((server.host,), tuple(map(str, toolchains)))}


@as_every_user
def test_tmp_lasts_for_the_run_and_a_moved_file_is_never_lost(seat):
    seat.directly("mkdir d; echo kept > d/x")
    seat.run("mv d /tmp; mkdir -m 500 /tmp/shut; echo log > /tmp/log")
    assert "No such file" in seat.look("cat /tmp/log", run="another")
    assert seat.rehearse("mv /tmp/d .; echo more >> /tmp/log").changes
    assert seat.look("cat /tmp/d/x /tmp/log") == "kept\nlog\nmore\n"
    seat.run("mv /tmp/d .")
    assert seat.directly("cat d/x") == "kept\n"
    assert seat.look("rm /tmp/log; rmdir /tmp/shut") == ""
    assert seat.look("ls /tmp | grep -x -e d -e log -e shut") == ""


def test_a_link_left_in_tmp_does_not_redirect_a_later_mount(seat, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with tempfile.TemporaryDirectory(dir="/tmp") as kit:
        (Path(kit) / "sub").mkdir()
        seat.look(f"ln -s /oldroot{elsewhere} {kit}")
        assert seat.look(f"ls {kit}", reach=Reach(toolchains=(f"{kit}/sub",))) == "sub\n"
    assert tree(elsewhere) == {}


def test_a_write_outside_the_workspace_is_reported(seat):
    seat.commit("touch a")
    beside = seat.rehearse("git worktree add -q ../x")
    assert f"{seat.workspace.parent}/x" in beside.notes or "only in the workspace" in beside.notes
    assert "only in the workspace" in seat.rehearse("touch /opt/x /x; true").notes
    assert "~/notes" in seat.rehearse("echo 1 > ~/notes").notes
    with tempfile.TemporaryDirectory(dir="/tmp") as workspace:
        in_tmp = Seat(Path(workspace), seat.data_folder)
        assert "/tmp/beside" in in_tmp.rehearse("mkdir ../beside").notes


@pytest.mark.parametrize("place", ["..", "/dev/shm"])
def test_a_file_is_not_moved_to_where_it_would_be_discarded(seat, place):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        (workspace := Path(folder) / "project").mkdir()
        (workspace / "notes").write_text("mine")
        with pytest.raises(Failed, match="would not be kept"):
            Seat(workspace, seat.data_folder).rehearse(f"mv notes {place}")


def test_a_worktree_in_tmp_works_in_later_commands(seat):
    seat.commit("touch a")
    seat.run("git worktree add -q /tmp/side-tree")
    assert seat.look("git -C /tmp/side-tree branch --show-current; ls /tmp/side-tree") == "side-tree\na\n"


def test_a_server_left_in_the_background_is_reported(seat):
    left = seat.rehearse(
        "mkfifo /tmp/up; python3 -c 'print(flush=True); import signal; signal.pause()' >/tmp/up & read </tmp/up"
    )
    assert left["exit_code"] == 0
    assert "background: python3" in left.notes
    assert seat.rehearse("true & wait; ls -A /tmp | grep running")["notes"] == []


@as_every_user
def test_downloads_serve_later_commands_but_offline_writes_never_reach_a_networked_one(seat):
    seat.look("mkdir -p ~/.cache/tool; cd $_; echo offline | tee index > planted")
    with site({}) as server:
        fetch = "mkdir -p ~/.cache/tool/pkg; cd ~/.cache/tool; ls; echo new | tee index > pkg/a; chmod 555 pkg"
        fetched = seat.rehearse(f"{fetch}; touch ~/.npmrc", **online(server))
        assert fetched["output"] == "pkg\n"
        assert "~/.npmrc" in fetched.notes
        assert seat.look("cd ~/.cache/tool; cat index pkg/a planted; echo edited > pkg/a") == "new\nnew\noffline\n"
        assert seat.look("ls -A ~; cat ~/.cache/tool/pkg/a", **online(server)) == ".cache\nnew\n"
    assert seat.look("cd ~/.cache/tool; cat pkg/a; rm index planted") == "edited\n"
    assert seat.look("ls ~/.cache/tool") == "pkg\n"


def test_the_operators_cache_is_used_but_never_written_and_its_credentials_are_hidden(seat, operator_home):
    cache = operator_home / ".cache/pre-commit"
    seat.directly(
        f"mkdir -p {cache}/repo{{1,2}}/.git; cd {cache}; echo edits > patch1; echo hook > repo1/hook;"
        "echo 'url = https://me:hunter2@example.test/a' > repo1/.git/config; echo plain > repo2/.git/config"
    )
    before, shown = tree(operator_home), {"reach": Reach(toolchains=(str(cache),))}
    assert seat.look("cd ~/.cache/pre-commit; find . -type f | sort", **shown) == "./repo1/hook\n./repo2/.git/config\n"
    with site({}) as server:
        seat.look("cd ~/.cache/pre-commit; echo 1 > new; rm repo1/hook", **online(server, cache))
    assert seat.look(f"cd {cache}; ls . repo1", **shown) == ".:\nnew\nrepo1\nrepo2\n\nrepo1:\n"
    assert tree(operator_home) == before
    assert seat.look("ls -A ~/.cache/pre-commit 2>/dev/null") == ""


def test_pnpm_gets_the_store_that_the_operators_install_recorded(seat, operator_home):
    record = seat.workspace / "node_modules/.modules.yaml"
    record.parent.mkdir()
    (operator_home / "stores/v10").mkdir(parents=True)
    record.write_text(f"storeDir: {operator_home}/stores/v10\n")
    assert seat.look("cd $npm_config_store_dir && pwd && ls && touch a") == f"{operator_home}/stores\n"
    for covered in ("/usr/bin", "/etc/ssl", "/run/seat/a", "/tmp", seat.workspace.parent):
        record.write_text(f"storeDir: {covered}\n")
        assert seat.look("echo $npm_config_store_dir") == "\n"


def test_a_program_on_the_operators_path_is_named_with_the_fix(seat, operator_home, monkeypatch):
    kit = operator_home / ".local/share/kit"
    seat.directly(f"mkdir -p {kit}; cd {kit}; echo 'echo hello' > greet; chmod +x greet")
    monkeypatch.setenv("PATH", f"{kit}:/usr/bin:/bin")
    for line in ("greet | cat", "sh -c greet", "env greet", "make -f <(printf 'a:\\n\\tgreet')"):
        notes = seat.rehearse(line).notes
        assert str(kit) in notes
        assert "`seatwarden seat toolchains builder greet`" in notes
    assert seat.look("greet", reach=Reach(toolchains=(str(kit),))) == "hello\n"


def test_a_hint_names_the_real_cause_and_no_other(seat, operator_home, monkeypatch):
    kit = operator_home / "kit"
    seat.directly(f"touch package.json; mkdir {kit}; touch {kit}/pnpm; chmod +x {kit}/pnpm")
    monkeypatch.setenv("PATH", f"{kit}:/usr/bin:/bin")
    assert seat.rehearse("cat mistyped; cd nowhere")["notes"] == []
    assert str(kit) in seat.rehearse(f"ls {kit}").notes
    for line in ("absent", "absent | cat", "sh -c absent", "env absent"):
        (note,) = seat.rehearse(line)["notes"]
        assert note.startswith("absent is not on the PATH")
    assert "localhost of its own" in seat.rehearse("echo >/dev/tcp/127.0.0.1/8123").notes


def test_var_tmp_lasts_as_tmp_does_and_can_hold_a_workspace(seat):
    seat.look("echo kept > /var/tmp/a")
    assert seat.look("cat /var/tmp/a") == "kept\n"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as workspace:
        assert Seat(Path(workspace), seat.data_folder).look("pwd -P") == f"{workspace}\n"


def test_the_jvm_is_given_the_proxy_beside_the_seats_own_options(seat):
    with site({}) as server:
        reach = Reach((server.host,), variables={"JAVA_TOOL_OPTIONS": "-Down=1"})
        seen = seat.look("java -XshowSettings:properties -version", network=[server.host], reach=reach)
    assert "own = 1" in seen
    assert "https.proxyHost = 127.0.0.1" in seen


def test_a_lasting_sandbox_has_the_operators_caches_too(seat, operator_home):
    (cache := operator_home / ".m2/repository").mkdir(parents=True)
    (cache / "theirs").touch()
    (home := seat.data_folder / "home").mkdir(parents=True)
    overlay = writable_overlay(seat.data_folder, "workspace", seat.workspace)
    view = seat_view(seat.data_folder, (overlay,), Reach(toolchains=(str(cache),)), seat.data_folder, home)
    with closing(LastingSandbox(view)) as sandbox:
        with sandbox.spawn("cd ~/.m2/repository && mv theirs ours", Limits()) as command:
            list(command.output())
        assert command.exit_code == 0
    assert list(tree(cache)) == ["theirs"]
