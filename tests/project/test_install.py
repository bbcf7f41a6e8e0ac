"""Seatwarden as its users get it: installed outside the checkout, and used as the README says."""

import json
import os
import pwd
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from agents import extras
from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import ALLOW_ALL, Connector, Program
from tests.support.consoles import PATIENCE_SECONDS, ROOT, Console, until
from tests.support.terminals import terminal

UV = [sys.executable, "-m", "uv"]
PINS = ["--constraint", ROOT / "pins.txt"]
BUILD_PINS = ["--build-constraint", ROOT / "pins.txt"]
# Those for which every pinned library has a wheel.
PYTHONS = ">=3.11,<3.15"
# `claude` is a script, which shows that its entry was installed too.
FIRST_LAUNCH = r"""
mkdir -p ~/.local/bin ~/project && cd ~/project
printf '#!/bin/sh\necho "$1" >>a.txt\n' >~/.local/bin/claude && chmod +x ~/.local/bin/claude
echo one >a.txt && git init -q && git add a.txt && git -c user.name=a -c user.email=a commit -qm first
seatwarden launch claude
seatwarden draft diff >&2
echo "$(id -u) before:" $(cat a.txt)
seatwarden draft land >&2
echo "after:" $(cat a.txt)
"""

each_install = pytest.mark.parametrize("install", ["from_wheel_with_pip", "from_git_with_uv_on_the_newest_python_here"])


def call(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def from_wheel_with_pip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    call(*UV, "build", "--wheel", *BUILD_PINS, "--out-dir", folder, ROOT)
    call(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    call(*pip, "install", "--no-compile", *PINS, *folder.glob("*.whl"))
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def from_git_with_uv_on_the_newest_python_here(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uv")
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    source = f"git+{ROOT.as_uri()}@{call('git', '-C', ROOT, 'rev-parse', 'HEAD').strip()}"
    call(*UV, "tool", "install", "--python", newest_python(), source, *PINS, *BUILD_PINS, **places)
    return folder / "bin"


def newest_python():
    versions = os.path.expanduser("~/.pyenv/versions")
    under_pyenv = [f"{versions}/{name}/bin" for name in os.listdir(versions)] if os.path.isdir(versions) else []
    path = os.pathsep.join([os.environ["PATH"], *under_pyenv])
    # uv lists the newest first.
    listed = call(*UV, "python", "list", f"cpython{PYTHONS}", "--only-installed", "--output-format", "json", PATH=path)
    return json.loads(listed)[0]["path"]


def installed_console(folder, programs):
    """These installs come with no bytecode. If none could be written, each command would compile all that it uses."""
    return Console(folder, command=[programs / "seatwarden"], PYTHONPATH="", PYTHONDONTWRITEBYTECODE="")


@each_install
def test_the_readmes_walk_through_works_once_installed(request, tmp_path, install):
    programs = request.getfixturevalue(install)
    section = (ROOT / "README.md").read_text().partition("## Be the agent")[2].partition("\n## ")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    project = tmp_path / "project"
    call("git", "clone", "--quiet", "--depth", "1", ROOT.as_uri(), project)
    head = call("git", "-C", project, "rev-parse", "HEAD")

    with installed_console(tmp_path, programs) as console:
        found = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "SEATWARDEN_URL": console.url}
        with subprocess.Popen(
            ["bash", "-ec", script], cwd=project, env=console.environment | found, stdout=subprocess.PIPE, text=True
        ) as user:
            (card,) = until(lambda: console.items("/approvals"))
            with httpx.Client(follow_redirects=True, trust_env=False) as browser:
                queue = browser.get(browser.get(console.first_link).url.join("approvals"))
                assets = re.findall(r'(?:src|href)="([^"]*/static/[^"]+)"', queue.text)
                assert {browser.get(queue.url.join(asset)).status_code for asset in assets} == {200}
            assert "hi.txt" in queue.text
            console.approve(card)
            (commit,) = until(lambda: console.items("/approvals"))
            console.approve(commit)
            printed, _ = user.communicate(timeout=PATIENCE_SECONDS)

    assert user.returncode == 0
    assert re.findall(r'"status":"(\w+)"', printed) == ["succeeded", "denied", "succeeded"]
    assert "approval.given" in printed
    assert (project / "hi.txt").read_text() == "Hello\n"
    assert call("git", "-C", project, "rev-parse", "HEAD") == head
    assert call("git", "-C", project, "status", "--short") == "?? hi.txt\n"
    call("git", "-C", project, "fsck", "--full")


def as_ordinary_user(programs, home):
    """A user id, and a prefix for a command that runs as it, with its own loopback and processes and no checkout."""
    script = (programs / "seatwarden").resolve()
    python = Path(call(script.with_name("python"), "-c", "import sys; print(sys.base_prefix)").strip())
    prefix = ["bwrap", "--die-with-parent", "--unshare-net", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"]
    for hidden in (ROOT, Path.home()):
        prefix += ["--tmpfs", hidden]
    prefix += ["--perms", "1777", "--tmpfs", "/tmp"]
    for needed in (python, programs, script.parents[1]):
        prefix += ["--dir", needed, "--ro-bind", needed, needed]
    prefix += ["--dir", home, "--bind", home, home, "--chdir", home]
    if os.geteuid() != 0:
        return os.geteuid(), prefix
    nobody = pwd.getpwnam("nobody")
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    # For root, bubblewrap covers parts of /proc, as a container does. A user's machine has it whole.
    prefix += ["unshare", "--mount-proc"]
    return nobody.pw_uid, [*prefix, "setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]


@each_install
def test_an_ordinary_users_first_command_launches_an_agent_and_its_work_lands(request, tmp_path, install):
    programs = request.getfixturevalue(install)
    user, prefix = as_ordinary_user(programs, tmp_path)
    variables = [f"HOME={tmp_path}", f"PATH={programs}:{tmp_path}/.local/bin:{os.defpath}"]

    printed = call(*prefix, "env", "-i", *variables, "bash", "-ec", f"exec </dev/null {FIRST_LAUNCH}")

    assert printed == f"{user} before: one\nafter: one --dangerously-skip-permissions\n"


@pytest.fixture(scope="module")
def base(tmp_path_factory, from_wheel_with_pip):
    """A console with none of the extras."""
    with installed_console(tmp_path_factory.mktemp("base"), from_wheel_with_pip) as console:
        console.seat(name="builder")
        console.call("PUT", "/providers/local", {"kind": "openai-compatible", "url": console.url})
        yield console


def test_every_extra_is_known_to_the_code_and_to_the_manual():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    names = [extra.name for extra in extras.ALL]

    assert declared["all"] == [f"seatwarden[{','.join(names)}]"]
    assert list(declared) == [*names, "all"]
    assert [name for name in declared if f"| `{name}` |" not in (ROOT / "docs/install.md").read_text()] == []


@pytest.mark.parametrize(
    ("extra", "command", "variables"),
    [
        ("models", "run start builder task --model local/any", {}),
        ("models", "provider test local/any", {}),
        ("oauth", "connector sign-in any", {}),
        ("push", "push set", {}),
        ("desktop", "computer options builder --app xterm", {}),
        ("postgres", "audit verify", {"SEATWARDEN_DATABASE_URL": "postgresql://127.0.0.1:1/none"}),
    ],
)
def test_without_its_extra_a_command_says_in_one_line_what_to_install(base, extra, command, variables):
    done = base.cli(*command.split(), check=False, input="json://127.0.0.1:1", **variables)

    assert done.returncode == 1
    assert re.fullmatch(rf"seatwarden: .*install '\.\[{extra}\]'.*\n", done.stderr)


def test_without_its_extra_a_tool_says_what_to_install(base, tmp_path):
    script = Script(tmp_path)
    region = {"type": "string", "x-mcp-header": "Region"}
    script.offer("echo", {"name": "locate", "inputSchema": {"type": "object", "properties": {"region": region}}})
    connector, seat = Connector(base, Program(script).choices).trust(), base.seat()
    base.set_policy(ALLOW_ALL)

    assert seat.act(connector.tool())["status"] == "succeeded"
    assert "'.[oauth]'" in seat.act(connector.tool("locate"), region="north")["error"]["message"]
    assert "'.[browser]'" in seat.post("browser.open", {"url": base.url}).json()["detail"]


def test_doctor_names_the_extras_that_are_missing_and_finds_no_fault(base):
    (finding,) = [each for each in json.loads(base.cli("doctor", "--json").stdout) if each["name"] == "extras"]

    assert "'.[models,oauth,push,browser,desktop,code,personal,postgres,wasm]'" in finding["fix"]


def test_without_models_the_demo_runs_with_no_crew(tmp_path, from_wheel_with_pip):
    with terminal(installed_console(tmp_path, from_wheel_with_pip), "demo", TMPDIR=str(tmp_path)) as screen:
        screen.expect("crew needs the extra `models`")
        screen.expect("May I edit till.sh?")
        screen.process.send_signal(signal.SIGTERM)
        assert screen.process.wait(PATIENCE_SECONDS) == 0


def test_bash_completes_commands_as_the_manual_sets_it_up(from_wheel_with_pip):
    start_up = re.search(r"\| bash \| `(.*)` \|", (ROOT / "docs/install.md").read_text())[1]
    tab = "COMP_WORDS=(seatwarden seat cr) COMP_CWORD=2; _seatwarden_completion seatwarden; echo ${COMPREPLY[@]}"

    assert call("bash", "-c", f"{start_up}; {tab}", PATH=f"{from_wheel_with_pip}:{os.environ['PATH']}") == "create\n"
