"""The message types of the protocol between a console and a runner. Each side rejects anything else.

A connection carries one exchange at a time: an order, then any output, questions and answers, then one reply.
"""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated, Literal, Self

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from agents.errors import Conflict, Failed, Invalid, Problem, Refused, Uncertain
from agents.policy.touches import Touch
from agents.tools.base import Json
from agents.tools.preview import Preview
from agents.tools.splice import Splice
from vault.redactor import Span

DEFAULT_PORT = 8732
# In bytes. The largest message is a question about the largest file that can be edited.
MAX_MESSAGE_BYTES = 32 << 20
MAX_DOCUMENT_BYTES = 4 << 20
RECEIPTS_AT_ONCE = 500

_PROBLEMS: dict[str, type[Problem]] = {kind.__name__: kind for kind in (Refused, Failed, Uncertain, Conflict, Invalid)}


def _storable(document: Json) -> Json:
    try:
        size = len(orjson.dumps(document))
    except TypeError as error:
        raise ValueError(str(error)) from None
    if size > MAX_DOCUMENT_BYTES:
        raise ValueError("it is too large")
    return document


def _storable_splice(splice: Splice) -> Splice:
    _storable(asdict(splice))
    return splice


Document = Annotated[Json, AfterValidator(_storable)]
Hex = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0, lt=2**31)]
# Safe as the name of a folder.
Name = Annotated[str, Field(pattern=r"^([A-Za-z0-9][A-Za-z0-9._-]{0,63})?$")]


class Message(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64"
    )


class Step(StrEnum):
    RESOLVE = "resolve"
    REHEARSE = "rehearse"
    ACT = "act"
    UNDO = "undo"
    STATUS = "status"
    SETTLE = "settle"
    REVOKE = "revoke"

    @property
    def has_receipt(self) -> bool:
        return self in (Step.REHEARSE, Step.ACT, Step.UNDO, Step.REVOKE)


class Signed(Message):
    """A message as the very text that was signed, so that nothing depends on how it is written out again."""

    text: str = Field(max_length=4096)
    signature: bytes = Field(max_length=64)


class Capability(Message):
    """The console's leave for one runner to take one step, once."""

    step: Step
    runner: Hex  # its public key
    epoch: Count
    seat: Name
    tool: Name
    action: Name
    digest: Hex  # of the order's job, and so of the arguments
    nonce: Hex
    expires: int
    start: Name = ""  # for a rehearsal or an act, the `Resolved.start` that came just before it


class Receipt(Message):
    """The runner's word for what became of one capability."""

    seq: Count
    previous: Hex  # the digest of the receipt before it
    capability: Capability
    report: Hex  # the digest of the report


class HiddenPathRule(Message):
    """A rule that denies `files.read`, or asks about it."""

    seat: str
    match: tuple[str, ...]
    when: str | None
    asks: bool = False


class Work(Message):
    """The job of a tool's step."""

    args: Json
    rehearsed: bool = False
    hiding: tuple[HiddenPathRule, ...] = ()
    variables: dict[str, str] = {}
    private_hosts: tuple[str, ...] = ()
    # What redaction needs to know of the console's vault: see `agents.runner.redaction`.
    ask: bool = False
    margin: Count = 0
    hold: Count = 0
    # For an act, the `Resolved.state` that was judged.
    state: str = ""


class Undoing(Message):
    """The job of an undo."""

    earlier: tuple[Name, ...] = ()  # the actions to undo after the capability's own, all or none


class StatusQuery(Message):
    """The job of a status step."""

    after: Count  # the last receipt that the console has checked
    forget: tuple[Name, ...] = ()  # actions whose working data is no longer needed


class Fault(Message):
    kind: Literal["Refused", "Failed", "Uncertain", "Conflict", "Invalid"]
    code: str = Field(pattern=r"^[a-z_]{1,40}$")
    message: str = Field(max_length=20_000)

    @classmethod
    def of(cls, problem: Problem) -> Self:
        kind = next((name for name, kind in _PROBLEMS.items() if isinstance(problem, kind)), "Failed")
        message = problem.message[:20_000].encode(errors="backslashreplace").decode()[:20_000]
        return cls.model_validate({"kind": kind, "code": problem.code, "message": message})

    def problem(self) -> Problem:
        return _PROBLEMS[self.kind](self.code, self.message)


class Resolved(Message):
    touches: tuple[Touch, ...] = Field(min_length=1)
    preview: Preview
    state: Hex
    record: Document
    failure: Fault | None
    start: Name  # new each time that the runner starts
    splice: Annotated[Splice, AfterValidator(_storable_splice)] | None = None


class Done(Message):
    # None when the runner stopped before it had one, and only its journal shows that the changes were made.
    result: Document | None
    record: Document = {}
    undoable: bool = False


class RunnerOptions(Message):
    """What a runner was started with."""

    root: str = Field(max_length=4096, pattern=r"^/[^\x00]*$")
    write: bool
    shell: bool
    network: bool


class Report(Message):
    """How a step ended. It has a fault, or the part that belongs to its step."""

    fault: Fault | None = None
    resolved: Resolved | None = None
    done: Done | None = None
    offer: RunnerOptions | None = None
    receipts: tuple[Signed, ...] = Field(default=(), max_length=RECEIPTS_AT_ONCE)
    head: Hex | None = None  # the digest of its last receipt


class Order(Message):
    type: Literal["order"] = "order"
    capability: Signed
    job: str


class Stop(Message):
    type: Literal["stop"] = "stop"


class Printed(Message):
    type: Literal["printed"] = "printed"
    text: str = Field(max_length=20_000)


class Question(Message):
    """What must be masked in these texts? They are UTF-8, in which a surrogate stands for an undecodable byte."""

    type: Literal["question"] = "question"
    texts: tuple[bytes, ...] = Field(max_length=1000)


class Answer(Message):
    type: Literal["answer"] = "answer"
    spans: tuple[tuple[Span, ...], ...]


class Reply(Message):
    type: Literal["reply"] = "reply"
    # A `Report`. It is empty once the console has let the runner forget it; the receipt stays.
    report: str
    receipt: Signed | None = None


class Pairing(Message):
    """One of the four turns of `agents.runner.pairing`."""

    type: Literal["pairing"] = "pairing"
    share: bytes = Field(default=b"", max_length=64)
    claim: str = Field(default="", max_length=1024)
    proof: bytes = Field(default=b"", max_length=32)
    refusal: Literal["", "closed", "wrong"] = ""


_LAZY = ConfigDict(defer_build=True)
FROM_CONSOLE: TypeAdapter[Order | Stop | Answer | Pairing] = TypeAdapter(
    Annotated[Order | Stop | Answer | Pairing, Field(discriminator="type")], config=_LAZY
)
FROM_RUNNER: TypeAdapter[Printed | Question | Reply] = TypeAdapter(
    Annotated[Printed | Question | Reply, Field(discriminator="type")], config=_LAZY
)
