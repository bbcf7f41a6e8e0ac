"""Benchmarks code mode: the model turns and tokens of a job of 50 calls, done with and without a script."""

import time

from agents.crews.usage import tokens_in
from bench.figures import Figure, process_status, process_tree
from console.workers.lanes import IDLE_SECONDS
from tests.support.consoles import Console
from tests.support.crews import Crews
from tests.support.models import ModelServer, Say, call, in_order

FILES = {f"{number}.txt": "line of text\n" * (40 + number) for number in range(50)}
TASK = "How many lines are there in 0.txt to 49.txt?"
SCRIPT = 'sum(files_read(path=f"{n}.txt")["text"].count("\\n") for n in range(50))'
WAITING = 8


def measure(folder):
    with Console(folder) as console, ModelServer() as model:
        crews, plain, coder = Crews(console, model), console.seat(files=FILES), console.seat(files=FILES)
        console.call("PATCH", f"/seats/{coder.name}", {"code_mode": True})
        reads = [call("files_read", path=path) for path in FILES]
        ways = {
            "a call a turn": (plain, reads),
            "all calls in one turn": (plain, [Say(calls=tuple(read.calls[0] for read in reads))]),
            "one script": (coder, [call("code_run", code=SCRIPT)]),
        }
        for way, (seat, replies) in ways.items():
            model.requests.clear()
            run = crews.finish(seat, in_order(*replies, Say("Done.")), task=TASK)
            assert run["status"] == "succeeded"
            yield Figure(f"50 reads, {way}: model turns", len(model.requests), "turns")
            sent = sum(tokens_in(asked.body) for asked in model.requests)
            yield Figure(f"50 reads, {way}: input in all, estimated", sent, "tokens")
        assert str(sum(text.count("\n") for text in FILES.values())) in crews.results(run)[0]
        yield from waiting(console, crews, coder)


def waiting(console, crews, seat):
    def at_rest():
        time.sleep(IDLE_SECONDS + 1)
        return process_status(console.process, "Threads"), len(process_tree(console.process.pid))

    for number in range(WAITING):
        seat.post("code.run", {"code": f"files_create(path='{number}.new', text='x')"})
    cards, suspended = crews.cards(WAITING), at_rest()
    # Compared with afterwards, since pools that grow with load keep their threads.
    for card in cards:
        console.answer(card, "deny")
    for what, during, after in zip(("threads", "processes"), suspended, at_rest(), strict=True):
        yield Figure(f"{what} that {WAITING} scripts waiting for approval add", during - after, "", at_most=0)
