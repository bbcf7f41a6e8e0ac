import json
import subprocess
import sys

from tests.consoles import ROOT


def test_nothing_is_lost_doubled_or_stuck_after_kills_and_a_full_disk():
    done = subprocess.run(
        [sys.executable, "-m", "tests.faults", "--kills", "5"], cwd=ROOT, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr[-5000:]
    figures = json.loads(done.stdout)
    assert figures["succeeded"] and figures["full disks"]
