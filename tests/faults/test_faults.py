import json
import subprocess
import sys

import pytest

from tests.support.consoles import ROOT
from tests.support.modes import Mode


@pytest.mark.parametrize("mode", [mode.value for mode in Mode])
def test_nothing_is_lost_doubled_or_stuck_after_kills_and_a_full_disk(mode):
    command = [sys.executable, "-m", "tests.faults", "--kills", "5", "--mode", mode]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr[-5000:]
    figures = json.loads(done.stdout)
    assert figures["succeeded"] and figures["full disks"] and figures["landings of a draft"]


@pytest.mark.parametrize(("options", "applying"), [(["20"], "approvals"), (["15", "--drafts"], "landings")])
def test_git_stays_whole_and_the_operator_loses_nothing_in_random_interleavings(options, applying):
    command = [sys.executable, "-m", "tests.faults.interleavings", "--sequences", *options]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr[-5000:]
    figures = json.loads(done.stdout)
    assert all(figures[f"{kind} {outcome}"] for kind in (applying, "undos") for outcome in ("done", "refused"))
