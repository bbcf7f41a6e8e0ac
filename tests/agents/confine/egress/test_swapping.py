import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.egress.swapping import BoundSecrets, MaskedStream
from agents.errors import Failed
from vault.placeholders import placeholder

VALUE = "s3cret-s3cret-value-0123"
SECRETS = BoundSecrets({"KEY": VALUE})


@given(st.lists(st.sampled_from([VALUE, VALUE[:7], VALUE[:14], "s", "\n"]), max_size=8), st.integers(1, 40))
def test_a_value_is_masked_wherever_the_stream_is_cut_and_the_length_stays(parts, size):
    data, stream = "".join(parts).encode(), MaskedStream(SECRETS)
    pieces = [stream.feed(data[start : start + size], last=False) for start in range(0, len(data), size)]
    passed = b"".join(pieces) + stream.feed(b"", last=True)
    assert passed == data.replace(VALUE.encode(), b"[redacted:KEY]".ljust(len(VALUE), b"*"))


def test_an_event_is_not_held_back():
    assert MaskedStream(SECRETS).feed(b"data: s3cret\n\n", last=False) == b"data: s3cret\n\n"


def test_a_value_of_several_lines_cannot_add_a_header():
    with pytest.raises(Failed, match="several lines"):
        BoundSecrets({"KEY": "first\r\nX-Other: second"}).swapped((("X-Key", placeholder("KEY")),))
