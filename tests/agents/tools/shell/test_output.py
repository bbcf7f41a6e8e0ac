import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.errors import Failed
from agents.tools.shell.output import HEAD, TAIL, Excerpt
from vault.redactor import Redactor

REDACTOR = Redactor({"PAIR": "first-half-of-it\nsecond-half-of-it"})


def test_long_output_is_cut_in_the_middle_and_the_cut_reported(seat):
    rehearsal = seat.rehearse("seq 5000000; echo BROKEN; exit 3")
    assert (rehearsal["exit_code"], rehearsal["truncated"]) == (3, True)
    assert rehearsal["output"].startswith("1\n2\n")
    assert rehearsal["output"].endswith("5000000\nBROKEN\n")
    assert "characters left out" in rehearsal["output"]
    assert len(rehearsal["output"]) < HEAD + TAIL + 100


def test_any_bytes_may_be_printed(seat):
    assert seat.look(r"printf '\0a\0b\377\303'") == "\ufffda\ufffdb\ufffd\ufffd"


def test_errors_and_output_arrive_in_order(seat):
    assert seat.look("echo 1; echo 2 >&2; echo 3 > /dev/stdout") == "1\n2\n3\n"


def test_a_stored_value_printed_in_two_writes_shows_nowhere(seat):
    pieces = []
    command = "echo first-half-of-it; sleep 0.2; echo second-half-of-it"
    assert seat.look(command, redactor=REDACTOR, progress=pieces.append) == "".join(pieces) == "[redacted:PAIR]\n"


@pytest.mark.parametrize("codec", ["UTF-16LE", "UTF-16BE"])
def test_a_stored_value_in_a_printed_utf16_file_is_masked(seat, codec):
    shown = seat.look(f"echo k=wq81Lm20xZ | iconv -t {codec}", redactor=Redactor({"KEY": "wq81Lm20xZ"}))
    assert shown.replace("\ufffd", "") == "k=[redacted:KEY]\n"


def test_a_stored_value_across_the_cut_shows_nowhere(seat):
    command = f"printf '%{HEAD - 12}s'; echo first-half-of-it; echo second-half-of-it; seq 20000"
    assert "first" not in seat.look(command, redactor=REDACTOR)


def test_output_held_back_by_the_throttle_is_sent_while_the_command_is_silent(seat):
    stop = threading.Event()
    with pytest.raises(Failed, match="stopped"):
        seat.rehearse(
            "echo a; sleep 0.02; echo b; sleep 300", cancelled=stop, progress=lambda text: "b" in text and stop.set()
        )


@given(st.lists(st.text("ab", max_size=9)), st.integers(0, 6), st.integers(1, 6))
def test_an_excerpt_does_not_depend_on_how_the_text_arrives(pieces, head, tail):
    excerpt, whole = Excerpt(head, tail), "".join(pieces)
    for piece in pieces:
        excerpt.add(piece)
    gap = len(whole) - head - tail
    assert excerpt.text() == (f"{whole[:head]}\n[{gap} characters left out]\n{whole[-tail:]}" if gap > 0 else whole)
