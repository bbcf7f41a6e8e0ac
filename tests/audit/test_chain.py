"""The vectors here are frozen. If one fails, the change has made existing chains unverifiable."""

from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from audit.chain import GENESIS, Row, event_hash, link, payload_digest
from audit.checkpoints import Checkpoint
from audit.exportfile import verify_file

SALT = bytes(range(16))
PAYLOAD = '{"summary":"edit é.txt"}'
DIGEST = "23402cb84785c64bcede251e50edd49e2073defadb16cac6652babcd22548929"
HASH = "3458aa8563e6ceb48488124ac3e6416146b00ec537dbd00a18d58322d8f636c2"
PUBLIC_KEY = "03a107bff3ce10be1d70dd18e74bc09967e4d6309ba50d5f1ddc8664125531b8"
SIGNATURE = (
    "b865ff7aa940294179076cff72ec5fe90b8a4d27c8450c99a896c822efd80621"
    "b8bf33dcb7e285791ca7cc5822552210e9af58f44bdea1ad9b7c49ee51a7da04"
)
LABELS = ("action.requested", "seat", "builder", "", "5f2c9e01ab34cd56ef789012", "files.edit", "ask")
ROW = Row(1, 1, 1_700_000_000_000_000, *LABELS, GENESIS, bytes.fromhex(DIGEST), b"", SALT, PAYLOAD)


def test_the_payload_digest_is_frozen():
    assert payload_digest(SALT, PAYLOAD).hex() == DIGEST


def test_the_event_hash_is_frozen():
    assert event_hash(ROW).hex() == HASH


def test_the_signed_form_of_a_checkpoint_is_frozen():
    key = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
    assert Checkpoint(1, 1, HASH, 1_700_000_001_000_000).signed(key).signature == SIGNATURE


def test_an_export_of_the_first_version_still_verifies():
    assert verify_file(Path(__file__).with_name("version1.jsonl"), PUBLIC_KEY).count == 1


def test_moving_text_between_neighbouring_fields_changes_the_hash():
    assert event_hash(ROW._replace(seat="build", run="er")) != event_hash(ROW)


def test_a_label_cannot_hold_the_separator():
    with pytest.raises(ValueError, match="NUL"):
        link(1, GENESIS, 0, ("a", "b", "c\0d", "", "", "", ""), "{}")


def test_equal_payloads_have_different_digests():
    assert link(1, GENESIS, 0, LABELS, "{}").digest != link(1, GENESIS, 0, LABELS, "{}").digest
