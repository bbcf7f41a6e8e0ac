"""Runs one graph on a ComfyUI server over its HTTP API: queues it, waits for it, and withdraws it when told to.

A graph is sent once. Once it may have begun, anything but its entry in the server's history is `Uncertain`.
"""

import json
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import orjson

from agents.comfy.graphs import Json
from agents.confine.egress import client as http
from agents.confine.egress.deadline import CALL_SECONDS, Deadline
from agents.confine.egress.urls import parse_url
from agents.confine.reach import Reach
from agents.confine.stopping import NEVER_STOPPED
from agents.errors import Failed, Problem, Refused, Uncertain
from vault import store

POLL_SECONDS = 0.25
WITHDRAW_SECONDS = 10
MAX_FAILED_POLLS = 4
MAX_ERROR_LENGTH = 1500
CHECK = "It may have saved files or spent credits. Check before you repeat it."


def quoted(text: str) -> str:
    return store.redactor().text(text)[:MAX_ERROR_LENGTH]


@dataclass
class Job:
    url: str
    reach: Reach
    token: str = field(repr=False)
    # An older server ignores it, and answers with its own.
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    began: bool = False

    def submit(self, graph: Json, api_key: str) -> str:
        """Returns what is wrong with any outputs that the server leaves out, since it runs the others."""
        body = {"prompt": graph, "prompt_id": self.id, "extra_data": {"api_key_comfy_org": api_key} if api_key else {}}
        # Not to be cancelled: without the reply, the job could not be withdrawn.
        reply = self.send("/prompt", Deadline(CALL_SECONDS, NEVER_STOPPED), body)
        match reply.status, _json(reply):
            case 200, {"prompt_id": str(given)} as answer:
                self.id = given
                return _faults(answer)
            case 400, {"error": {"message": str(message)}} as answer:
                raise Failed("rejected", f"ComfyUI refused the workflow. {_faults(answer) or quoted(message)}")
            case 401 | 403, _:
                raise Failed("unauthorized", "ComfyUI refused the key, or wants one. Tell the operator.")
            case status, _ if 300 <= status < 500:
                raise Failed("bad_reply", f"{self.url} answered HTTP {status}. Ask the operator if ComfyUI is there.")
        raise Uncertain("bad_reply", f"ComfyUI answered HTTP {reply.status} and named no job. {CHECK}")

    def wait(self, seconds: int, cancelled: threading.Event, progress: Callable[[str], None]) -> Json:
        """The job's entry in the history."""
        deadline, failures, told = Deadline(seconds, cancelled), 0, ""
        while True:
            try:
                place = self._place(deadline)
                if not place:
                    return self._entry(deadline) or self._lost()
                failures = 0
                if place != told:
                    progress(f"ComfyUI: {(told := place)}\n")
            except (Failed, Refused) as failure:
                if failure.code == "cancelled":
                    return self._withdraw(failure.code, "The operator stopped the workflow.")
                if failure.code == "timed_out":
                    return self._withdraw(failure.code, f"The workflow did not finish in {seconds} seconds.")
                if (failures := failures + 1) == MAX_FAILED_POLLS:
                    raise Uncertain("server_lost", f"ComfyUI stopped answering during the workflow. {CHECK}") from None
            cancelled.wait(POLL_SECONDS)

    def send(self, path: str, deadline: Deadline, body: Json | None = None, binary: bool = False) -> http.Reply:
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {self.token}"} if self.token else {}
        )
        method, content = ("POST", orjson.dumps(body)) if body else ("GET", None)
        url = parse_url(self.url + path)
        return http.send(method, url, headers, content, self.reach, deadline, acts=bool(body), binary=binary)

    def _place(self, deadline: Deadline) -> str:
        """Asked before the history, since a job goes from the queue to the history in one step."""
        queue = self._read("/queue", deadline)
        for place, key in (("running", "queue_running"), ("queued", "queue_pending")):
            if not isinstance(items := queue.get(key), list):
                raise Failed("bad_reply", "ComfyUI's queue could not be read.")
            if any(isinstance(item, list) and item[1:2] == [self.id] for item in items):
                self.began |= place == "running"
                return place
        return ""

    def _entry(self, deadline: Deadline) -> Json | None:
        entry = self._read(f"/history/{quote(self.id, safe='')}", deadline).get(self.id)
        return entry if isinstance(entry, dict) else None

    def _lost(self) -> Json:
        raise Uncertain("job_lost", f"ComfyUI no longer knows the job: it restarted, or its queue was cleared. {CHECK}")

    def _withdraw(self, code: str, cause: str) -> Json:
        """Returns the entry of a job that ended by itself meanwhile."""
        deadline = Deadline(WITHDRAW_SECONDS, NEVER_STOPPED)
        try:
            waiting = self._place(deadline) == "queued"
            while place := self._place(deadline):
                # An older server interrupts whatever runs, so this is asked only while that is this job.
                order = (
                    ("/interrupt", {"prompt_id": self.id}) if place == "running" else ("/queue", {"delete": [self.id]})
                )
                self.send(order[0], deadline, order[1])
                time.sleep(POLL_SECONDS)
            entry = self._entry(deadline)
        except Problem:
            raise Uncertain(code, f"{cause} ComfyUI did not confirm that it stopped, so it may still run.") from None
        if entry and "execution_interrupted" not in events_of(entry):
            return entry
        if waiting and not (entry or self.began):
            raise Failed(code, f"{cause} It was taken from ComfyUI's queue before it began.")
        raise Uncertain(code, f"{cause} ComfyUI broke it off part of the way. {CHECK}")

    def _read(self, path: str, deadline: Deadline) -> Json:
        reply = self.send(path, deadline)
        if reply.status != 200 or not isinstance(answer := _json(reply), dict):
            raise Failed("bad_reply", f"ComfyUI answered HTTP {reply.status}.")
        return answer


def events_of(entry: Json) -> dict[str, Json]:
    """What a history entry tells of the execution, by the name of each event."""
    return dict((entry.get("status") or {}).get("messages", ()))


def _faults(answer: Json) -> str:
    faults = (
        f"{node.get('class_type')} (node {key}): {error.get('message')}: {error.get('details')}."
        for key, node in (answer.get("node_errors") or {}).items()
        for error in node.get("errors", ())
    )
    return quoted(" ".join(faults))


def _json(reply: http.Reply) -> Any:
    """ComfyUI writes JSON as Python does, so any job in its queue, whoever sent it, may hold a NaN."""
    with suppress(ValueError, RecursionError):
        # What the second step refuses could not be stored.
        return orjson.loads(json.dumps(json.loads(reply.body or b"", parse_constant=lambda _: None)))
    return None
