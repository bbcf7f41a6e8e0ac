"""What a script can and cannot do between its calls."""

from pathlib import Path

import pytest

from agents.scripts import interpreter, tool
from agents.scripts.live import Script
from tests.support.consoles import until


def run(code):
    script = Script("id", "seat", code)
    for _ in range(tool.MAX_CALLS):
        if ended := interpreter.step(script, {}, lambda name: False):
            script.rest()
            return ended, script
    raise AssertionError("The script did not end.")


@pytest.mark.parametrize(
    ("code", "error"),
    [
        (f"open({__file__!r}).read()", "PermissionError"),
        ("import os\nos.environ", "not supported"),
        ("import subprocess", "ModuleNotFoundError"),
        ("import time\ntime.sleep(60)", "not supported"),
        ("'a' * (65 << 20)", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("def f(:", "SyntaxError"),
        ("undefined", "NameError"),
        ("files_read('a.txt')", "keyword arguments"),
        ("b'bytes'", "plain JSON"),
        ("'a' * 40_000", "at most"),
        ("a = [1]\nfor _ in range(50): a = [a, a]\na", "at most"),
        ("a = [1]\nfor _ in range(50): a = [a, a]\nfiles_read(path=a)", "at most"),
    ],
)
def test_a_script_has_nothing_but_its_calls_and_a_little_room(code, error):
    assert error in run(code)[0].traceback


def test_time_is_counted_across_calls_and_its_end_cannot_be_caught(monkeypatch):
    monkeypatch.setattr(tool, "MAX_SECONDS", 0.3)
    code = "while True:\n  try:\n    for _ in range(500_000): pass\n    files_list()\n  except BaseException: pass"
    assert "TimeoutError" in run(code)[0].traceback


def test_output_is_capped_and_a_value_becomes_json():
    ended, script = run("for _ in range(100): print('x' * 10_000)\n{1: (2, {3})}")
    assert (ended.value, len(script.output)) == ({"1": [2, [3]]}, interpreter.KEPT_LENGTH)


def test_one_process_serves_a_scripts_steps_until_it_rests():
    def children():
        return {pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()}

    before, script, seen = children(), Script("id", "seat", "[f(n=n) for n in range(9)]"), []
    for step in range(4):
        interpreter.step(script, {}, lambda name: False)
        seen.append(children() - before)
        if step == 2:
            script.rest()
    script.rest()
    assert len(seen[0]) == 1
    assert seen[0] == seen[1] == seen[2] != seen[3]
    assert script.wanted == ("f", {"n": 3})
    until(lambda: children() <= before)
