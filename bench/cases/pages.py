"""Benchmarks the pages with 200 seats and 1,000 pending approvals, and the time until a new card appears."""

import time

from bench.figures import Figure, percentile, side_by_side
from bench.load import page_reader
from tests.console.pages.browsing import Browsers, chromium, visit
from tests.support.consoles import Console

PAGES = {"dashboard": "", "approval queue": "approvals", "seat page": "seats/seat1"}
ARRIVALS = 20
NOTE_ARRIVALS = """new MutationObserver(changes => {
    if (changes.some(change => change.addedNodes.length)) window.arrived = Date.now();
}).observe(document.getElementById("cards"), { childList: true })"""


def measure(folder):
    for name in ("small", "large"):
        (folder / name).mkdir()
    with Console(folder / "small") as small, Console(folder / "large") as large:
        yield _arrival(small)
        # Just enough to fill each page once, so that the two differ only in what is not shown.
        _fill(small, seats=24, pending_each=2)
        _fill(large, seats=200, pending_each=5)
        readers = [page_reader(small), page_reader(large)]
        for name, path in PAGES.items():
            few, many = side_by_side(*(lambda read=read, path=path: read(path) for read in readers), share=0.95)
            yield Figure(f"{name}, p95", many, "ms", at_most=100)
            yield Figure(f"{name}, against 24 seats and 48 approvals", many / few, "x", at_most=2)


def _fill(console, seats, pending_each):
    made = [console.seat(name=f"seat{number + 1}") for number in range(seats)]
    for seat in made:
        for number in range(pending_each):
            seat.act("files.create", path=f"{number}.txt", text="text\n" * 20)
    for _ in range(40):
        made[0].act("files.list")


def _arrival(console):
    seat, times = console.seat(name="arrivals"), []
    with chromium() as launched:
        page = visit(Browsers(launched).signed_in(console), "approvals")
        page.evaluate(NOTE_ARRIVALS)
        for number in range(ARRIVALS):
            # The page rests after each change, and this is the time of a card that finds it rested.
            page.wait_for_timeout(300)
            began = time.time()
            action = seat.act("files.create", path=f"{number}.txt", text="text\n")
            page.locator(".card").wait_for()
            times.append(page.evaluate("arrived") - 1000 * began)
            console.answer(action, "deny")
            page.locator("#none-waiting").wait_for()
    console.reset()
    return Figure("from an agent's request to its card on the page, p50", percentile(times), "ms", at_most=50)
