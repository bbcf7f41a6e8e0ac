"""It runs in a process of its own, since an audit hook cannot be removed."""

import json
import os
import subprocess
import sys

from tests.support.consoles import ROOT

BURST = """
import asyncio, json, os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from console.web import affinity

def own():
    return sorted(os.sched_getaffinity(0))

def of_program():
    command = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
    return json.loads(subprocess.check_output(command))

def of_thread():
    with ThreadPoolExecutor() as pool:
        return pool.submit(own).result()

async def while_busy(look):
    while len(own()) > 1:
        affinity.count_call()
        await asyncio.sleep(0)
    return look()

async def main():
    affinity.count_call()
    seen = {"at first": own()}
    for look in (own, of_program, of_thread):
        seen[look.__name__] = await while_busy(look)
    await while_busy(own)
    while own() != seen["at first"]:
        await asyncio.sleep(0.01)
    print(json.dumps(seen))

asyncio.run(main())
"""


def test_a_busy_thread_keeps_to_one_core_until_the_load_ends_and_nothing_inherits_that():
    seen = json.loads(subprocess.check_output([sys.executable, "-c", BURST], cwd=ROOT, timeout=60))

    assert len(seen.pop("own")) == 1
    assert seen == dict.fromkeys(("at first", "of_program", "of_thread"), sorted(os.sched_getaffinity(0)))
