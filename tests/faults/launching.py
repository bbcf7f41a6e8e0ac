"""A program that is launched again and again while faults happen, and an operator who lands its work.

Each launch commits a mark as the drafter's commands do, sends it to the counter, and leaves a process behind.
"""

from contextlib import suppress
from pathlib import Path

import httpx

from tests.faults.drafting import UNFINISHED, Drafter, commit_command
from tests.support.consoles import until

POLL_SECONDS = 0.1


class Launcher(Drafter):
    SUBJECT = "a launched agent's draft"

    def __init__(self, console, insist, counter):
        super().__init__(console, insist, private_hosts=[counter.host])
        # With a secret bound to the host, each request is an action of its own and not part of a tunnel.
        bound = {"value": "a key for the counter", "hosts": [counter.host], "seats": [self.seat.name]}
        console.call("PUT", "/secrets/COUNTER_KEY", bound)
        self._counter, self._drafts = counter, {}
        self._leftover = f"leftover-{console.folder.name}"
        # How each mark's program ended.
        self._exit_codes = {}

    def findings(self):
        yield from super().findings()
        yield from (f"{each['task']} never ended" for each in self.console.items("/launches", unfinished=True))
        for status in ("pending", *UNFINISHED):
            for action in self.console.items("/actions", seat=self.seat.name, status=status):
                yield f"{action['summary']} is stuck"
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if path.read_bytes().startswith(self._leftover.encode()):
                    yield f"process {path.parent.name} outlived its launch"

    def request_findings(self, marks):
        """It takes its own out of `marks`, which counts what the counter has seen."""
        for mark, exit_code in self._exit_codes.items():
            count = marks.pop((_sent(mark), "counter"), 0)
            if count > 1 or (exit_code == 0 and not count):
                yield f"{mark} was sent {count} times by a program that ended with {exit_code}"
            if count and not self.console.items("/audit", q=f'seat:{self.seat.name} "{_sent(mark)}"'):
                yield f"{mark} was sent with no record"

    def _write(self, run, mark):
        script = f"trap '' HUP; (exec -a {self._leftover} sleep 600) & {commit_command(mark)}"
        script += f" && curl -fsS -d x {self._counter.url}/{_sent(mark)}"
        place = {"draft": self._drafts[run]} if run in self._drafts else {"repository": str(self.seat.workspace)}
        body = {"seat": self.seat.name, "program": "bash", "arguments": ["-c", script], "task": mark, **place}
        # A launch has no idempotency key, so one that got no reply is looked for and not sent again.
        reply = self._insist(self.console.api, "POST", "/launches", json=body, once=True)
        launch = next((each for each in self._get("/launches")["items"] if each["task"] == mark), None)
        if reply is not None and (launch is None if reply.is_success else reply.status_code != httpx.codes.CONFLICT):
            self._flaws.append(f"{mark} was not launched: {reply.text}")
        if launch is None:
            return None
        self._drafts[run] = launch["draft"]
        path = f"/launches/{launch['id']}"
        launch = until(lambda: (now := self._get(path))["status"] == "ended" and now, every=POLL_SECONDS)
        self._exit_codes[mark] = launch["exit_code"]
        self.figures["launches cut off" if launch["exit_code"] is None else "launches ended"] += 1
        return launch["draft"] if launch["exit_code"] == 0 else None


def _sent(mark):
    """In the form that the workload's policy allows."""
    return mark.replace("mark-", "mark-allowed-launched-")
