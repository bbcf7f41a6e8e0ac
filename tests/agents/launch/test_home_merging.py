import pytest

from agents.launch.home_merging import ENCODING, changed

OWN, LATER = "if a; then\n  planted\nfi\n", "if b; then\n  later\nfi\n"


def taken_back(start, left, found):
    """What `found` becomes when the draft that turned `start` into `left` is discarded."""
    texts = (text and text.encode().decode(ENCODING) for text in (found, left, start))
    return changed("notes", *texts).encode(ENCODING).decode()


@pytest.mark.parametrize(
    ("start", "left", "found", "wanted"),
    [
        (None, OWN, OWN + LATER, LATER),
        (None, OWN, LATER + OWN, LATER),
        (LATER, LATER + OWN, f"{LATER}{OWN}end\n", f"{LATER}end\n"),
        (None, "# A\n\nplanted\n", "# A\n\nplanted\n# B\n\nlater\n", "# B\n\nlater\n"),
        (None, "- ✅ planted\n", "- ✅ planted\n- ✅ later\n", "- ✅ later\n"),
        ("earlier", "earlier\nplanted", "earlier\nplanted\nlater\n", "earlier\nlater\n"),
        ("a\nb\n", "a\nb\nplanted\n", "planted\na\nb\nlater\n", "a\nb\nlater\n"),
        ("a\nremoved\nb\n", "a\nb\n", "later\na\nb\n", "later\na\nremoved\nb\n"),
        ("a\nremoved\nb\n", "a\nb\n", "a\nb\nremoved\n", "a\nb\nremoved\n"),
    ],
)
def test_only_the_drafts_own_lines_are_taken_back_and_what_it_removed_returns_to_its_place(start, left, found, wanted):
    assert taken_back(start, left, found) == wanted
