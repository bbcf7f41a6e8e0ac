"""`python -m tests.faults`: trials until there have been enough kills. Each prints the figures so far as JSON."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.faults import trial
from tests.support import consoles
from tests.support.modes import Mode

KILLS_PER_TRIAL = 25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--mode", type=Mode, choices=Mode, default=Mode.DEFAULT)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--patience", type=int, default=consoles.PATIENCE_SECONDS, help="seconds; more on a busy machine"
    )
    parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    return run_trials(options) if options.disk else on_small_disk()


def on_small_disk():
    """Run again in a mount namespace, with a tmpfs that no other program sees."""
    with tempfile.TemporaryDirectory(prefix="seatwarden-faults-") as folder:
        os.chmod(folder, 0o711)
        disk = f"{folder}/disk"
        mounts = ["--dev-bind", "/", "/", "--size", str(trial.DISK_BYTES), "--tmpfs", disk]
        again = [sys.executable, "-m", __package__, *sys.argv[1:], "--disk", disk]
        return subprocess.run(["bwrap", "--die-with-parent", *mounts, *again]).returncode


def run_trials(options):
    consoles.PATIENCE_SECONDS = options.patience
    total, log = Counter(), options.disk.with_name("console.log")
    for seed, done in enumerate(range(0, options.kills, KILLS_PER_TRIAL), options.seed):
        log.write_text("")
        kills, findings = min(KILLS_PER_TRIAL, options.kills - done), ["the trial broke off"]
        try:
            figures, findings = trial.run(options.disk, log, seed, kills, options.mode)
        finally:
            if findings:
                print(log.read_text(), f"With seed {seed}:", *findings, sep="\n", file=sys.stderr, flush=True)
        total.update(figures, findings=len(findings))
        print(json.dumps(total, sort_keys=True), flush=True)
    return min(total["findings"], 1)


sys.exit(main())
