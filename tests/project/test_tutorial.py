"""The tutorial, typed into bash as far as it needs no agent program."""

import re
import shlex
import subprocess

from tests.support.consoles import COMMAND, PATIENCE_SECONDS, ROOT


def test_the_tutorial_does_what_it_says(console, tmp_path):
    text = (ROOT / "docs/tutorial.md").read_text().partition("## 6.")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    identity = {f"GIT_{who}_{what}": "a@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}

    def typed(lines, folder):
        command = ["bash", "-ec", f'seatwarden() {{ {shlex.join(COMMAND)} "$@"; }}\n{lines}']
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(
            command, cwd=folder, env=console.environment | identity, timeout=PATIENCE_SECONDS, **options
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    printed = typed(script, tmp_path)
    readme = tmp_path / "practice/README.md"

    assert "API_TOKEN=seatwarden-placeholder" in printed and (readme.parent / ".env").read_text() not in printed
    assert readme.read_text() == "# Practice\nRun the tests with make.\n"
    assert typed("git log --format=%s", readme.parent) == "Say how to test\nStart\n"
    typed(re.search(r"seatwarden action undo \w+", printed)[0], readme.parent)
    assert (readme.read_text(), typed("git log --format=%s", readme.parent)) == ("# Practice\n", "Start\n")
