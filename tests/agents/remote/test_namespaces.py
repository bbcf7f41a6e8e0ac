"""A console and a runner on two machines, which are network namespaces joined by a virtual cable."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.consoles import ROOT, Console, until
from tests.support.runners import EVERYTHING, Runner

NEAR, FAR = "10.77.0.1", "10.77.0.2"


def test_a_console_works_with_a_runner_on_another_machine(tmp_path):
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    command = ["unshare", *as_root, "--net", sys.executable, "-m", __name__, str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "far" / "root" / "b.txt").read_text() == "one\n"


def ip(line, prefix=()):
    subprocess.run([*prefix, "ip", *line.split()], check=True, env={"PATH": f"{os.defpath}:/usr/sbin:/sbin"})


def across_the_cable(folder):
    """Runs in the near namespace. The far one lasts for as long as the process that holds it."""
    holding = ["unshare", "--net", "sh", "-c", "echo; cat"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        there = ("nsenter", "--target", str(holder.pid), "--net")
        ip("link set lo up")
        ip(f"link add near type veth peer name far netns {holder.pid}")
        for end, address, prefix in (("near", NEAR, ()), ("far", FAR, there)):
            ip(f"address add {address}/30 dev {end}", prefix)
            ip(f"link set {end} up", prefix)
        with Console(folder) as console, Runner(folder / "far", *EVERYTHING, host=FAR, prefix=there) as runner:
            seat = runner.pair(console).seat({"a.txt": "one\n"})
            assert seat.act_approved("shell.run", command="cp a.txt b.txt")["status"] == "succeeded"
            runner.stop()
            assert seat.act("files.read", path="b.txt")["error"]["code"] == "runner_offline"
            runner.start()
            until(lambda: runner.check()["status"] == "online")
            assert seat.act("files.read", path="b.txt")["result"]["text"] == "one\n"


if __name__ == "__main__":
    across_the_cable(Path(sys.argv[1]))
