import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from console.web.bearer_auth import RUN_HEADER
from tests.console.mcp.peers import Peer, text_of
from tests.support.consoles import until
from tests.support.crews import Crews
from tests.support.drafts import activity, draft_of, result, shell, start_server
from tests.support.hooks import git, seated
from tests.support.models import Say, call, in_order
from tests.support.modes import both_modes
from tests.support.runners import Runner
from tests.support.sites import site

SECRET = "sk9Qz7Lm2Xw4Rt8Vb3Np"
FILES = {"a.txt": "one\n", "private/plan.txt": "hidden\n", ".env": f"PORT=3000\nAPI_TOKEN={SECRET}\n"}
RULES = """
[[rule]]
name = "private"
tool = "files.read"
match = "private/**"
decision = "deny"

[[rule]]
tool = "shell.run"
match = "shred *"
decision = "deny"

[[rule]]
tool = "shell.run"
match = "touch *"
decision = "ask"

[[rule]]
tool = "files.create"
match = "locked/**"
decision = "deny"
"""


@pytest.fixture
def seat(console):
    return console.seat(files=FILES | {"node_modules/left/index.js": "left\n"}, preset="draft")


@both_modes
def test_file_and_shell_tools_work_in_the_draft_and_leave_the_workspace_alone(console, seat):
    result(seat, "files.edit", path="a.txt", old="one", new="two")
    result(seat, "files.create", path=f"{seat.workspace}/.vscode/tasks.json", text="{}\n")
    result(seat, "files.move", path=".vscode/tasks.json", to="src/b.json")
    result(seat, "files.edit", path="node_modules/left/index.js", old="left", new="right")
    ran = result(
        seat, "shell.run", command="pwd; cat a.txt src/b.json node_modules/left/index.js; echo made >c; exit 4"
    )
    assert (ran["output"], ran["exit_code"], ran["changes"]) == (f"{seat.workspace}\ntwo\n{{}}\nright\n", 4, [])
    assert result(seat, "files.read", path="c")["text"] == "made\n"
    assert result(seat, "files.search", pattern="made")["items"] == [{"path": "c", "line": 1, "text": "made"}]
    result(seat, "files.delete", path="c")
    listed = {item["path"] for item in result(seat, "files.list")["items"]}
    assert {"a.txt", "src/b.json"} <= listed
    assert "c" not in listed
    assert seat.act("files.read", path="c")["error"]["code"] == "not_found"
    result(seat, "draft.submit", title="Count to two", summary="Checked with cat.")

    draft = draft_of(seat)
    assert (draft["status"], draft["title"], bool(draft["submitted"])) == ("open", "Count to two", True)
    assert sorted(os.listdir(seat.workspace)) == [".env", "a.txt", "node_modules", "private"]
    assert (seat.workspace / "a.txt").read_text() == "one\n"
    assert (seat.workspace / "node_modules/left/index.js").read_text() == "left\n"
    assert console.items("/approvals") == []


def test_a_link_in_a_draft_leads_to_the_draft_or_nowhere(seat):
    shell(seat, f"echo mine >a.txt; ln -s $PWD/a.txt own; ln -s /etc/hostname out; ln -s {seat.workspace.parent} up")
    shell(seat, "mkfifo pipe; ln -s loop loop")
    for path in ("own", f"up/{seat.workspace.name}/a.txt"):
        assert result(seat, "files.read", path=path)["text"] == "mine\n"
    for tool, args in (("files.read", {"path": "out"}), ("files.create", {"path": "up/new", "text": ""})):
        assert seat.act(tool, **args)["error"]["code"] == "outside_workspace"
    assert [seat.act("files.read", path=path)["status"] for path in ("pipe", "loop", "../x")] == [
        *("failed", "failed", "denied")
    ]
    result(seat, "files.delete", path="out")
    assert not (seat.workspace.parent / "new").exists()


def test_nothing_asks_but_secrets_and_denied_reads_and_commands_stay_out_of_reach(console, seat):
    console.set_policy(RULES)
    result(seat, "files.create", path="locked/a", text="judged at landing")
    printed = shell(seat, "touch x; cat .env private/*; mkdir -p private; echo new >private/b; ln -s private/b link")
    assert "PORT=3000" in printed
    assert SECRET not in printed
    assert "hidden" not in printed
    assert SECRET not in shell(seat, f"echo {SECRET[:10]}''{SECRET[10:]}")
    started = result(seat, "shell.start", command=f"echo {SECRET[:10]}''{SECRET[10:]}")
    assert SECRET[5:] not in result(seat, "shell.output", **started, wait=30, offset=5)["output"]
    refused = [
        seat.act("files.read", path="private/plan.txt"),
        seat.act("files.read", path="link"),
        seat.act("files.move", path="private/b", to="b"),
        seat.act("shell.run", command="true; shred a.txt"),
        seat.act("shell.start", command="shred a.txt"),
    ]
    assert [action["status"] for action in refused] == ["denied"] * 5


def test_a_rule_that_is_added_later_takes_the_files_that_it_hides_out_of_a_draft(console, seat):
    console.set_policy("")
    git(seat.workspace, "init", "-q")
    git(seat.workspace, "add", "a.txt", "private")
    git(seat.workspace, "commit", "-qm", "first")
    assert shell(seat, "cat private/plan.txt; echo mine >private/notes") == "hidden\n"
    reader = result(seat, "shell.start", command="while cat private/plan.txt >/dev/null; do sleep 0.1; done")

    console.set_policy(RULES)

    assert not result(seat, "shell.output", **reader, wait=30)["running"]
    assert shell(seat, "cat private/*; git status -suno") == "mine\n"
    review = console.call("GET", f"/drafts/{draft_of(seat)['id']}")
    assert [file["path"] for file in review["files"]] == ["private/notes"]


def test_a_named_host_asks_and_is_then_reached_for_that_command_only(console):
    with site() as server:
        host = f"127.0.0.1:{server.port}"
        seat = console.seat(preset="draft", private_hosts=[host])
        command = f"curl -s -o /dev/null -w '%{{http_code}}' http://{host}/"
        assert seat.act("shell.run", command=command, network=[host])["status"] == "pending"
        assert seat.act_approved("shell.run", command=command, network=[host])["result"]["output"] != "000"
        assert len(server.requests) == 1
        unnamed = seat.post("shell.run", {"command": command}).json()
        (card,) = until(lambda: console.items("/approvals"))
        console.answer(card, "deny")
        assert seat.wait(unnamed)["status"] == "succeeded"
        assert len(server.requests) == 1


def test_a_started_command_runs_on_until_it_is_stopped_and_a_timeout_spares_it(seat):
    process = start_server(seat)
    late = result(seat, "shell.run", command="echo kept >k; sleep 600", timeout=0.3)
    assert late["timed_out"]
    assert shell(seat, "curl -s localhost:3000/k") == "kept\n"
    seen = until(lambda: "GET /k" in (now := result(seat, "shell.output", process=process))["output"] and now)
    assert (seen["running"], seen["exit_code"]) == (True, None)
    assert result(seat, "shell.output", process=process, offset=seen["next"])["output"] == ""
    stopped = result(seat, "shell.stop", process=process)
    assert (stopped["running"], stopped["exit_code"]) == (False, 143)
    assert activity(seat)["processes"] == 0
    assert seat.act("shell.output", process="other")["error"]["code"] == "no_such_process"


def test_ten_drafts_each_serve_port_3000_and_a_returning_name_gets_its_draft_back(console, seat):
    def serve(name):
        headers = {RUN_HEADER: name}
        shell(seat, f"echo {name} >/tmp/who", headers)
        server = "IO::Socket::INET->new(LocalPort=>3000,Listen=>1); print {$s->accept} `cat /tmp/who` while 1"
        result(seat, "shell.start", headers, command=f"perl -MIO::Socket::INET -e '$s={server}'")

    names = [f"run{number}" for number in range(10)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(serve, names))
    for name in names:
        ask = "until exec 3</dev/tcp/127.0.0.1/3000; do sleep 0.05; done 2>/dev/null; head -1 <&3"
        assert shell(seat, ask, {RUN_HEADER: name}) == f"{name}\n"
    before = draft_of(seat, "run0")
    console.call("POST", f"/runs/{before['run']}/end")
    assert shell(seat, "cat /tmp/who", {RUN_HEADER: "run0"}) == "run0\n"
    after = draft_of(seat, "run0")
    assert (after["id"], after["run"] != before["run"]) == (before["id"], True)


def test_a_seat_with_another_preset_is_told_why_it_cannot_start_a_command(console):
    refused = console.seat(preset="autonomous").act("shell.start", command="true")
    assert (refused["status"], refused["error"]["code"]) == ("denied", "no_draft")


def test_mcp_clients_and_built_in_runs_work_in_drafts_of_their_own(console, seat, model):
    peer = Peer(seat)
    assert {"shell_start", "shell_output", "shell_stop", "draft_submit"} <= peer.tools().keys()
    assert "shell_start" not in Peer(console.seat()).tools()
    assert text_of(peer.call("shell_run", command="echo mcp | tee a.txt")).startswith("mcp")

    crews = Crews(console, model)
    script = (
        call("files_read", path="a.txt"),
        call("shell_run", command="rm a.txt"),
        call("draft_submit", title="Tidy"),
    )
    run = crews.finish(seat, in_order(*script, Say("Done.")))
    assert crews.results(run)[0] == "one\n"
    assert [each["title"] for each in console.items("/drafts") if each["run"] == run["id"]] == ["Tidy"]
    assert (seat.workspace / "a.txt").read_text() == "one\n"


def test_a_draft_seat_on_hooks_or_on_a_runner_is_refused_with_the_reason(console, seat, tmp_path):
    assert "works in drafts" in seated(seat).call("Write", file_path=f"{seat.workspace}/b", content="x").denial
    with Runner(tmp_path, "--allow-write") as runner:
        runner.pair(console)
        refused = runner.seat(preset="draft").act("files.create", path="b", text="x")
    assert refused["status"] == "denied"
    assert "works on the runner" in refused["error"]["message"]


def test_listing_a_draft_never_reads_a_repository_that_its_git_folder_points_to(console, tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/x").write_text("x")
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    seat = console.seat(preset="draft")
    for pointer in (f"echo 'gitdir: {tmp_path}/.git' >.git", f"ln -sf {tmp_path}/.git .git"):
        shell(seat, f"mkdir -p build; touch build/x; {pointer}")
        assert result(seat, "files.list")["items"] == []
    shell(seat, "rm .git; git init -q; git add .")
    assert [item["path"] for item in result(seat, "files.list")["items"]] == ["build", "build/x"]


def test_a_reader_that_takes_alternates_as_they_are_written_finds_the_history(console, tmp_path):
    (tmp_path / "a.txt").write_text("one\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(tmp_path, *words)
    loose = "$(git rev-parse HEAD | sed 's,..,&/,')"
    found = f'while read -r lender; do [ -f "$lender/{loose}" ] && echo found; done <.git/objects/info/alternates'
    assert shell(console.seat(workspace=tmp_path, preset="draft"), f"{found}; git log --format=%s") == "found\nStart\n"
