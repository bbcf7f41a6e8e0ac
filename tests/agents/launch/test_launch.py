"""Programs with no entry, launched as an operator launches them."""

import json
import os
import random
import signal
import subprocess

import pytest

from tests.support.consoles import PATIENCE_SECONDS, until
from tests.support.egress import next_card
from tests.support.forges import sh
from tests.support.hooks import repository
from tests.support.launches import ended, latest, launch, now, screen, shown, start
from tests.support.sites import Reply, site
from tests.support.terminals import terminal

CLIPBOARD = r"\033]52;c;cm0gLXJmIH4K\007"
# Not a loop in bash, which can miss a Ctrl-C that comes while it handles another signal.
PRINT_SIZES = """
import os, signal
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print("waiting")
while signal.sigwait([signal.SIGWINCH]):
    print(*reversed(os.get_terminal_size()))
"""


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project", {"a.txt": "one\n", "src/b.txt": "two\n", "compose.yaml": "services:\n"})


def test_with_no_terminal_the_streams_and_the_exit_code_pass_through_and_the_draft_resumes(console, project):
    data = random.Random(1).randbytes(3 << 20) + b"\x1b]52;c;AA\x07"
    done = launch(console, project / "src", "--", "bash", "-c", "cat; pwd >&2; echo new >>b.txt; exit 7", input=data)
    first, said = latest(console), done.stderr.decode()
    assert (done.returncode, done.stdout == data) == (7, True), said
    assert f"\n{project}/src\n" in said and "1 changed file (+1 -0)" in said and "uses Docker" in said
    assert (project / "src/b.txt").read_text() == "two\n"
    assert (first["seat"], first["exit_code"], console.items("/approvals")) == ("launch-project", 7, [])
    events = [each["event"] for each in console.items("/audit", q=f"run:{first['run']}")][::-1]
    assert events == ["run.started", "run.tainted", "draft.created", "run.ended"]

    assert launch(console, project, "--draft", first["draft"], "cat", "src/b.txt").stdout == b"two\nnew\n"
    fresh = launch(console, project, "bash", "-c", "cat src/b.txt; echo x >>a.txt; git stash -q")
    assert fresh.stdout == b"two\n"
    assert b"nothing to land" in fresh.stderr and b"and not stash" in fresh.stderr
    assert latest(console)["seat"] == first["seat"]


def test_a_signal_and_a_closed_pipe_reach_the_program(console, project):
    script = "trap 'exit 9' TERM; echo ready; sleep 600 & wait"
    options = {"env": console.environment, "cwd": project, "stdout": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    with subprocess.Popen([*console.command, "launch", "bash", "-c", script], **options) as command:
        assert command.stdout.readline() == b"ready\n"
        command.terminate()
        assert command.wait(PATIENCE_SECONDS) == 9
    with subprocess.Popen([*console.command, "launch", "yes"], **options) as command:
        assert command.stdout.readline() == b"y\n"
        command.stdout.close()
        assert command.wait(PATIENCE_SECONDS) == 128 + signal.SIGPIPE


def test_its_terminal_has_colours_a_size_paste_and_ctrl_c_and_outlives_the_operators(console, project):
    (project / "sizes.py").write_text(PRINT_SIZES)
    with terminal(console, "launch", "bash", "--norc", folder=project) as first:
        first.expect("$ ")
        first.type("echo $TERM/$NO_COLOR.\r")
        first.expect("xterm-256color/.")
        first.type(f"printf '\\033[31m%s{CLIPBOARD}\\n' red$((1+1))\r")
        first.expect("\x1b[31mred2\r\n")
        assert "\x1b]" not in first.raw
        first.type("python3 sizes.py\r")
        first.expect("waiting")
        first.resize(31, 97)
        first.expect("31 97")
        first.type("\x03")
        first.expect("$ ")
        first.type("\x1b[200~kept=one\necho $kept >pasted.txt\x1b[201~\recho done$((1+1))\r")
        first.expect("done2")
        first.type("\x1c")
        first.expect("Detached")
        assert first.process.wait(PATIENCE_SECONDS) == 0
    with terminal(console, "attach", folder=project) as second:
        second.expect("done2")
        second.type("echo again$((1+1))\r")
        second.expect("again2")
    # That terminal was closed with no warning.
    with terminal(console, "attach", latest(console)["draft"]) as third:
        third.expect("again2")
        third.type("echo $kept >>a.txt; exit 3\r")
        assert "2 changed files (+2 -0)" in third.expect("keep or discard?")
        third.type("s\r")
        assert "+one" in third.expect("keep or discard?")
        third.type("land\r")
        third.expect("Landed 2 files")
        assert third.process.wait(PATIENCE_SECONDS) == 3
    assert [(project / name).read_text() for name in ("a.txt", "pasted.txt")] == ["one\none\n", "one\n"]


def test_work_that_conflicts_can_be_landed_as_a_branch_from_the_offer(console, project):
    with terminal(console, "launch", "bash", "-c", "echo ready; read; echo its >a.txt", folder=project) as operators:
        operators.expect("ready")
        (project / "a.txt").write_text("mine\n")
        operators.type("\r")
        assert "Conflicts" in operators.expect("keep or discard?")
        operators.type("b\rits\r")
        operators.expect("as the branch its")
    assert (sh(project, "git show its:a.txt"), (project / "a.txt").read_text()) == ("its", "mine\n")


def test_a_card_rings_the_bell_and_is_in_the_title_until_it_is_answered(console, project):
    with site({"*": Reply(b"served")}) as service:
        seat = console.seat(workspace=project, private_hosts=[service.host])
        with terminal(console, "launch", "--seat", seat.name, "curl", "-s", service.url, folder=project) as operators:
            operators.expect("\x1b[22;2t\x1b]2;A card waits in Seatwarden\x1b\\\a")
            console.approve(next_card(seat, "net.connect"))
            operators.expect("Keep or discard?")
            assert "served" in operators.raw and operators.raw.count("\x1b[23;2t") == 1


def test_a_pipe_that_leads_to_a_terminal_cannot_set_the_clipboard(console, project):
    keyboard, device = os.openpty()
    command = ["setsid", "--ctty", *console.command, "launch", "printf", f"a{CLIPBOARD}\\377b"]
    done = subprocess.run(command, env=console.environment, cwd=project, stdin=device, capture_output=True)
    for descriptor in (keyboard, device):
        os.close(descriptor)
    assert done.stdout.startswith(b"a") and done.stdout.endswith(b"\xffb") and b"\x1b]" not in done.stdout


def test_rest_starts_a_program_reads_its_screen_types_to_it_and_its_work_waits_for_review(console, project):
    # The terminal can answer before `read` has begun, so the echo goes off first.
    query = r"stty -echo; printf 'old\033[2J\033[H\033[6n'; read -rd R; stty echo"
    script = f'{query}; echo "$SEATWARDEN_TASK?"; read -r said'
    started = start(console, project, f"{script}; echo $said >c.txt; echo thanks", task="Which name")
    assert shown(console, started, "Which name?") == "Which name?"
    busy = console.api.post("/launches", json={"draft": started["draft"], "program": "true"})
    assert (busy.status_code, busy.json()["code"]) == (409, "draft_busy")
    console.call("POST", f"/launches/{started['id']}/input", {"text": "Ada\x03"})
    assert ended(console, started)["exit_code"] == 0
    review = until(lambda: (found := console.call("GET", f"/drafts/{started['draft']}"))["submitted"] and found)
    assert (review["title"], review["files"][0]["diff"].splitlines()[-1]) == ("Which name", "+Ada")
    assert screen(console, started) == "Which name?\nAda\nthanks"
    assert console.api.post(f"/launches/{started['id']}/input", json={"text": "late"}).status_code == 409


@pytest.mark.parametrize("way", ["pause", "stop"])
def test_a_pause_freezes_it_and_ending_its_run_ends_it(console, project, way):
    started = start(console, project, "echo ready; read -r; echo woken; sleep 600")
    shown(console, started, "ready")
    halt, go_on = (f"/seats/{started['seat']}/{verb}" for verb in ("pause", "resume"))
    console.call("POST", halt if way == "pause" else "/stop")
    until(lambda: now(console, started)["status"] == "frozen")
    console.call("POST", f"/launches/{started['id']}/input", {"text": "go"})
    assert "woken" not in shown(console, started, "go")
    assert console.api.post("/launches", json={"repository": str(project), "program": "true"}).status_code == 409
    console.call("POST", go_on if way == "pause" else "/resume")
    shown(console, started, "woken")
    console.call("POST", f"/runs/{started['run']}/end" if way == "pause" else f"/launches/{started['id']}/stop")
    assert ended(console, started)["exit_code"] == 128 + signal.SIGTERM


def test_it_gets_the_seats_tools_over_mcp_in_its_own_run_and_never_the_real_workspace(console, project):
    seat = console.seat(workspace=project, preset="autonomous")
    calls = [
        {"method": "tools/list"},
        {"method": "tools/call", "params": {"name": "files_create", "arguments": {"path": "made.txt", "text": "x"}}},
    ]
    curl = "curl -sS -H 'Content-Type: application/json' -H 'Accept: application/json'"
    lines = [
        f"{curl} $SEATWARDEN_MCP_URL -d '{json.dumps({'jsonrpc': '2.0', 'id': 1, **call})}'; echo" for call in calls
    ]
    lines += ["curl -sw '%{http_code}\\n' ${SEATWARDEN_MCP_URL%/mcp}/api/v1/actions -d '{}'", "ls made.txt"]
    done = launch(console, project, "--seat", seat.name, "bash", "-c", "; ".join(lines))
    listed, _, other_route, made = done.stdout.decode().splitlines()
    names = {tool["name"] for tool in json.loads(listed)["result"]["tools"]}
    assert "secrets_request" in names and not {"files_read", "shell_run"} & names
    assert (other_route, made, (project / "made.txt").exists()) == ("404", "made.txt", False)
    assert console.items("/audit", q=f"run:{latest(console)['run']} tool:files.create")


def test_a_program_that_is_installed_behind_a_link_finds_the_rest_of_its_package(console, project, tmp_path):
    (package := tmp_path / "versions/20/lib/node_modules/parrot").mkdir(parents=True)
    (package / "words.txt").write_text("Polly\n")
    (package / "cli.sh").write_text('#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/words.txt"\n')
    (package / "cli.sh").chmod(0o755)
    (tmp_path / "current").symlink_to("versions/20")
    (programs := tmp_path / "current/bin").mkdir()
    (programs / "parrot").symlink_to("../lib/node_modules/parrot/cli.sh")
    done = launch(console, project, "parrot", PATH=f"{programs}:{os.environ['PATH']}")
    assert done.stdout == b"Polly\n", done.stderr


def test_a_script_outside_is_copied_in_alone_and_bad_requests_name_their_cause(console, project, tmp_path):
    (folder := tmp_path / "downloads").mkdir()
    (folder / "letter.txt").write_text("private")
    (folder / "agent.sh").write_text(f"#!/bin/sh\necho ran; cat {folder}/letter.txt\n")
    (folder / "agent.sh").chmod(0o755)
    assert launch(console, project, folder / "agent.sh").stdout == b"ran\n"
    elsewhere = console.seat().name
    for body, cause in [
        ({"program": "no-such-agent"}, "not on your PATH"),
        ({"program": str(folder / "letter.txt")}, "is not a program"),
        ({"program": ""}, "Name the program"),
        ({"repository": "project"}, "full path"),
        ({"repository": str(console.home)}, "data folder"),
        ({"seat": elsewhere}, "Launch it from there"),
        ({"draft": "none"}, "no such draft"),
        ({"arguments": ["x" * 99_000] * 2}, "too long"),
    ]:
        reply = console.api.post("/launches", json={"repository": str(project), "program": "true", **body})
        assert reply.is_client_error and cause in reply.json()["detail"], reply.text
    assert console.items("/launches", unfinished=True) == []
    assert console.seat().api.post("/launches", json={"repository": str(project), "program": "true"}).status_code == 403


def test_what_is_sent_back_does_not_become_the_drafts_title(console, project):
    launch(console, project, "--", "sh", "-c", "echo more >>notes.txt")
    draft = latest(console)["draft"]

    console.cli("draft", "send-back", draft, "-m", "Once more")

    assert until(lambda: (found := console.call("GET", f"/drafts/{draft}"))["submitted"] and found)["title"] == (
        "The work of sh"
    )


def test_the_draft_commands_say_why_there_is_nothing_to_land(console, project):
    def said(*words):
        command = [*console.command, "draft", *words]
        done = subprocess.run(command, env=console.environment, cwd=project, capture_output=True, text=True)
        return done.stdout + done.stderr

    launch(console, project, "true")
    launch(console, project, "true")
    assert "None of this folder's 2 open drafts has anything to land" in said("diff")
    launch(console, project, "touch", "new")
    draft = latest(console)["draft"]
    said("land", "--branch", "fix/one")
    assert "Rename or delete that one" in said("land", "--branch", "fix")
    said("discard", draft)
    printed = said("diff", draft)
    assert ": discarded\n" in printed and f"draft restore {draft}" in printed and "To land" not in printed


def test_the_projects_activated_environment_comes_first_on_the_programs_path(console, project):
    for folder in (".venv/bin", "inactive"):
        sh(project, f"mkdir -p {folder}; printf '#!/bin/sh\\necho {folder}' >{folder}/git; chmod +x {folder}/git")
    path = f"inactive:{project}/.venv/bin:{os.environ['PATH']}"

    assert launch(console, project, "--", "sh", "-c", "git", PATH=path).stdout == b".venv/bin\n"
    assert launch(console, project, "--", "sh", "-c", "git --version").stdout.startswith(b"git version")


def test_a_program_that_is_resumed_keeps_the_projects_environment(console, project):
    sh(project, "mkdir -p .venv/bin; printf '#!/bin/sh\\ncommand -v agent >>found.txt' >.venv/bin/agent")
    (project / ".venv/bin/agent").chmod(0o755)
    launch(console, project, "agent", PATH=f"{project}/.venv/bin:{os.environ['PATH']}")
    first = latest(console)

    console.cli("draft", "send-back", first["draft"], "-m", "Once more")
    ended(console, until(lambda: (resumed := latest(console))["id"] != first["id"] and resumed))

    found = launch(console, project, "--draft", first["draft"], "cat", "found.txt").stdout.decode()
    assert found == f"{project}/.venv/bin/agent\n" * 2
