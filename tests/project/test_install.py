"""Seatwarden as its users get it: installed outside the checkout, and used as the README says."""

import json
import os
import re
import subprocess
import sys

import httpx
import pytest

from tests.consoles import PATIENCE_SECONDS, ROOT, Console, until

UV = [sys.executable, "-m", "uv"]
PINS = ["--constraint", ROOT / "pins.txt"]


def call(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def from_wheel_with_pip(folder):
    call(*UV, "build", "--wheel", "--out-dir", folder, ROOT)
    call(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    call(*pip, "install", "--no-compile", *PINS, *folder.glob("*.whl"))
    return folder / "venv/bin"


def from_git_with_uv_on_the_newest_python_here(folder):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    commit = call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    call(*UV, "tool", "install", "--python", newest_python(), f"git+{ROOT.as_uri()}@{commit}", *PINS, **places)
    return folder / "bin"


def newest_python():
    versions = os.path.expanduser("~/.pyenv/versions")
    under_pyenv = [f"{versions}/{name}/bin" for name in os.listdir(versions)] if os.path.isdir(versions) else []
    path = os.pathsep.join([os.environ["PATH"], *under_pyenv])
    # uv lists the newest first.
    return json.loads(call(*UV, "python", "list", "--only-installed", "--output-format", "json", PATH=path))[0]["path"]


@pytest.mark.parametrize("install", [from_wheel_with_pip, from_git_with_uv_on_the_newest_python_here])
def test_the_readmes_walk_through_works_once_installed(tmp_path, install):
    programs = install(tmp_path)
    section = (ROOT / "README.md").read_text().partition("## Be the agent")[2].partition("\n## ")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    project = tmp_path / "project"
    project.mkdir()
    (project / "README.md").write_text("A project\n")

    with Console(tmp_path, command=[programs / "seatwarden"], PYTHONPATH="") as console:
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
            printed, _ = user.communicate(timeout=PATIENCE_SECONDS)

    assert user.returncode == 0
    assert re.findall(r'"status":"(\w+)"', printed) == ["succeeded", "denied", "succeeded"]
    assert "approval.given" in printed
    assert (project / "hi.txt").read_text() == "Hello\n"


def test_the_shell_completes_commands(console):
    asked = {"_SEATWARDEN_COMPLETE": "bash_complete", "COMP_WORDS": "seatwarden seat cr", "COMP_CWORD": "2"}

    assert console.cli(**asked).stdout == "plain,create\n"
