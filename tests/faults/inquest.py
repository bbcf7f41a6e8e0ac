"""What must hold once the faults are over. Each finding is one line that names the action."""

import json
from collections import Counter, defaultdict

from tests.faults.workload import COMMAND_LEDGERS, LEDGER, MARK, UNFINISHED, Fate

ENDINGS = {f"action.{status}" for status in ("succeeded", "failed", "denied", "expired", "cancelled", "unknown")}
PLACES = {"files.edit": [LEDGER], "shell.run": COMMAND_LEDGERS, "web.request": ["counter"]}


def findings(workload):
    console = workload.console
    yield from workload.surprises
    for drafter in workload.drafters:
        yield from drafter.findings()
    if (verification := console.cli("audit", "verify", check=False)).returncode:
        yield verification.stderr
    stories = defaultdict(list)
    for line in console.cli("audit", "export").stdout.splitlines():
        if action_id := (event := json.loads(line)).get("action"):
            stories[action_id].append(event["event"])
    in_drafts = {drafter.seat.name for drafter in workload.drafters}
    actions = {key: each for key, each in stored_actions(console).items() if each["seat"] not in in_drafts}
    marks = Counter((seen.target.removeprefix("/"), "counter") for seen in workload.counter.requests)
    yield from workload.launcher.request_findings(marks)
    for seat in workload.seats:
        for path in seat.workspace.iterdir():
            if path.name not in (LEDGER, *COMMAND_LEDGERS):
                yield f"{path} was left behind"
            marks.update((mark, path.name) for mark in MARK.findall(path.read_text()))

    for deed in workload.deeds:
        action = actions.pop(deed.action["id"], None) if deed.action else None
        if action is None:
            yield f"{deed.mark}: {'acknowledged, and then lost' if deed.action else 'never accepted'}"
            continue
        counts = [marks.pop((deed.mark, place), 0) for place in PLACES[deed.tool]]
        for flaw in _flaws(deed, action, counts, stories[action["id"]]):
            yield f"{deed.mark} ({deed.tool}, {action['status']}, {action['error']}): {flaw}"
        deed.action = action
    yield from (f"{mark}: an effect that nobody asked for" for mark in marks)
    strays = (action for action in actions.values() if action["tool"] != "files.list")
    yield from (f"{action['summary']}: a second action for one call" for action in strays)


def stored_actions(console):
    actions, cursor = {}, ""
    while cursor is not None:
        page = console.call("GET", "/actions", cursor=cursor)
        actions |= {action["id"]: action for action in page["items"]}
        cursor = page["next"]
    return actions


def _flaws(deed, action, counts, story):
    status, count = action["status"], max(counts)
    if status in UNFINISHED:
        yield "stuck"
    elif sum(event in ENDINGS for event in story) != 1:
        yield f"not one outcome in {story}"
    if deed.action["status"] not in (status, "unknown", *UNFINISHED):
        yield f"its agent was told {deed.action['status']}"
    if not set(counts) <= _possible_counts(action):
        yield f"took effect {counts} times"
    if story[:1] != ["action.requested"] or story.count("action.requested") != 1:
        yield f"not one intent at the start of {story}"
    if count and deed.fate != Fate.ALLOWED and (deed.fate == Fate.REFUSED or "approval.given" not in story):
        yield "took effect unapproved"
    if count and status == "unknown" and deed.tool != "web.request":
        yield "changed files, and its journal did not settle it"


def _possible_counts(action):
    if action["status"] != "succeeded":
        return {0, 1} if action["status"] == "unknown" else {0}
    # A command that met the full disk itself has said so, and has written what it could.
    return {0, 1} if "No space left" in (action["result"] or {}).get("output", "") else {1}
