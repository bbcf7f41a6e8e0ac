"""What pyproject.toml declares is what the code imports, and the lowest versions that it allows do work."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.project.test_install import BUILD_PINS, UV, call, installed_console
from tests.support.consoles import ROOT

PACKAGES = ("seatwarden", "console", "agents", "audit", "vault")


def declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [*project["dependencies"], *(line for extra in project["optional-dependencies"].values() for line in extra)]
    return {canonicalize_name(Requirement(line).name) for line in lines} - {"seatwarden"}


def imported():
    names = set()
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - {*sys.stdlib_module_names, *PACKAGES}


def test_the_declared_libraries_are_the_imported_ones():
    distributions = packages_distributions()
    # Daphne and Autobahn also put a plug-in into Twisted's package.
    distributions["twisted"] = ["twisted"]
    # This distribution only requires its client, which has the module, and its interpreter.
    distributions["pydantic_monty"] = ["pydantic-monty"]

    # The standard library's `zoneinfo` loads tzdata on a system that has no zone files.
    assert {canonicalize_name(distributions[name][0]) for name in imported()} | {"tzdata"} == declared()


@pytest.fixture
def lowest(tmp_path):
    call(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    install = [*UV, "pip", "install", "--python", tmp_path / "venv/bin/python", *BUILD_PINS]
    call(*install, "--resolution", "lowest-direct", "--requirements", ROOT / "pyproject.toml", ROOT)
    with installed_console(tmp_path, tmp_path / "venv/bin") as console:
        yield console


def test_the_console_works_on_the_lowest_declared_versions(lowest):
    seat = lowest.seat(files={"a.txt": "one\n"})
    lowest.call("PUT", "/secrets/KEY", {"value": "a value to store", "hosts": ["example.com"]})
    lowest.set_policy('[[rule]]\nname = "r"\ntool = "files.delete"\ndecision = "ask"\nwhen = "!run.tainted"\n')
    card = seat.act("files.delete", path="a.txt")

    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        dashboard = browser.get(lowest.first_link)
        menu = re.findall(r'href="([^"]+)" data-go', dashboard.text)
        assert {browser.get(dashboard.url.join(link)).status_code for link in menu} == {200}
    assert seat.act("files.search", pattern="one")["result"]["items"] == [{"path": "a.txt", "line": 1, "text": "one"}]
    assert seat.act("shell.run", command="cat a.txt")["result"]["output"] == "one\n"
    lowest.approve(card)
    assert seat.wait(card)["status"] == "succeeded"
    assert "/api/v1/actions" in lowest.call("GET", "/openapi.json")["paths"]
    assert lowest.cli("audit", "verify").returncode == 0
