"""A host's read asks if it would show a secret value, and only then."""

import json

import pytest

from agents.advice.file_facts import FileFacts, Seen
from agents.advice.tools import AdvisedTool
from tests.support.contexts import make_context
from tests.support.hooks import git, seated

OLD, NOW = "Zq8vT2mXw9Lk4RbN7cYd", "Hs6gJp3EuA5oKi0WxB1f"


@pytest.fixture
def hook(console):
    """Its `.env` was committed once, and is ignored by now."""
    seat = console.seat(files={".env": f"MAIL_KEY={OLD}\n", "app.py": "MAIL_KEY = env()\n"}, preset="autonomous")
    for step in ("init", "add .", "commit -m Start", "rm --cached .env", "commit -m Untrack"):
        git(seat.workspace, *step.split())
    (seat.workspace / "deploy").mkdir()
    files = {
        ".env": f"MAIL_KEY={NOW}\n",
        ".gitignore": ".env*\n",
        ".env~": f"DEBUG=true\nMAIL_KEY={NOW}\n",
        ".envrc": "use nix\n",
        "deploy/prod.env.bak": f"REGION=north\nSMS_KEY={OLD[::-1]}\n",
        "app.py": "MAIL_KEY = env('MAIL_KEY')\n",
    }
    for name, text in files.items():
        (seat.workspace / name).write_text(text)
    return seated(seat)


def test_a_command_asks_only_if_it_would_show_a_value(console, hook):
    asking = [
        *("git log -p", "git show HEAD~1 | head", "git log --patch-with-stat", "cat .env~", "awk 1 .env~"),
        *("cd deploy && head *.bak", "grep -rn 'none\\|sms_' deploy", "grep -A1 DEBUG .env~", "rg SMS"),
    ]
    passing = ["git diff", "git log --oneline", "git show --stat", "cat .envrc", "grep DEBUG .env~", "rg MAIL_KEY"]
    passing += ["git --no-pager diff", "git -C deploy diff"]
    assert [command for command in asking + passing if not hook.run(command).allowed] == asking
    cards = json.dumps(console.items("/approvals"))
    assert "could show the agent the value of MAIL_KEY in .env~" in cards
    assert OLD not in cards
    assert NOW not in cards


def test_the_projects_grant_covers_no_git_command_that_prints_changes_on_the_side(hook):
    assert hook.approved("Bash", scope="run", command="git add app.py").allowed
    asking = ["git status -vv", "git commit --dry-run -v", "git add -p"]
    passing = ["git status --renames", "git commit -v -m Fix"]
    assert [command for command in asking + passing if not hook.run(command).allowed] == asking


def test_the_files_in_which_other_tools_keep_credentials_are_masked_and_ask(console):
    forms = {
        "secrets/db.txt": "%s",
        ".vault_pass": "%s",
        "env.sh": "export PW=%s",
        ".mcp.json": '{"env": {"API_KEY": "%s"}}',
        ".git/config": '[remote "origin"]\nurl = https://me:%s@example.com/a.git',
    }
    values = {name: f"{number}{NOW[number:]}{OLD[:number]}" for number, name in enumerate(forms)}
    seat = console.seat(files={name: form % values[name] for name, form in forms.items()})

    assert [name for name in forms if seated(seat).run(f"cat {name}").allowed] == []
    output = seat.act("shell.run", command=f"grep -ohE '\\w{{20,}}' {' '.join(forms)}")["result"]["output"]
    assert "[redacted:" in output
    assert [name for name, value in values.items() if value in output] == []


def test_a_diff_asks_once_a_value_is_in_it_and_an_approval_lets_it_through(hook):
    (hook.folder / "app.py").write_text(f"print('{NOW}')\n")
    assert not hook.run("git diff").allowed
    assert hook.approved("Bash", command="git diff").allowed


def test_the_read_and_search_tools_ask_only_if_they_would_show_a_value(hook):
    def grep(pattern, **given):
        return hook.call("Grep", pattern=pattern, **given).allowed

    assert not hook.call("Read", file_path=str(hook.folder / ".env~")).allowed
    assert hook.call("Read", file_path=str(hook.folder / "app.py")).allowed
    assert not grep("SMS", output_mode="content")
    assert not grep("REGION", output_mode="content", context=2)
    assert grep("SMS")
    assert grep("SMS", output_mode="content", glob="*.py")
    assert grep("MAIL_KEY|REGION", output_mode="content")


def test_a_host_cannot_write_a_mask_over_a_value(hook):
    answer = hook.call("Write", file_path=str(hook.folder / ".env~"), content="MAIL_KEY=[redacted:MAIL_KEY]\n")
    assert "over a real value" in answer.denial


def test_on_another_machine_the_name_decides(tmp_path):
    def asks(name):
        sight = FileFacts(
            root="/w", cwd="/w", private=[], seen={f"path:/w/{name}": Seen(real=f"/w/{name}", kind="file")}
        )
        tool = AdvisedTool("files.read", sight.model_dump())
        resolution = tool.resolve({"path": name}, make_context(tmp_path, tmp_path))
        return bool(resolution.touches[0].always_ask)

    assert [asks("terraform.tfvars"), asks("main.tf")] == [True, False]
