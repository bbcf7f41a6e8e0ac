from hypothesis import given
from hypothesis import strategies as st

from agents.tools.files.diffs import unified
from console.pages.diffs import counts, rows
from vault.redactor import Redactor

TEXTS = st.text("ab +-@\\\r\u2028\n", max_size=60)


@given(TEXTS, TEXTS)
def test_each_row_has_the_text_and_number_of_its_line(old, new):
    diff = unified(old, new, Redactor())
    for row in rows(diff) if diff else ():
        assert row.old is None or old.split("\n")[row.old - 1] == row.text
        assert row.new is None or new.split("\n")[row.new - 1] == row.text
        assert row.kind != "note" or row.text.startswith(("@@ -", "\\ No newline"))


def test_only_the_part_of_a_line_that_changed_is_stressed():
    _, *changed = rows("@@ -1,1 +1,1 @@\n-tries = 3, wait\n+tries = 25, wait\n")
    assert [row.text[slice(*row.stress)] for row in changed] == ["3", "25"]


def test_lines_that_look_like_a_diffs_own_marks_are_counted_as_lines():
    assert counts("@@ -1,1 +1,2 @@\n--- a\n+++ b\n+@@ -1 +1 @@\n") == (2, 1)
