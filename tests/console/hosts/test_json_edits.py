import json

from hypothesis import given
from hypothesis import strategies as st

from agents.json_comments import without_comments
from console.hosts.json_edits import rewritten

KEYS = st.sampled_from(["a", "b", "//", "é]", '"}'])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | KEYS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner)
)
OBJECTS = st.dictionaries(KEYS, VALUES)


@given(OBJECTS, OBJECTS, st.sampled_from([None, 2, "\t"]), st.sampled_from(["\n", " // note, }\n", "\n/* x */"]))
def test_the_rewritten_text_reads_as_what_was_wanted(old, new, indent, line_end):
    text = json.dumps(old, indent=indent).replace("\n", line_end)
    assert json.loads(without_comments(rewritten(text, new))) == new


@given(OBJECTS.filter(bool), VALUES, st.sampled_from([2, 4, "\t"]))
def test_adding_a_setting_and_removing_it_restores_every_byte(old, value, indent):
    text = json.dumps(old, indent=indent) + "\n"
    assert rewritten(rewritten(text, old | {"ours": value}), old) == text
