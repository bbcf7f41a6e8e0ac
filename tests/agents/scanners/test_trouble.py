from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from agents.errors import Failed, Invalid
from agents.scanners import manage, running
from agents.scanners.scanner import Scanner
from tests.agents.scanners.test_scanners import program, sha256
from tests.support.consoles import PATIENCE_SECONDS


def test_a_scanner_that_has_hung_holds_one_thread_until_it_answers_again(home, tmp_path, monkeypatch):
    path = program(tmp_path, "read -r line; [ $line = quick ] || sleep 600")
    scanner = Scanner(name="picky", program=path, sha256=sha256(path))
    with monkeypatch.context() as patched, pytest.raises(Failed, match="ran out of time"):
        patched.setattr(running, "MAX_SECONDS", 0.1)
        running.findings(scanner, "slow", [])
    run, runs, entered, released = running.process.run, [], Event(), Event()

    def held(*args, **options):
        runs.append(args)
        entered.set()
        assert released.wait(PATIENCE_SECONDS)
        return run(*args, **options)

    monkeypatch.setattr(running.process, "run", held)
    with pytest.raises(Failed, match="ran out of time"):
        running.findings(scanner, "slow", [])
    with ThreadPoolExecutor(1) as thread:
        retry = thread.submit(running.findings, scanner, "quick", [])
        assert entered.wait(PATIENCE_SECONDS)
        with pytest.raises(Failed, match="on an earlier command"):
            running.findings(scanner, "other", [])
        released.set()

    assert (retry.result(), len(runs), scanner in running._hung) == ("", 1, False)


@pytest.mark.parametrize("script", [b"#!/bin/sh\r\nexit 0\r\n", b"\xef\xbb\xbf#!/usr/bin/awk -f\n{ next }\n"])
def test_a_script_saved_on_windows_is_refused_with_that_cause(home, tmp_path, script):
    (path := tmp_path / "picky").write_bytes(script)
    path.chmod(0o755)

    with pytest.raises(Invalid, match="Save it as plain UTF-8 with LF line ends"):
        manage.put("picky", {"program": f"{path} "})
