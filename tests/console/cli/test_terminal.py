from hypothesis import given
from hypothesis import strategies as st

from console.cli.screen_filter import ScreenFilter

PIECES = ["\x1b", "]", "[", "P", "52;c;eA==", "\x07", "\\", "31m", "21t", "é", "\x9d", "a"]


def shown(*chunks):
    screen = ScreenFilter()
    return b"".join(map(screen.feed, chunks))


def test_colours_and_cursor_movements_pass_and_the_clipboard_and_title_do_not():
    data = "\x1b[1;31mré\x1b[0m\x1b]52;c;eA==\x07\x1b[2J\x1b]0;title\x1b\\\x1b[21t\x1b7d\r\n".encode()
    for cut in range(len(data)):
        assert shown(data[:cut], data[cut:]) == "\x1b[1;31mré\x1b[0m\x1b[2J\x1b7d\r\n".encode()


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_removing_one_sequence_never_forms_another(pieces):
    text = shown(*(piece.encode() for piece in pieces)).decode()
    assert not any(start in text for start in ("\x1b]", "\x1bP", "\x9d", "\x1b[21t"))
