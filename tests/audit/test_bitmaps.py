import random
from datetime import UTC, datetime, timedelta

import pytest

from audit import bitmaps, index, removal
from audit.models import Bitmap
from audit.query import parse
from audit.search import Matches
from audit.timeline import Span
from bench.audit_data import fill
from tests.audit.history import found

TERMS = ["read", "edit", "billing", "bill", "src/api", '"git push origin"', "/app", "py", "verdict:ask,deny"]
TERMS += ["tool:files", "event:approval", "path:docs", "seat:seat-1", "nothing", "since:3d"]


@pytest.fixture(autouse=True)
def small_blocks(home, monkeypatch):
    monkeypatch.setattr(bitmaps, "BLOCK", 256)
    monkeypatch.setattr(bitmaps, "COMMON", 12)
    fill(900, seats=3, days=9)


def assert_agrees_with_the_index(monkeypatch, seed):
    chance = random.Random(seed)
    searches = [" ".join(chance.choice(["", "", "-"]) + term for term in chance.sample(TERMS, 3)) for _ in range(40)]
    by_bitmaps = [Matches(parse(text)).seqs(1000) for text in searches]
    with monkeypatch.context() as patched:
        patched.setattr(bitmaps, "flags", lambda query, span: None)
        assert by_bitmaps == [Matches(parse(text)).seqs(1000) for text in searches]
    assert sum(map(bool, by_bitmaps)) > 10


def test_bitmaps_find_what_the_index_finds_also_after_an_erasure_and_an_archiving(monkeypatch):
    assert set(Bitmap.objects.values_list("block", flat=True)) == {0, 1, 2}
    assert_agrees_with_the_index(monkeypatch, 1)

    [erased] = found("read tool:files", before=700, limit=1)
    removal.erase(erased)
    removal.archive(datetime.now(UTC) - timedelta(days=8))

    assert set(Bitmap.objects.values_list("block", flat=True)) == {1}
    assert erased not in found("src py", before=700)
    assert_agrees_with_the_index(monkeypatch, 2)


def test_common_terms_are_combined_without_listing_their_events(monkeypatch):
    index.catch_up()
    monkeypatch.setattr(bitmaps, "MAX_LISTED", 0)
    for text in ("read edit", "-event:action -event:approval"):
        assert bitmaps.flags(parse(text), Span(1, 767)) == "0"
    assert bitmaps.flags(parse("read edit"), Span(1, 900)) is None
