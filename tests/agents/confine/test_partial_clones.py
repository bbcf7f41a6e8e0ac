"""Old versions of credential files that a partial clone has yet to fetch, and whose values are therefore unknown."""

import re

import pytest

from agents.confine.credentials.history import NOT_FETCHED
from tests.support.drafts import draft_of, result, shell
from tests.support.forges import forge, sh

VALUE = "a1Zq8vT2mXw9Lk4RbN7cYd"
# Beside its name, the value would be masked even if it were unknown.
SHOW = "git show HEAD~:.env | cut -d= -f2"
ALLOW = '[[rule]]\nname = "any"\ntool = "shell.run"\ndecision = "allow"\neven_if_tainted = true\n'


@pytest.fixture
def server(tmp_path):
    with forge(tmp_path) as server:
        history = (
            f"echo MAILER_TOKEN={VALUE} >.env; git add .env; git commit -qm Add; git rm -q .env; git commit -qm Drop"
        )
        sh(tmp_path / "seed", f"{history}; git push -q {server.bare} main")
        sh(server.bare, "git config uploadpack.allowFilter true")
        sh(tmp_path, f"git clone -q --filter=blob:none {server.url} clone")
        yield server


def test_a_command_that_could_fetch_and_print_one_asks_until_they_are_fetched(console, server, tmp_path):
    network = [server.site.host]
    seat = console.seat(workspace=tmp_path / "clone", preset="autonomous", private_hosts=network)
    console.set_policy(ALLOW)
    assert "README.md" in shell(seat, "git show HEAD:")
    assert result(seat, "shell.run", command="git fetch", network=network)["exit_code"] == 0

    asked = seat.act("shell.run", command=SHOW, network=network)

    assert (asked["status"], asked["decision"]["reason"]) == ("pending", NOT_FETCHED), asked
    sh(seat.workspace, re.search("`(.+)`", NOT_FETCHED)[1])
    printed = result(seat, "shell.run", command=f"{SHOW} | cat", network=network)["output"]
    assert printed == "[redacted:MAILER_TOKEN]\n"


def test_the_review_of_a_draft_says_that_they_are_not_masked(console, server, tmp_path):
    seat = console.seat(workspace=tmp_path / "clone", preset="draft")
    shell(seat, "touch new")

    assert console.call("GET", f"/drafts/{draft_of(seat)['id']}")["notes"] == [NOT_FETCHED]
