"""The calls of an ordinary coding job, as Claude Code makes them, for counting how often the operator is asked.

Only the hooks run. The operator saves a rule for each command, and allows edits for the run.
"""

FILES = {
    "README.md": "# Prices\n",
    "pyproject.toml": '[project]\nname = "prices"\n',
    "prices/tax.py": "def gross(net):\n    return net * 1.02\n",
    "prices/cart.py": "from prices.tax import gross\n\n\ndef total(nets):\n    return sum(nets)\n",
    "tests/test_cart.py": "from prices.cart import total\n\n\ndef test_total():\n    assert total([10]) == 12\n",
}


def _shell(*lines):
    return [("Bash", {"command": line}) for line in lines]


def _reads(*paths):
    return [("Read", {"file_path": path}) for path in paths]


CALLS = [
    ("TodoWrite", {"todos": []}),
    *_shell("ls -la", "git status --short", "git log --oneline -10", "git branch --show-current"),
    *_reads("README.md", "pyproject.toml"),
    ("Glob", {"pattern": "**/*.py"}),
    *_shell("find . -name '*.py' -not -path './.git/*' | head -50", "wc -l prices/*.py tests/*.py"),
    *_shell("python -m pytest -q 2>&1 | tail -20", "python -m pytest tests/test_cart.py::test_total -x -vv"),
    ("Grep", {"pattern": "def total", "path": "prices"}),
    *_shell("grep -rn gross --include='*.py' .", "rg -n 'gross\\(' prices tests", "sed -n '1,40p' prices/tax.py"),
    *_shell("git blame -L 1,2 prices/tax.py", "git show --stat HEAD", "cd prices && cat cart.py"),
    *_reads("prices/tax.py", "prices/cart.py", "tests/test_cart.py"),
    ("Edit", {"file_path": "prices/tax.py", "old_string": "1.02", "new_string": "1.2"}),
    ("Edit", {"file_path": "prices/cart.py", "old_string": "sum(nets)", "new_string": "sum(map(gross, nets))"}),
    *_shell("python -m pytest tests/test_cart.py -q", "python -m pytest -q", "git diff", "git diff --stat"),
    *_shell("git add prices/tax.py prices/cart.py", "git diff --cached --name-only"),
    *_shell("git commit -m \"$(cat <<'EOF'\nAdd tax to the total\n\nThe rate was mistyped too.\nEOF\n)\""),
    *_shell("git status", "git log -1 --stat"),
]


def prompts_for_job(hook):
    prompts = 0
    for tool, given in CALLS:
        while (answer := hook.call(tool, **given)).denial:
            assert "still pending" in answer.denial, answer.denial
            card = hook.card()
            hook.console.approve(card, scope={"shell.run": "rule", "files.edit": "run"}.get(card["tool"], "once"))
            prompts += 1
        hook.report(answer)
    return prompts
