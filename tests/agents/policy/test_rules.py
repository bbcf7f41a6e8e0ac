import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.errors import Invalid
from agents.policy.flaws import Known
from agents.policy.rules import parse
from tests.agents.policy.requests import policy, rule

NO_PUSHES = """# Nothing leaves without a review.
[[rule]]
name = "no pushes"
decision = "deny"
tool = "shell.run"
match = ["git push *"]
seats = ["builder"]
when = "run.tainted"
examples = ["git -C site push", "make && git push"]
counterexamples = ["git pull"]
"""
KNOWN = Known(frozenset({"files.read", "files.edit"}))
SECOND = NO_PUSHES + '\n[[rule]]\ndecision = "ask"\ntool = "files.*"\n'


def complaint(toml):
    with pytest.raises(Invalid) as raised:
        parse(toml)
    assert raised.value.code == "bad_policy"
    return raised.value.message


@pytest.mark.parametrize(
    ("tool", "words"),
    [("files.write", "files.edit, files.read"), ("File.read", '"files.*"'), ("mcp.github", '"mcp.github.*"')],
)
def test_a_rule_on_a_tool_that_cannot_exist_is_refused(tool, words):
    with pytest.raises(Invalid, match="line 3") as raised:
        parse(f'[[rule]]\ndecision = "deny"\ntool = ["host.Teleport", "{tool}"]', KNOWN)
    assert words in raised.value.message


def test_an_empty_text_is_the_empty_policy():
    assert parse("").rules == ()


def test_a_policy_saved_on_windows_is_read():
    assert [found.name for found in parse("\ufeff" + SECOND.replace("\n", "\r\n")).rules] == ["no pushes", "rule 2"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("match = [oops]", "not valid TOML"),
        ('match = ["a"', "not valid TOML"),
        ('mach = ["a"]', 'Did you mean "match"?'),
        ("[[rules]]", 'Did you mean "rule"?'),
        ("match = [1]", "list of text"),
        ('match = ["a\xa0b"]', "no-break space"),
        ("match = []", "is empty"),
        ('match = ["*.{pem,key}"]', "one glob for each"),
        ('seats = ["build*"]', "whole names"),
        ('name = "no pushes"', "Another rule"),
        ('name = "floor"', "built-in"),
        ('advised = "yes"', "true or false"),
        ("even_if_tainted = true", "for allow rules"),
        ('when = "run.tainted &&"', "Syntax error"),
        ('when = "taint"', "taint is unknown"),
        ('when = "false && run.taint"', "run.taint is unknown"),
        ('when = "seat"', "neither true nor false"),
        ("when = \"seat.beginsWith('a')\"", "beginsWith"),
        (f'when = "{"(" * 5000}"', "longer than"),
        ('examples = ["b"]\nmatch = ["a"]', 'its example "b"'),
        ('counterexamples = ["a"]\nmatch = ["a"]', 'its counterexample "a"'),
    ],
    ids=lambda value: value[:30],
)
def test_a_complaint_names_the_line_and_the_cause(line, words):
    message = complaint(SECOND + line)
    assert message.startswith("line 15: ")
    assert words in message


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ('"ask"', '"maybe"', 13),
        ('decision = "ask"', "", 12),
        ('tool = "files.*"', "", 12),
        ("files.*", "files_read", 14),
    ],
)
def test_a_rule_needs_a_decision_and_a_tool(old, new, line):
    assert complaint(SECOND.replace(old, new)).startswith(f"line {line}: ")


def test_a_single_table_is_not_taken_for_a_rule():
    assert "double brackets" in complaint('[rule]\ndecision = "deny"')


def test_deep_nesting_is_refused():
    assert "nested too deeply" in complaint("rule = " + "[" * 5000)


def test_an_allow_rules_example_must_be_allowed_whole():
    with pytest.raises(Invalid):
        policy(rule("allow", "shell.run", "make *", examples=["make && rm -r src"]))


def test_examples_are_read_as_the_tool_would_read_them():
    paths = rule("deny", "files.*", "docs/*", examples=["docs/a"], counterexamples=["a/docs/b"])
    urls = rule("deny", "web.*", "https://example.com/*", examples=["https://example.com/a/b?c&d"])
    assert len(policy(paths, urls).rules) == 2


def test_a_condition_may_use_macros_and_any_argument():
    assert policy(rule("ask", "shell.run", when="args.network.exists(host, host.endsWith('run.sh'))")).rules


@given(st.integers(0, len(SECOND)), st.integers(0, 12), st.text("[]\"'=\n.a1{}\\", max_size=3))
def test_a_damaged_policy_is_read_or_refused_by_line(at, removed, inserted):
    try:
        parse(SECOND[:at] + inserted + SECOND[at + removed :])
    except Invalid as problem:
        assert problem.message.startswith("line ")


def test_nothing_is_hidden_where_no_rule_denies_the_seat_a_read():
    rules = policy(rule("deny", "files.edit"), rule("ask", "files.read"), rule("deny", "files.*", seats=["other"]))
    assert rules.hides("builder") is None


def test_a_path_denied_to_reading_is_hidden_in_any_case():
    hidden = policy(rule("deny", "files.*", "private/**")).hides("builder")
    assert [hidden(path) for path in ("private", "PRIVATE/a/b", "public/a")] == [True, True, False]


@pytest.mark.parametrize(
    ("when", "hidden"),
    [("args.path.endsWith('.db')", True), ("args.path == 'b'", False), ("seat == 'x'", False), ("run.tainted", True)],
)
def test_a_condition_hides_unless_the_path_and_seat_rule_it_out(when, hidden):
    assert policy(rule("deny", "files.read", when=when)).hides("builder")("a.db") is hidden


def test_heavy_libraries_wait_for_a_rule_that_needs_them():
    script = "import sys, agents.policy.judge; print(sorted({'cel', 'tree_sitter', 'django'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
