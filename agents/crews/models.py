"""The database models for built-in runs: providers, profiles, conversations, messages, accounts and schedules.

They hold everything that a run needs to continue, so no step depends on a process staying alive.
"""

from enum import StrEnum

from django.db import models
from django.utils import timezone

from agents import ids
from agents.crews.call_text import as_words, subject_of
from agents.fields import Document, RedactedDocument
from agents.models import Run, Seat


class Kind(StrEnum):
    OPENROUTER = "openrouter"
    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    OLLAMA = "ollama"
    OPENAI_COMPATIBLE = "openai-compatible"
    CODEX = "codex"


class Role(StrEnum):
    INSTRUCTIONS = "instructions"
    OPERATOR = "operator"  # the task, and each later message
    MODEL = "model"
    TOOL = "tool"  # one call of the model message before it, with its result
    CONSOLE = "console"  # from the console to the model
    NOTE = "note"  # from the console to the operator; no model sees it
    PROGRAM = "program"  # what a launched program added to a prompt, or asked on the side


# However long the history grows.
ALWAYS_SENT = (Role.INSTRUCTIONS, Role.OPERATOR)


class Provider(models.Model):
    name = models.TextField(primary_key=True)
    kind = models.TextField()
    # Empty for Codex, unless it is to use another server than its own.
    url = models.TextField()
    # The name of its key in the vault.
    secret = models.TextField(default="")
    # Overrides what the price list says of its models' context windows.
    context_tokens = models.IntegerField(null=True)
    # The operator's prices, by model. They override the price list.
    prices = Document(default=dict)


class SignIn(models.Model):
    """The hash of a token that a provider gave to one of a seat's launched agents."""

    seat = models.ForeignKey(Seat, models.CASCADE, related_name="+", db_index=False)
    provider = models.TextField()
    digest = models.TextField()
    subscription = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["seat", "provider", "digest"], name="one_row_per_token")]


class CallUnderWay(models.Model):
    """A launched run's model call that has no record yet, with what to record and charge if the console dies first."""

    id = models.TextField(primary_key=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    payload = RedactedDocument()
    spent = Document()


class Profile(models.Model):
    """What a seat's built-in runs start from."""

    seat = models.OneToOneField(Seat, models.CASCADE, primary_key=True)
    model = models.TextField(default="")
    instructions = models.TextField(default="")
    skills = Document(default=list)
    # The other seats on which its runs may start children.
    delegates = Document(default=list)
    run_budget = Document(default=dict)
    day_budget = Document(default=dict)
    # Of the AGENTS.md that the operator trusted.
    trusted_digest = models.TextField(default="")


class Conversation(models.Model):
    """What a built-in run needs to go on. A launched run has one too, only to hold its transcript."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True)
    task = RedactedDocument()
    model = models.TextField()
    # The action that delegated it.
    origin = models.TextField(default="", db_index=True)
    output = RedactedDocument(null=True)
    error = RedactedDocument(null=True)

    paused = models.BooleanField(default=False)
    # The action that asks the operator to raise a budget for it.
    card = models.TextField(default="")
    # The operator's messages that the model has yet to be shown.
    inbox = RedactedDocument(default=list)
    # While a worker waits for the model: the accounts in which the turn's cost is set aside.
    holds = Document(null=True)
    # It goes on no sooner than this, for that reason.
    due = models.DateTimeField(null=True)
    delay = models.TextField(default="")
    attempts = models.IntegerField(default=0)

    # Turns before this message no longer fit. The window is set once the provider has refused a longer prompt.
    first_kept = models.BigIntegerField(default=0)
    window = models.IntegerField(null=True)
    # Set once the provider has refused a prompt with pictures.
    text_only = models.BooleanField(default=False)
    # The digest of the last call, if it failed, and how many times running it did.
    failing = models.TextField(default="")
    repeats = models.IntegerField(default=0)
    updated = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["run"], condition=models.Q(holds__isnull=False), name="conversation_in_turn")]


class Message(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    role = models.TextField()
    # None for a call that has no result yet.
    text = RedactedDocument(null=True)
    # A model's reply as its provider wants it back, with any signed reasoning.
    native = RedactedDocument(null=True)

    call_id = models.TextField(default="")
    tool = models.TextField(default="")
    args = RedactedDocument(null=True)
    # What the gate is given. Never served, and dropped with the result.
    exact_args = Document(null=True)
    # Chosen and stored before the gate sees the call, so that after a crash the same action is found again.
    action_id = models.TextField(default="")
    failed = models.BooleanField(default=False)
    # Whether the result has pictures. They stay in the action, and expire with it.
    pictured = models.BooleanField(default=False)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["conversation", "id"], name="message_by_run"),
            models.Index(fields=["conversation", "id"], condition=models.Q(text=None), name="message_unanswered"),
        ]

    @property
    def subject(self) -> str:
        """For a call that has no action: its command, path or the like."""
        return subject_of(self.args)

    @property
    def arguments(self) -> list[tuple[str, str]]:
        named = self.args if isinstance(self.args, dict) else {"input": self.args}
        return [(name, as_words(value)) for name, value in named.items()]


class Account(models.Model):
    """A budget, and what was spent of it: by one run with its children, or by one seat on one day."""

    id = models.TextField(primary_key=True)
    seat = models.TextField()
    day = models.DateField(null=True, db_index=True)
    # For a run: its limit in dollars is the operator's choice, and not the default.
    cost_chosen = models.BooleanField(default=False)
    limits = Document(default=dict)
    # For a run: the measures whose limits are its seat's, and change with the seat's profile.
    inherited = Document(default=list)
    # By measure: the most that the step could take for which a higher limit was last asked.
    needs = Document(default=dict)
    spent = Document(default=dict)
    # The part of `spent` that was not a child's on another seat.
    own = Document(default=dict)
    # By run: the most that its turn under way can cost.
    held = Document(default=dict)


class Schedule(models.Model):
    id = models.CharField(primary_key=True, max_length=ids.LENGTH, default=ids.new)
    seat = models.ForeignKey(Seat, models.PROTECT, related_name="+")
    task = RedactedDocument()
    model = models.TextField(default="")
    cron = models.TextField()
    timezone = models.TextField()
    # Of the run that proposed it. Each of its runs starts with this.
    taint = models.TextField(default="")
    # None while it is paused.
    due = models.DateTimeField(null=True, db_index=True)
    last_run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    # Why its last time passed without a run.
    skipped = models.TextField(default="")
