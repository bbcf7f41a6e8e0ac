"""`make soak`: a constant rate of mixed actions for an hour, with a line of figures for each minute.

Memory and CPU are the console's own process's, from /proc. Latency counts from the moment at which a call was due.
"""

import argparse
import itertools
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.consoles import Console
from tests.support.sites import Reply, site

# No divisor in common with the number of calls, so that each seat takes every kind in turn.
SEATS = 21
POLICY = '[[rule]]\nname = "requests"\ndecision = "allow"\ntool = "web.request"\neven_if_tainted = true\n'
COLUMNS = ("minute", "actions", "failed", "p50 ms", "p99 ms", "CPU ms/action", "RSS MiB", "threads", "files", "load")


def calls(host):
    """Of every 20: 12 reads, 2 listings, 3 edits, 2 requests and a command."""
    read = ("files.read", {"path": "a.txt"})
    edit = ("files.edit", {"path": "b.txt", "old": "end", "new": ".end"})
    request = ("web.request", {"method": "POST", "url": f"http://{host}/"})
    listing, command = ("files.list", {}), ("shell.run", {"command": "wc -l a.txt"})
    others = (edit, listing, request, edit, command, listing, request, edit)
    return [read] * 4 + [call for other in others for call in (read, other)]


def act(seat, tool, args, due):
    reply = seat.post(tool, args, wait=60)
    return reply.json()["status"] == "succeeded", (time.monotonic() - due) * 1000


def usage(pid):
    """CPU seconds, resident MiB, threads and open files."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    resident = int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    return seconds, resident, int(fields[17]), len(os.listdir(f"/proc/{pid}/fd"))


def show(*cells):
    print(*(f"{cell:>13.1f}" if isinstance(cell, float) else f"{cell:>13}" for cell in cells), flush=True)


def soak(console, host, minutes, rate):
    console.set_policy(POLICY)
    files = {"a.txt": "a line of text\n" * 100, "b.txt": "end"}
    seats = [console.seat(files, preset="autonomous", private_hosts=[host]) for _ in range(SEATS)]
    work = zip(itertools.cycle(seats), itertools.cycle(calls(host)))
    show(*COLUMNS)
    with ThreadPoolExecutor(SEATS) as agents:
        for minute in range(1, minutes + 1):
            began, (before, *_) = time.monotonic(), usage(console.process.pid)
            sent = []
            for number, (seat, (tool, args)) in enumerate(itertools.islice(work, 60 * rate)):
                due = began + number / rate
                time.sleep(max(due - time.monotonic(), 0))
                sent.append(agents.submit(act, seat, tool, args, due))
            successes, latencies = zip(*(call.result() for call in sent), strict=True)
            after, *held = usage(console.process.pid)
            cuts = statistics.quantiles(latencies, n=100)
            cost = (after - before) * 1000 / len(sent)
            show(minute, len(sent), successes.count(False), cuts[49], cuts[98], cost, *held, os.getloadavg()[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--rate", type=int, default=20, help="actions a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Console(Path(folder)) as console, site({"*": Reply()}) as server:
        soak(console, server.host, options.minutes, options.rate)


if __name__ == "__main__":
    main()
