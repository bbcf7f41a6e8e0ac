import pytest

from agents.policy.rules import parse
from agents.policy.suggestions import Answer, suggest
from tests.agents.policy.requests import edit, fetch, policy, request, rule, shell


def suggested(approved, denied=(), rules=()):
    answers = [Answer(at, asked, at < len(approved)) for at, asked in enumerate([*approved, *denied])]
    return [(parse(found.toml).rules[0].match, found.saved) for found in suggest(policy(*rules), answers)]


def edits(*paths):
    return [request(edit(path)) for path in paths]


def test_what_is_approved_most_comes_first_with_the_prompts_saved():
    pages = [request(fetch(f"https://example.com/{page}")) for page in "abcd"]
    assert suggested([*edits("src/a") * 3, *pages, *edits("b") * 2]) == [
        (tuple(f"https://example.com/{page}" for page in "abcd"), (3, 4, 5, 6)),
        (("src/a",), (0, 1, 2)),
    ]


def test_several_files_of_a_folder_suggest_those_files():
    assert suggested(edits("docs/a", "docs/b", "docs/c")) == [(("docs/a", "docs/b", "docs/c"), (0, 1, 2))]


def test_a_command_is_never_widened_to_other_arguments():
    assert suggested([shell(f"git push origin {word}", "x") for word in "abc"]) == []


def test_a_commands_changes_add_up():
    (found,) = suggest(policy(), [Answer(path, shell("sh gen.sh", path), True) for path in "abc"])
    assert parse(found.toml).rules[0].changes == ("a", "b", "c")


@pytest.mark.parametrize("line", ["sh gen.sh", "./gen", "uv run python gen.py", "make && source env.sh"])
def test_a_script_that_runs_with_no_sandbox_gets_no_suggestion(line):
    assert suggested([shell(line, advised=True)] * 3) == []


def test_approvals_of_different_seats_do_not_add_up():
    assert suggested([request(edit("a"), seat=seat) for seat in "abc"]) == []


def test_nothing_is_suggested_that_would_allow_a_denied_action():
    assert suggested(edits("docs/a", "docs/b", "docs/c"), denied=edits("docs/c")) == []


def test_suggestions_do_not_together_allow_a_denied_action():
    approved = [shell("make", "x")] * 4 + [shell("./deploy", "x")] * 3
    assert suggested(approved, denied=[shell("make && ./deploy", "x")]) == [(("make",), (0, 1, 2, 3))]


@pytest.mark.parametrize(
    "asked", [request(edit(".envrc", always_ask="It runs.")), shell("git push --force", "a"), shell("eval a", "a")]
)
def test_the_floor_and_high_risk_lines_get_no_suggestion(asked):
    assert suggested([asked] * 5) == []


def test_what_policy_now_allows_is_not_suggested():
    assert suggested(edits("a") * 3, rules=[rule("allow", "files.edit")]) == []
