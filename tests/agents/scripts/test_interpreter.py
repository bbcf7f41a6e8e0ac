"""What a script can and cannot do between its calls."""

import pytest

from agents.scripts import interpreter, tool
from agents.scripts.live import Script


def run(code):
    script = Script("id", "seat", code)
    for _ in range(tool.MAX_CALLS):
        if ended := interpreter.step(script, {}, lambda name: False):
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
