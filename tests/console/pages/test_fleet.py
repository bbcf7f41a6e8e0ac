"""Launched agents on the dashboard, with shell scripts in place of real agents."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.consoles import until
from tests.support.hooks import repository
from tests.support.launches import ended, latest, shown, start
from tests.support.model_calls import TOOLS, answering, ask, post, store_key
from tests.support.models import ModelServer, Say, call, in_order
from tests.support.sites import Reply, site

AGENT = r"""#!/bin/bash
case $SEATWARDEN_TASK in *reviewed*) printf '%s\n' "$SEATWARDEN_TASK" | tail -1 >>notes.txt; echo Revised; exit;; esac
printf '\033[1m<img src=x onerror=alert(1)>\033[0m\n'
printf 'one\ntwo\nthree\n' >a.txt; echo cache >ignored.log
read -p 'Which colour? ' colour
echo "$colour" >notes.txt
echo "Painted it $colour"
"""
NOTIFICATIONS = """window.told = []; document.hasFocus = () => false;
    window.Notification = class { static permission = "granted"; constructor(_, { body }) { told.push(body) } };"""


@pytest.fixture
def project(tmp_path):
    made = repository(tmp_path / "shop", {"a.txt": "one\nold\n", ".gitignore": "*.log\n", "agent.sh": AGENT})
    (made / "agent.sh").chmod(0o755)
    return made


def test_an_agent_is_launched_followed_answered_and_sent_back_from_the_pages(page, console, project):
    page.add_init_script(NOTIFICATIONS)
    visit(page).keyboard.press("l")
    page.get_by_label("Repository").fill(str(project))
    page.get_by_label("Task").fill("Paint the <b>shed</b>")
    for program, problem in (("no-such-agent", "is not on your PATH"), ("bash 'open", "close each quotation mark")):
        page.get_by_label("Program").fill(program)
        press(page, "Launch")
        expect(page.get_by_role("alert")).to_contain_text(problem)
    page.get_by_label("Program").fill("./agent.sh")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#screen")).to_have_text("<img src=x onerror=alert(1)> Which colour?")
    draft = latest(console)["draft"]

    tile = visit(page).locator(f"#agent-{draft}")
    for text in ("Paint the <b>shed</b>", "Waiting for you", "Which colour?", "1 file +2 −1"):
        expect(tile).to_contain_text(text)
    expect(page.locator("#asking")).to_have_text("1")
    # Measuring kept no copy of the work.
    assert list(console.folder.glob(f"**/drafts/{draft}/revisions/*")) == []
    assert_accessible(page)

    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("#screen")).to_contain_text("Which colour?")
    assert_accessible(page)
    page.keyboard.press("m")
    page.keyboard.type("green")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#screen")).to_contain_text("Painted it green")
    expect(page.locator("#agent-buttons")).to_contain_text("Finished")
    expect(page.locator("#about")).to_contain_text("2 files +3 −1")
    page.wait_for_function("() => told.includes('A draft is waiting for review.')")

    comment = {"path": "notes.txt", "line": 1, "text": "Make it blue"}
    [sent] = console.call("POST", f"/drafts/{draft}/send-back", {"comments": [comment]})["items"]
    expect(page.locator("#screen")).to_have_text("Revised")
    expect(page.locator("#about")).to_contain_text("Paint the <b>shed</b>")
    expect(page.locator("#about")).to_contain_text("2 files +4 −1")
    assert sent["delivered"] and not (project / "notes.txt").exists()


def test_an_agent_that_asks_or_fails_notifies_and_one_that_is_busy_or_stopped_does_not(page, console, project):
    page.add_init_script(NOTIFICATIONS)
    visit(page)
    with site({"*": Reply()}) as service:
        busy = start(console, project, "echo Compiling; sleep 600")
        asking = start(console, project, r"printf '\033[?2004hSalaries'; cat -v")
        page.wait_for_function("() => told.includes('An agent has finished or asked something.')")
        failed = start(console, project, "echo No such model; exit 3")
        expect(page.locator("#asking")).to_have_text("2")
        console.call("PUT", "/push", {"urls": [f"json://{service.host}/"]})
        [seen] = until(lambda: service.requests)
        console.cli("push", "off")
    lines = json.loads(seen.body)["message"].splitlines()
    assert {f"{busy['seat']}: waiting", f"{busy['seat']}: ended"} <= set(lines) and b"Salaries" not in seen.body
    for started, words in ((busy, "Working"), (asking, "Waiting for you"), (failed, "Failed")):
        expect(page.locator(f"#agent-{started['draft']} .badge")).to_have_text(words)

    console.call("POST", f"/drafts/{asking['draft']}/send-back", {"message": "Add a test"})
    shown(console, asking, "Add a test")
    piped = start(console, project, "sleep 600", terminal=None)
    assert (
        console.api.post(f"/drafts/{piped['draft']}/send-back", json={"message": "Hm"}).json()["code"] == "no_terminal"
    )
    console.call("POST", f"/launches/{piped['id']}/stop")
    expect(visit(page, f"agents/{failed['draft']}").locator("#standing")).to_contain_text("exit code 3")
    press(visit(page, f"agents/{asking['draft']}"), "Ctrl-C")
    ended(console, asking)
    expect(page.locator("#resume")).to_be_visible()
    press(visit(page, f"agents/{busy['draft']}"), "Stop")
    confirm(page)
    expect(page.locator("#agent-buttons .badge")).to_have_text("Stopped")
    until(lambda: not visit(page, f"agents/{asking['draft']}").locator("#asking").text_content())


def test_a_models_question_and_its_cost_show_on_the_tile_and_in_the_transcript(page, console, project):
    with ModelServer() as model:
        store_key(console, model.url)
        model.script = lambda asked: Say("Shall I use <i>tabs</i>?", (), (10_000, 2000))
        asking = post(f"{model.url}/v1/messages", ask("Tidy the code", tools=TOOLS))
        started = start(console, project, f"{asking}; read")
        tile = visit(page).locator(f"#agent-{started['draft']}")
        for text in ("Tidy the code", "Waiting for you", "Shall I use <i>tabs</i>?", "$0.06 · 12,000 tokens"):
            expect(tile).to_contain_text(text)
    tile.get_by_role("link", name="Tidy the code").click()
    expect(page.locator("#messages")).to_have_text("Tidy the code Shall I use <i>tabs</i>?")
    console.call("POST", f"/launches/{started['id']}/stop")


def test_a_review_and_an_ended_tile_have_the_agents_task_words_and_commands(page, console, project):
    with ModelServer(in_order(call("Bash", command="pytest -q"), Say("All tests pass."))) as model:
        store_key(console, model.url)
        bodies = (ask(tools=TOOLS), answering("", ("call_0_0", "3 passed")))
        calls = "; ".join(post(f"{model.url}/v1/messages", body) for body in bodies)
        started = start(console, project, f"{calls}; echo x >b; echo called; read; echo Bye", task="Mend it\nwith care")
        shown(console, started, "called")
    # Its one tool call counts as an action, though it passed no gate.
    (seat,) = (each for each in console.items("/seats") if each["name"] == started["seat"])
    assert seat["activity"]["prompts_per_100"] == 0
    visit(page, f"reviews/{started['draft']}")
    expect(page.get_by_role("heading", name="Mend it", exact=True)).to_be_visible()
    expect(page.locator("#summary")).to_contain_text("All tests pass.")
    expect(page.locator("#last-commands")).to_contain_text(re.compile("pytest -q.*3 passed", re.DOTALL))
    # The port of its MCP server is not the agent's to preview.
    expect(page.locator("#running")).not_to_contain_text("port")
    console.call("POST", f"/launches/{started['id']}/input", {"keys": "\r"})
    ended(console, started)
    expect(visit(page).locator(f"#agent-{started['draft']} .now")).to_contain_text("All tests pass.")
