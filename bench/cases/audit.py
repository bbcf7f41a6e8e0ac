"""Benchmarks pages, searches, verification and export with a million audit events, against ten thousand."""

import subprocess
import sys
from urllib.parse import quote

from bench.figures import Figure, process_status, side_by_side, timed
from bench.load import page_reader
from tests.support.consoles import Console

FEW, MANY = 10_000, 1_000_000
SEARCHES = ("", "billing", "src/api/invoice", "seat:seat-7 verdict:ask", '"git push" -make', "verdict:deny tool:files")
# Common terms that seldom meet.
SEARCHES += ("read edit", "-event:action -event:approval", '"git push origin" read')
FILL = "from console import boot; boot.setup(); from bench.audit_data import fill; fill({})"


def measure(folder):
    with _filled(folder / "few", FEW) as few, _filled(folder / "many", MANY) as many:
        readers = page_reader(few), page_reader(many)
        searches = (f"audit?q={quote(search)}" for search in SEARCHES)
        for path in ("", "approvals", "audit/file?path=src", *searches):
            small, large = side_by_side(*(lambda read=read, path=path: read(path) for read in readers), share=0.95)
            yield Figure(f"/{path}, p95", large, "ms", at_most=100)
            yield Figure(f"/{path}, against {FEW:,} events", large / small, "x", at_most=2)

        rate = MANY / timed(lambda: many.cli("audit", "verify")) * 1000
        yield Figure("audit verify, start-up included", rate, "events/s", at_least=100_000)
        before = process_status(many.process, "VmRSS")
        with many.api.stream("GET", "/audit/export") as export:
            assert sum(chunk.count(b"\n") for chunk in export.iter_raw()) > MANY
        growth = (process_status(many.process, "VmHWM") - before) / 1024
        yield Figure("growth of the console's memory during a full export", growth, "MiB")


def _filled(folder, events):
    folder.mkdir()
    with Console(folder) as console:
        console.seat()
    subprocess.run([sys.executable, "-c", FILL.format(events)], env=console.environment, check=True)
    return console
