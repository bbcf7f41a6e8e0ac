"""It runs in a process of its own, since an audit hook cannot be removed."""

import json
import os
import subprocess
import sys

from tests.support.consoles import ROOT

BURST = """
import asyncio, json, os, subprocess, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from console.web import affinity

def own():
    return sorted(os.sched_getaffinity(0))

def of_program():
    command = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
    return json.loads(subprocess.check_output(command))

def start_threads(_):
    for _ in range(50):
        (thread := threading.Thread(target=int)).start()
        thread.join()

async def while_busy(look):
    while len(own()) > 1:
        affinity.count_call()
        await asyncio.sleep(0)
    return look()

async def main():
    affinity.count_call()
    seen = {"at first": own(), "busy": await while_busy(own), "program": await while_busy(of_program)}
    with ThreadPoolExecutor(1) as pool:
        await while_busy(lambda: pool.submit(own).result())
        while own() != seen["at first"]:
            await asyncio.sleep(0.01)
        seen["a thread that began meanwhile"] = pool.submit(own).result()
    # Python can switch threads inside any audit hook, and this one always does. No thread may die of that.
    sys.addaudithook(lambda *_: time.sleep(0))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(start_threads, range(8)))
    print(json.dumps(seen))

asyncio.run(main())
"""


def test_a_busy_thread_keeps_to_one_core_until_the_load_ends_and_no_program_inherits_that():
    done = subprocess.run([sys.executable, "-c", BURST], cwd=ROOT, timeout=60, capture_output=True, text=True)
    assert done.stderr == ""
    seen = json.loads(done.stdout)

    assert len(seen.pop("busy")) == 1
    everywhere = sorted(os.sched_getaffinity(0))
    assert seen == dict.fromkeys(("at first", "program", "a thread that began meanwhile"), everywhere)
