import json

import orjson
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from agents.errors import Failed
from agents.runner import redaction, signing
from agents.runner.messages import (
    FROM_CONSOLE,
    FROM_RUNNER,
    Capability,
    Fault,
    Pairing,
    Receipt,
    Report,
    Signed,
    Step,
    Work,
)
from agents.runner.pairing import ConsoleClaim, Exchange, RunnerClaim
from tests.support.generated import mostly_refused, unless_refused
from vault.redactor import Redactor
from vault.stream import Stream

KEY = Ed25519PrivateKey.generate()
HEX = st.binary(min_size=32, max_size=32).map(bytes.hex)
NAME = st.text("abcXYZ019", max_size=20)
ANY_TEXT = st.text(st.characters(exclude_categories=()))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=8,
)
CAPABILITIES = st.builds(
    Capability,
    step=st.sampled_from(Step),
    epoch=st.integers(0, 1000),
    expires=st.integers(0, 2**40),
    **dict.fromkeys(("runner", "digest", "nonce"), HEX),
    **dict.fromkeys(("seat", "tool", "action"), NAME),
)


@given(CAPABILITIES, st.data())
def test_a_signed_capability_reads_back_and_no_change_to_it_does(capability, data):
    signed = Signed.model_validate_json(signing.sign(capability, KEY).model_dump_json())
    assert signing.verified(Capability, signed, signing.public(KEY)) == capability
    assert signing.verified(Receipt, signed, signing.public(KEY)) is None
    at = data.draw(st.integers(0, len(signed.text) - 1))
    changed = signed.text[:at] + chr(ord(signed.text[at]) ^ data.draw(st.integers(1, 127))) + signed.text[at + 1 :]
    assert signing.verified(Capability, signed.model_copy(update={"text": changed}), signing.public(KEY)) is None


@mostly_refused
@given(
    st.sampled_from([FROM_CONSOLE, FROM_RUNNER]),
    st.sampled_from(["order", "stop", "answer", "pairing", "printed", "question", "reply"]),
    st.dictionaries(st.sampled_from(["text", "texts", "report", "receipt", "job", "spans", "share"]), JSON, max_size=2),
)
def test_any_message_is_either_refused_or_survives_being_sent_on(shapes, kind, fields):
    with unless_refused(ValueError):
        message = shapes.validate_json(json.dumps({"type": kind, **fields}))
    assert shapes.validate_json(message.model_dump_json()) == message


@mostly_refused
@given(st.dictionaries(ANY_TEXT, JSON, max_size=3))
def test_a_result_that_is_taken_can_be_stored(result):
    with unless_refused(ValueError):
        report = Report.model_validate_json(json.dumps({"done": {"result": result}}))
    assert orjson.loads(orjson.dumps(report.done.result)).keys() == result.keys()


@given(ANY_TEXT)
def test_any_problem_can_be_reported(message):
    sent = Report(fault=Fault.of(Failed("code", message))).model_dump_json()
    assert isinstance(Report.model_validate_json(sent).fault.problem(), Failed)


@given(st.binary(max_size=64))
def test_no_share_makes_a_proof_believed(share):
    ours, theirs = (Exchange(side, "123456", "certificate") for side in ("runner", "console"))
    ours.agree(Pairing(share=share))
    theirs.agree(ours.opening)
    assert ours.believed(ConsoleClaim, theirs.vouch(ConsoleClaim(key="0" * 64))) is None


def test_a_proof_cannot_be_sent_back_as_the_other_sides():
    console, runner = (Exchange(side, "123456", "certificate") for side in ("console", "runner"))
    console.agree(runner.opening)
    runner.agree(console.opening)
    proof = console.vouch(ConsoleClaim(key="0" * 64))
    assert runner.believed(ConsoleClaim, proof)
    assert console.believed(RunnerClaim, proof) is None


def test_a_runner_cannot_claim_an_epoch_that_the_database_could_not_advance():
    with pytest.raises(ValueError):
        RunnerClaim(key="0" * 64, epoch=2**31 - 1, seq=0, head="0" * 64)


VALUES = {"ONE": "correct-horse-battery", "LINES": "first line\nsecond line\nthird"}


@given(
    st.lists(st.sampled_from([*VALUES.values(), "\n", "é", "\udcff", "plain words "]), max_size=8), st.integers(1, 9)
)
def test_a_runner_masks_a_stream_as_the_vaults_own_redactor_would(pieces, size):
    ours, text = Redactor(VALUES), "".join(pieces)

    def ask(question):
        answer = redaction.answer(FROM_RUNNER.validate_json(question.model_dump_json()), ours)
        return FROM_CONSOLE.validate_json(answer.model_dump_json())

    stream = Stream(redaction.RemoteRedactor(Work(args={}, ask=True, hold=ours.longest_multiline), ask))
    shown = "".join(stream.feed(text[start : start + size]) for start in range(0, len(text), size)) + stream.close()
    assert shown == ours.text(text)
