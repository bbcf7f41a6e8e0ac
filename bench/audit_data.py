"""Fills a database with realistic, validly chained audit events, much faster than the gate could produce them."""

import random
import time
from collections.abc import Iterator
from itertools import islice

import orjson

from audit import chain, index, table, verify
from audit.events import EventName
from audit.transaction import transactional

BATCH = 5000
ACTIONS_PER_RUN = 50
FOLDERS = ("src", "src/api", "src/models", "tests", "docs", "web/components")
NAMES = ("app", "billing", "cache", "invoice", "parser", "report", "router", "schema", "session", "worker")
COMMANDS = ("make test", "git status", "npm run lint", "pytest -q tests", "git push origin main")

Labels = tuple[str, str, str, str, str, str, str]


def fill(count: int, *, seats: int = 200, days: int = 30) -> None:
    """Append `count` events by `seat-0`, `seat-1` and so on, spread over the last days; then index and sign them."""
    step = days * 86_400_000_000 // count
    moment = time.time_ns() // 1000 - count * step
    events = islice(_events(random.Random(count), seats), count)
    while batch := list(islice(events, BATCH)):
        _append(batch, moment, step)
        moment += len(batch) * step
    index.catch_up()
    verify.advance_checkpoint()


@transactional
def _append(batch: list[tuple[Labels, dict[str, object]]], moment: int, step: int) -> None:
    seq, previous = table.head()
    rows = []
    for number, (labels, payload) in enumerate(batch):
        rows.append(
            chain.link(seq + 1 + number, previous, moment + number * step, labels, orjson.dumps(payload).decode())
        )
        previous = rows[-1].hash
    table.append(rows)


def _events(chance: random.Random, seats: int) -> Iterator[tuple[Labels, dict[str, object]]]:
    while True:
        seat, run = f"seat-{chance.randrange(seats)}", chance.randbytes(12).hex()
        for _ in range(ACTIONS_PER_RUN):
            action = chance.randbytes(12).hex()
            tool, summary, verdict = _request(chance)
            record = {"path" if tool.startswith("files.") else "command": summary.partition(" ")[2]}
            request: dict[str, object] = {
                "summary": summary,
                "rule": "no pushes" if verdict == "deny" else "preset:ask",
                "reason": f"The seat's policy says {verdict} for this kind of action.",
                "policy_version": 3,
                "digest": chance.randbytes(32).hex(),
                "mode": "executed",
                "request": record,
            }
            yield (EventName.ACTION_REQUESTED, "seat", seat, run, action, tool, verdict), request
            if verdict == "ask":
                yield (EventName.APPROVAL_GIVEN, "operator", seat, run, action, tool, ""), {"summary": summary}
            if verdict != "deny":
                outcome: dict[str, object] = {"summary": summary, "outcome": {"size": chance.randrange(20_000)}}
                yield (EventName.ACTION_SUCCEEDED, "console", seat, run, action, tool, ""), outcome


def _request(chance: random.Random) -> tuple[str, str, str]:
    path = f"{chance.choice(FOLDERS)}/{chance.choice(NAMES)}_{chance.randrange(100)}.py"
    kind = chance.random()
    if kind < 0.6:
        return "files.read", f"read {path}", "allow"
    if kind < 0.8:
        return "files.edit", f"edit {path}", "ask"
    command = chance.choice(COMMANDS)
    return "shell.run", f"run {command}", "deny" if "push" in command else "allow"
