"""An agent that works in one draft after another while faults happen, and an operator who lands each of its changes.

Each command adds a mark to three files and commits them, so a landing that was applied in part shows.
"""

import itertools
from collections import Counter
from enum import StrEnum

import httpx

from tests.support.consoles import checked
from tests.support.projects import sh

LEDGERS = ("first.txt", "second.txt", "third.txt")
COMMANDS_PER_DRAFT = 2
UNFINISHED = ("queued", "running")


class Stage(StrEnum):
    LANDING = "landing"
    MAKING = "making"
    USING = "using"


def commit_command(mark):
    # A kill or a full disk may have cut off the last command, with git's locks held or half of a line written.
    command = "find .git -name '*.lock' -delete && git reset -q --hard"
    return f"{command} && echo {mark} | tee -a {' '.join(LEDGERS)} && git -c user.name=a -c user.email=a commit -qam x"


class Drafter:
    SUBJECT = "a draft"

    def __init__(self, console, insist, **choices):
        self.console, self._insist = console, insist
        self.seat = console.seat(dict.fromkeys(LEDGERS, ""), preset="draft", **choices)
        sh(self.seat.workspace, "git init -qb main --template=; git add -A; git commit -qm first")
        self.stage, self.figures = None, Counter()
        self._marks, self._flaws = [], []

    def work(self, ending):
        for count in itertools.takewhile(lambda _: not ending.is_set(), itertools.count()):
            run, mark = f"run-{count // COMMANDS_PER_DRAFT}", f"mark-{count:05}"
            self.stage = Stage.USING if count % COMMANDS_PER_DRAFT else Stage.MAKING
            draft = self._write(run, mark)
            self.stage = None
            if draft:
                self._marks.append(mark)
                self._land(draft, mark)

    def findings(self):
        yield from self._flaws
        for name in LEDGERS:
            counts = Counter((self.seat.workspace / name).read_text().split())
            yield from (f"{mark} is in {name} {counts[mark]} times" for mark in self._marks if counts[mark] != 1)
        if left := sh(self.seat.workspace, "git fsck --no-dangling; find . -name '*.lock' -o -name '.seatwarden*'"):
            yield f"a landing left {left} behind"
        for draft in self.console.items("/drafts"):
            if not (self.console.home / "drafts" / draft["id"] / "origin.json").exists():
                yield f"the draft of {draft['run_name']} has no files"

    def _write(self, run, mark):
        """The draft's id, if the commit was acknowledged."""
        headers = {"Idempotency-Key": mark, "Seatwarden-Run": run}
        call = {"tool": "shell.run", "args": {"command": commit_command(mark)}, "wait": 0}
        action = checked(self._insist(self.seat.api, "POST", "/actions", json=call, headers=headers))
        while action["status"] in UNFINISHED:
            action = self._get(f"/actions/{action['id']}", wait=1)
        drafts = self._get("/drafts")["items"]
        if action["status"] != "succeeded" or action["result"]["exit_code"] != 0:
            return None
        return next(draft["id"] for draft in drafts if draft["run_name"] == run)

    def _land(self, draft, mark):
        """A refusal must leave the workspace untouched, and the landing possible once the fault is over."""
        while not self._has_landed(mark):
            review = self._insist(self.console.api, "GET", f"/drafts/{draft}")
            if review.status_code == httpx.codes.CONFLICT:
                continue
            if (shown := checked(review))["conflicts"] or not shown["files"]:
                return self._flaws.append(f"{mark} cannot land: {shown}")
            self.stage = Stage.LANDING
            self._insist(self.console.api, "POST", f"/drafts/{draft}/land", json={"digest": shown["digest"]}, once=True)
            self.stage = None
        self.figures[f"landings of {self.SUBJECT}"] += 1
        return None

    def _has_landed(self, mark):
        while any(each["status"] in UNFINISHED for each in self._get("/actions", seat=self.seat.name)["items"]):
            pass
        # Each file, its staged version and its committed one.
        shown = [f"grep -c {mark} {name}; git show :{name} HEAD:{name} | grep -c {mark}" for name in LEDGERS]
        counts = sh(self.seat.workspace, f"set +e; {'; '.join(shown)}; true").split()
        if counts not in (["0", "0"] * len(LEDGERS), ["1", "2"] * len(LEDGERS)):
            self._flaws.append(f"{mark} landed in part: {counts}")
        return set(counts) != {"0"}

    def _get(self, path, **query):
        return checked(self._insist(self.console.api, "GET", path, params=query))
