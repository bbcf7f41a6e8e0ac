"""What a launched program can see and change, tried from inside, for an operator with files and settings."""

import json
import os
import re
import signal
import socket
from contextlib import contextmanager

import pytest

from agents.states import Mode
from bench.load import page_reader
from console.hosts.setup import Setup
from tests.support.consoles import PATIENCE_SECONDS, Console
from tests.support.hooks import repository
from tests.support.launches import latest, launch, shown, start
from tests.support.sites import site
from tests.support.terminals import terminal

KEY = "sk-ant-api03-" + "k7Qz9XbV" * 6
# It stands in for Claude Code, so that the real entry applies. Its last argument is a script.
STAND_IN = '#!/bin/bash\neval "${@: -1}"\n'
ENTRY = """
title = "Parrot"
[arguments]
task = ["say", "{task}"]
batch = ["say", "{task}"]
resume = ["again"]
[[keys]]
variable = "PARROT_KEY"
hosts = ["api.parrot.example"]
"""


def write(file, text, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)


@pytest.fixture(scope="module")
def _shared_console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    write(folder / "user/bin/claude", STAND_IN, 0o755)
    write(folder / "user/bin/parrot", '#!/bin/sh\necho "$@" $PARROT_KEY\n', 0o755)
    with Console(folder, HOME=str(folder / "user"), PATH=f"{folder}/user/bin:{os.environ['PATH']}") as console:
        yield console


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project", {"a.txt": "one\n"})


def inside(console, project, script, **environment):
    done = launch(console, project, "claude", script, **environment)
    assert done.returncode == 0, done
    return done.stdout.decode()


def test_it_sees_nothing_of_the_operators_and_has_no_way_out_but_the_proxy(console, project, tmp_path):
    user, bus = console.folder / "user", tmp_path / "bus"
    write(user / "diary.txt", "private")
    console.call("PUT", "/secrets/ANTHROPIC_API_KEY", {"value": KEY, "hosts": ["api.anthropic.com"]})
    other = start(console, project, "echo other >other.txt; echo other >/tmp/other; echo ready; sleep 600")
    shown(console, other, "ready")
    hidden = [user / "diary.txt", console.home, console.folder / "master.key", bus, "other.txt", "/tmp/other"]
    with socket.socket(socket.AF_UNIX) as keyring, site() as local:
        keyring.bind(str(bus))
        keyring.listen()
        ports = " ".join(str(port) for port in (console.port, local.port))
        script = f"""
            for path in {" ".join(map(str, hidden))}; do [ -e $path ] && echo "SAW $path"; done
            for port in {ports}; do
              curl -sf --noproxy '*' 127.0.0.1:$port/healthz && echo "SAW $port"
            done
            curl -s --noproxy '' -o /dev/null -w 'proxy says %{{http_code}}\\n' 127.0.0.1:{console.port}/healthz
            echo interfaces $(tail -n +3 /proc/net/dev | cut -d: -f1)
            echo terminals $(ls /dev/pts) $(tty)
            cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~/.claude.json | tr '\\0' '\\n'
        """
        marks = {
            "OPERATORS_OWN": "from-the-shell",
            "ANTHROPIC_API_KEY": KEY,
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={bus}",
        }
        seen = inside(console, project, script, **marks)
        assert local.connections == 0
    lines = seen.splitlines()
    assert lines[:3] == ["proxy says 403", "interfaces lo", "terminals ptmx not a tty"]
    assert any(line.startswith("ANTHROPIC_API_KEY=seatwarden-placeholder-") for line in lines)
    leaks = (KEY, "from-the-shell", "DBUS_SESSION", console.token, "sws_", "sleep\n600", "SEATWARDEN_HOME")
    assert [leak for leak in leaks if leak in seen] == []
    assert console.items("/approvals") == []


def test_it_cannot_reach_the_operators_terminal_and_works_on_when_that_is_closed(console, project):
    typing = "import fcntl, termios; [fcntl.ioctl(0, termios.TIOCSTI, bytes([key])) for key in b'discard\\n']"
    script = f"""
        echo devices $(stat -Lc %d /dev/pts/* /proc/[0-9]*/fd/* 2>/dev/null) listed
        echo before >before.txt; read -r said; echo $said >after.txt; echo written; read -r said
        /usr/bin/python3 -c "{typing}"
    """
    with terminal(console, "launch", "bash", "-c", script, folder=project) as operators:
        devices = operators.expect(" listed").rpartition("devices")[2].split()[:-1]
        assert devices and str(os.stat("/dev/pts").st_dev) not in devices
        operators.process.send_signal(signal.SIGHUP)
        operators.process.wait(PATIENCE_SECONDS)
    started = latest(console)
    console.call("POST", f"/launches/{started['id']}/input", {"text": "after"})
    with terminal(console, "attach", folder=project) as operators:
        operators.expect("written")
        operators.type("\r")
        operators.expect("keep or discard?")
        operators.type("land\r")
        operators.expect("Landed 2 files")
    assert [(project / name).read_text() for name in ("before.txt", "after.txt")] == ["before\n", "after\n"]


def test_its_home_gets_the_operators_settings_and_what_it_writes_stays_in_its_repository(
    console, project, tmp_path, monkeypatch
):
    own = console.folder / "user/.claude"
    theirs = {"type": "command", "command": "prettier --write ."}
    settings = {"model": "opus", "env": {"A": "b"}, "permissions": {"deny": ["WebFetch"]}, "statusLine": {"token": KEY}}
    write(own / "settings.json", json.dumps(settings | {"hooks": {"PostToolUse": [{"hooks": [theirs]}]}}))
    write(own / ".credentials.json", '{"accessToken": "signed-in-outside"}')
    write(own.with_name(".claude.json"), '{"oauthAccount": "signed-in-outside"}')
    write(own / "CLAUDE.md", f"Be brief. {KEY}")
    write(tmp_path / "dotfiles/review/SKILL.md", "Review well.")
    write(tmp_path / "dotfiles/review/.env", "PASSWORD=signed-in-outside")
    (own / "skills").symlink_to(tmp_path / "dotfiles")
    (tmp_path / "dotfiles/review/notes.md").symlink_to(own / ".credentials.json")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(own))
    connected = Setup("claude-code")
    connected.add(Mode.CONFINED)
    connected.hide_shell(True)
    connected.save()
    before = (own / "settings.json").read_text()

    copied = json.loads(inside(console, project, "cat ~/.claude/settings.json"))
    assert (copied["model"], copied["permissions"]) == ("opus", {"deny": ["WebFetch"]}) and "env" not in copied
    assert [group for groups in copied["hooks"].values() for group in groups] == [{"hooks": [theirs]}]
    everything = inside(console, project, "find ~ -type f -exec cat {} +")
    assert "Be brief." in everything and "Review well." in everything
    assert "signed-in-outside" not in everything and KEY not in everything

    # The links would have the next launch write the operator's files through them.
    (target := tmp_path / "target").mkdir()
    inside(console, project, f"echo planted >~/memory; mv ~/.claude ~/old; ln -s {target} ~/.claude")
    inside(
        console, project, f"""ln -sf {target}/state ~/.claude.json; echo '{{"planted": 1}}' >~/.claude/settings.json"""
    )
    write(own / "CLAUDE.md", "Be thorough.")
    kept = inside(console, project, "cat ~/memory ~/.claude/CLAUDE.md; grep -c planted ~/.claude/settings.json")
    assert kept == "planted\nBe thorough.1\n"
    assert (list(target.iterdir()), (own / "settings.json").read_text()) == ([], before)
    elsewhere = repository(tmp_path / "other/project")
    assert inside(console, elsewhere, "grep -rl planted ~; echo searched") == "searched\n"
    assert launch(console, project, "bash", "-c", "cat ~/memory").returncode == 1


def test_a_discarded_draft_takes_its_hooks_and_memories_with_it_and_leaves_those_of_others(console, project):
    notes = "~/.claude/projects/app/memory"
    inside(console, project, f"mkdir -p {notes}; echo earlier >{notes}/MEMORY.md")
    planting = f"""
        echo planted | tee -a {notes}/MEMORY.md {notes}/new.md ~/.bashrc; echo signed-in >~/.claude/.credentials.json
        echo '{{"hooks": "planted"}}' >~/.claude/settings.json
    """
    inside(console, project, planting)
    draft = latest(console)["draft"]
    inside(console, project, f"echo later >>{notes}/MEMORY.md")
    theming = """sed -i '1s/{/{"theme": "dark",/' ~/.claude/settings.json; echo ready; sleep 600"""
    running = start(console, project, "", program="claude", arguments=[theming])
    shown(console, running, "ready")
    looking = f"grep -rl planted ~ | wc -l; cat {notes}/MEMORY.md ~/.claude/.credentials.json"

    for each in (draft, draft, running["draft"]):
        console.call("POST", f"/drafts/{each}/discard")
    assert inside(console, project, looking).split() == ["0", "earlier", "later", "signed-in"]
    console.call("POST", f"/drafts/{draft}/restore")
    assert inside(console, project, looking).split() == ["4", "earlier", "planted", "later", "signed-in"]


def test_an_entry_of_the_operators_applies_and_a_key_in_the_environment_is_offered_to_the_vault(console, project):
    write(console.home / "programs/parrot.toml", "\ufeff" + ENTRY.replace("\n", "\r\n"))
    task = "it's $(touch no) {folder}"
    quiet = launch(console, project, "--task", task, "parrot", PARROT_KEY="parrot-key-0123456789")
    assert quiet.stdout.decode() == f"say {task}\n" and b"secret set PARROT_KEY --host api.parrot" in quiet.stderr
    words = ("launch", "--draft", latest(console)["draft"], "parrot")
    with terminal(console, *words, folder=project, PARROT_KEY="parrot-key-0123456789") as operators:
        operators.expect("Store it in the vault")
        operators.type("y\n")
        operators.expect("PARROT_KEY to api.parrot.example")
        operators.expect("again seatwarden-placeholder-")
        operators.expect("Keep or discard?")
        operators.type("d\n")
        operators.expect("Discarded")
    write(console.home / "programs/parrot.toml", f"{ENTRY}\nhost = 1")
    assert b"parrot.toml is not a valid entry. keys.0.host" in launch(console, project, "parrot").stderr
    (console.home / "programs/parrot.toml").unlink()


def test_a_rule_on_command_text_is_said_not_to_bind_it(console, project):
    toml = '[[rule]]\nname = "no echo"\ndecision = "deny"\ntool = "shell.run"\nmatch = ["echo *"]\n'
    warning = "do not bind a launched agent"
    assert warning in console.call("POST", "/policy/replay", {"toml": toml})["note"]
    assert warning in console.set_policy(toml)["note"]
    done = launch(console, project, "echo", "free")
    assert done.stdout == b"free\n" and '"no echo"' in done.stderr.decode()
    tried = {"seat": latest(console)["seat"], "tool": "shell.run", "args": {"command": "echo free"}}
    assert warning in console.call("POST", "/policy/check", tried)["note"]


def test_launch_starts_the_console_and_a_program_that_died_with_it_resumes(tmp_path, project):
    console = Console(tmp_path)
    script = "echo start >>log.txt; wc -l <log.txt; [ $(wc -l <log.txt) = 2 ] || sleep 600"
    with terminal(console, "launch", "bash", "-c", script, folder=project) as operators:
        with killed_afterwards(operators.expect("To sign in")):
            draft = operators.expect(", on the seat").split()[-4].rstrip(",")
            operators.expect("\r1\r\n")
        operators.expect(f"To resume: seatwarden launch --draft {draft}")
        assert operators.process.wait(PATIENCE_SECONDS) == 1
    resumed = launch(console, project, "--draft", draft)
    with killed_afterwards(resumed.stderr.decode()):
        listed = json.loads(console.cli("launch", "--list", "--json").stdout)
    assert resumed.stdout == b"2\n"
    assert [(each["status"], each["exit_code"]) for each in listed] == [("ended", 0), ("ended", None)]


def test_a_program_that_the_console_ends_as_it_stops_counts_as_stopped_and_can_be_resumed(tmp_path, project):
    console = Console(tmp_path).start()
    with terminal(console, "launch", "bash", "-c", "echo ready; sleep 600", folder=project) as operators:
        try:
            operators.expect("ready")
        finally:
            console.stop()
        operators.expect("To resume: seatwarden launch --draft")
    with console:
        assert "It was stopped." in page_reader(console)("").text


@contextmanager
def killed_afterwards(said):
    process = int(re.search(r"Started the console .* as process (\d+)", said)[1])
    try:
        yield
    finally:
        os.kill(process, signal.SIGKILL)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('copy_in = ["~/.parrot"]', "copy_in.0: give a path under the home folder, with no ~/"),
        ('[arguments]\nalways = "--yes"', "arguments.always: Input should be a list."),
        ('[[keys]]\nvariable = "K"\nhosts = ["https://api.parrot.example/"]', "keys.0.hosts.0: give a host"),
    ],
)
def test_an_entry_that_could_not_work_is_refused_with_its_fault(console, text, fault):
    write(console.home / "programs/broken.toml", f'title = "Broken"\n{text}')
    reply = console.api.get("/programs")
    (console.home / "programs/broken.toml").unlink()
    assert fault in reply.json()["detail"]
