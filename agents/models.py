"""The database models for seats, runs, actions, grants, policy versions and host connections.

These rows are working state, and an action's row expires. The lasting record is the audit.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from agents import ids
from agents.fields import Document, RedactedDocument, first_text
from agents.policy.decisions import Preset
from agents.states import CONNECT_LANE, PROXY_LANE, UNFINISHED, SeatStatus, Status, Undo

DEFAULT_APPROVAL_SECONDS = 24 * 3600

# Every action asks for its folders several times, and a path is slow to make.
_path = lru_cache(maxsize=1024)(Path)


class Installation(models.Model):
    """The one row of what holds for every seat."""

    operator_token_hash = models.TextField(default="")
    stopped = models.BooleanField(default=False)
    policy_version = models.IntegerField(default=0)
    proxy = models.TextField(default="")
    # The gate reads this row for every action anyway, so finding that there are no scanners costs it no query.
    scanners = Document(default=list)
    scanner_signers = Document(default=list)


class PolicyVersion(models.Model):
    version = models.IntegerField(primary_key=True)
    toml = models.TextField()
    created = models.DateTimeField(default=timezone.now)


class WasmModule(models.Model):
    """An installed WebAssembly tool."""

    # Of its tool's name.
    PREFIX = "wasm."

    name = models.TextField(primary_key=True)
    manifest: Any = Document()
    # The seats that may call it. With none, all may.
    seats: Any = Document(default=list)
    # The module's bytes, compressed with gzip.
    packed = models.BinaryField()
    installed = models.DateTimeField(default=timezone.now)


class Connection(models.Model):
    """One host on one machine. Its token can propose seats, and do nothing else."""

    host = models.TextField()
    machine = models.TextField()
    mode = models.TextField()
    # Whether that is the console's own machine, so that its paths mean the same here.
    local = models.BooleanField()
    token_hash = models.TextField(unique=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["host", "machine"], name="one_connection_per_host")]


class Seat(models.Model):
    name = models.TextField(unique=True)
    token_hash = models.TextField(unique=True, null=True)
    status = models.TextField(default=SeatStatus.ACTIVE.value)
    preset = models.TextField(default=Preset.ASK.value)
    # Empty for a scratch folder, which is found from the data folder and so moves with it.
    chosen_workspace = models.TextField(default="")
    # The name of the runner whose root is its workspace. Empty for a seat that works on this machine.
    runner = models.TextField(default="")
    approval_seconds = models.IntegerField(default=DEFAULT_APPROVAL_SECONDS)
    private_hosts = Document(default=list)
    toolchains = Document(default=list)
    variables = Document(default=dict)
    git_folder = models.TextField(default="")
    # Empty unless a connection proposed the seat. The repository is a path on that machine.
    host = models.TextField(default="")
    machine = models.TextField(default="")
    mode = models.TextField(default="")
    repository = models.TextField(default="")
    # How many actions a day its outside agents may take. 0 is no limit.
    outside_actions = models.IntegerField(default=0)
    memory = models.BooleanField(default=False)
    code_mode = models.BooleanField(default=False)
    # The kinds of personal data that are kept from its models, and the key of their placeholders.
    mask = Document(default=list)
    mask_key = models.TextField(default="")
    created = models.DateTimeField(default=timezone.now)

    @property
    def folder(self) -> Path:
        return _path(settings.HOME, "seats", self.name)

    @property
    def workspace(self) -> Path:
        return _path(self.chosen_workspace) if self.chosen_workspace else _path(self.folder, "workspace")

    @property
    def place(self) -> str:
        """Where it works, as the operator is told."""
        return f"the root of runner {self.runner}" if self.runner else str(self.workspace)

    @property
    def proposed(self) -> bool:
        return self.status == SeatStatus.PROPOSED


class Run(models.Model):
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    seat = models.ForeignKey(Seat, models.PROTECT, related_name="runs", db_index=False)
    # Chosen by the client program. Empty for the seat's standing run.
    name = models.TextField()
    taint = models.TextField(default="")
    # The console drives it with a model. Only such a run has a parent, which delegated to it.
    built_in = models.BooleanField(default=False)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    read_only = models.BooleanField(default=False)
    started = models.DateTimeField(default=timezone.now)
    ended = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["seat", "name", "id"], name="run_by_name")]
        constraints = [
            models.UniqueConstraint(fields=["seat", "name"], condition=models.Q(ended=None), name="one_open_run")
        ]

    @property
    def label(self) -> str:
        """A short name. A host names a conversation by a UUID, whose start may be only the time."""
        is_uuid = len(self.name) == 36 and self.name.count("-") == 4 and " " not in self.name
        return self.name[-6:] if is_uuid else self.name


class Grant(models.Model):
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    run = models.ForeignKey(Run, models.CASCADE, related_name="grants")
    source = models.TextField()
    scope = models.TextField()
    expires = models.DateTimeField()


class HostTraffic(models.Model):
    """What a run's sandboxes have exchanged with one host."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="traffic", db_index=False)
    host = models.TextField()
    # Requests where the proxy reads them, and connections where it does not.
    requests = models.BigIntegerField()
    sent = models.BigIntegerField()
    received = models.BigIntegerField()
    last = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "host"], name="one_traffic_row_per_host")]


class Action(models.Model):
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    seat = models.ForeignKey(Seat, models.PROTECT, related_name="actions", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="actions", db_index=False)
    tool = models.TextField()
    lane = models.TextField()
    status = models.TextField()
    args = RedactedDocument()
    # What the tool is given. Never served, and dropped when the action ends.
    exact_args: Any = Document(null=True)
    # Of the request as the agent sent it; a repeat is recognised by this.
    request_digest = models.TextField()
    # It was put to the operator, and the agent has not been told how it ended.
    awaited = models.BooleanField(default=False)

    # Judged here and carried out by a host. An observed one is carried out whatever the verdict.
    advised = models.BooleanField(default=False)
    observed = models.BooleanField(default=False)
    # The host's name for the call, by which it reports the outcome.
    call_id = models.TextField(default="")
    # What the hook saw of the files on its side. Never served, and dropped when the action ends.
    sight: Any = Document(null=True)

    verdict = models.TextField()
    decision = RedactedDocument()
    # Policy's input, kept so that another policy can be tried on it.
    touches = Document(default=list, packed=True)
    taint = models.TextField(default="")
    preview = RedactedDocument(packed=True)
    # Of all that a card stands for: seat, tool, arguments and the state of the target.
    digest = models.TextField(default="")
    # Of an edit that was put to the operator: the lines that its card replaces, and then those that it did replace.
    splice: Any = Document(null=True)
    expires = models.DateTimeField(null=True)
    approval = RedactedDocument(null=True)

    # The operator cancelled it while it ran. The signal to its worker may come too late; this cannot.
    stop_asked = models.BooleanField(default=False)
    rehearsed = models.BooleanField(default=False)
    result = RedactedDocument(null=True)
    error = RedactedDocument(null=True)
    undo = models.TextField(default=Undo.NONE.value)
    # Its arguments, result and folder went to make room.
    dropped = models.BooleanField(default=False)
    created = models.DateTimeField(default=timezone.now)
    updated = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["status", "id"], name="action_by_status"),
            models.Index(fields=["seat", "id"], name="action_by_seat"),
            models.Index(fields=["run", "id"], name="action_by_run"),
            models.Index(fields=["run", "request_digest"], condition=models.Q(awaited=True), name="action_awaited"),
            models.Index(fields=["updated"], condition=models.Q(splice__isnull=False), name="action_spliced"),
            models.Index(fields=["run"], condition=models.Q(undo=Undo.POSSIBLE.value), name="action_undoable"),
        ]

    @property
    def folder(self) -> Path:
        return _path(settings.HOME, "actions", self.id)

    @property
    def summary(self) -> str:
        return first_text(self, "preview", "summary")

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def pending(self) -> bool:
        return self.status == Status.PENDING

    @property
    def is_for_workers(self) -> bool:
        """Otherwise an agent's host or the egress proxy carries it out."""
        return not self.advised and self.lane != PROXY_LANE

    @property
    def is_editable(self) -> bool:
        """Whether the operator can approve it with other arguments."""
        return self.is_for_workers and self.lane != CONNECT_LANE

    @property
    def answered(self) -> bool:
        """Whether its agent has nothing more to wait for."""
        return not self.pending if self.advised else self.finished

    @property
    def mode(self) -> str:
        return "observed" if self.observed else "advised" if self.advised else "executed"


class IdempotencyKey(models.Model):
    """Apart from its action, since a call that joins another brings a second key to it."""

    seat = models.ForeignKey(Seat, models.CASCADE, db_index=False)
    key = models.TextField()
    action = models.ForeignKey(Action, models.CASCADE, related_name="keys")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["seat", "key"], name="one_action_per_key")]


class Note(models.Model):
    """What a seat remembers across its runs."""

    # That of the action which proposed it, if one did.
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    seat = models.ForeignKey(Seat, models.CASCADE, related_name="+")
    text = RedactedDocument()
    # Of the run that proposed it, until the operator rewrites it.
    taint = models.TextField(default="")
    updated = models.DateTimeField(default=timezone.now)
