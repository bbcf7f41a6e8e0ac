import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.errors import Invalid
from agents.policy.tables import rule_tables

BEFORE = '[[rule]]\nname = "a [ b" # it\'s [\nwhen = """\ntrue"""\n'
AFTER = ["", "\n", '\n\n# ]\nseats = ["a"]\n', '\n\n[[rule]]\nwhen = """true"""\nmatch = [\'x\']\n']


def complaint(toml):
    with pytest.raises(Invalid) as raised:
        rule_tables(toml)
    return raised.value.message


@pytest.mark.parametrize(
    ("mistake", "line", "words"),
    [
        ('match = ["a"', 5, "[ on this line is never closed"),
        ('match = ["a]",', 5, "[ on this line is never closed"),
        ("match = [", 5, "[ on this line is never closed"),
        ('match = [\n  "a",\n  "b",', 5, "[ on this line is never closed"),
        ('match = [\n  "a" # one\n\n  "b",\n]', 6, "comma is missing"),
        ('match = [\n  "a",\n  b,\n]', 7, "Invalid value"),
        ('match = [\n  "a",\n  "b,\n]', 7, "not valid TOML"),
        ("tool = 'files.*", 5, "not valid TOML"),
        ('tool = "files.*', 5, "not valid TOML"),
        ('tool = """files.*', 5, '""" on this line is never closed'),
        ("tool = '''files.*", 5, "''' on this line is never closed"),
        ('tool = {a = "b"', 5, "not valid TOML"),
        ("[[rule]", 5, "not valid TOML"),
        ('match = "a"]', 5, "not valid TOML"),
    ],
)
def test_a_mistake_is_reported_where_it_was_made_whatever_follows(mistake, line, words):
    for after in AFTER:
        for line_end in ("\n", "\r\n"):
            message = complaint((BEFORE + mistake + after).replace("\n", line_end))
            assert message.startswith(f"line {line}: ") and words in message, (after, message)


@given(st.text("[]\"'#=,a\\ \n", max_size=40))
def test_any_broken_text_is_refused_at_one_of_its_lines(text):
    toml = f"match = [{text}\n="
    assert 1 <= int(complaint(toml).split()[1].rstrip(":")) <= toml.count("\n") + 1
