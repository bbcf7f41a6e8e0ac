from dataclasses import replace
from itertools import permutations

import pytest

from agents.policy.decisions import Ask, Preset
from agents.policy.judge import decide
from tests.agents.policy.requests import edit, fetch, policy, post, read, request, rule, shell

URL = "https://example.com/a"
TAINT = "https://news.test/"


def outcome(rules, asked):
    decision = decide(rules, asked)
    return decision.verdict, decision.rule


def granted(rules, asked):
    return replace(asked, grants=decide(rules, asked).asks)


@pytest.mark.parametrize(
    ("asked", "verdicts"),
    [
        (request(read("a")), "allow allow allow allow"),
        (shell("ls"), "allow allow allow allow"),
        (request(edit("a")), "deny ask allow allow"),
        (request(fetch(URL)), "ask ask ask ask"),
        (request(post(URL)), "deny ask ask ask"),
        (shell("make", advised=True), "deny ask ask ask"),
    ],
)
def test_with_no_rule_the_preset_decides(asked, verdicts):
    assert [decide(policy(), replace(asked, preset=preset)).verdict for preset in Preset] == verdicts.split()


@pytest.mark.parametrize("order", list(permutations(["deny", "ask", "allow"], 2)))
def test_the_strictest_rule_wins_in_any_order(order):
    strictest = min(order, key=["deny", "ask", "allow"].index)
    rules = policy(*(rule(decision, "files.*", name=decision) for decision in order))
    assert outcome(rules, request(edit("a"))) == (strictest, strictest)


def test_the_strictest_touch_decides_and_is_named():
    decision = decide(policy(rule("deny", "files.edit", "b")), request(read("a"), edit("b"), edit("c")))
    assert decision.verdict == "deny"
    assert '"b"' in decision.reason


@pytest.mark.parametrize(
    ("rules", "asked", "reason"),
    [
        ((), request(read("a")), 'The ask preset allows reading "a".'),
        ((), shell("git commit", ".git/objects/4d"), "The ask preset requires approval for changing the workspace."),
        ((), request(post(URL)), f'The ask preset requires approval for reaching "{URL}".'),
        ([rule("allow", "shell.run", "make")], shell("make"), 'Rule 1 allows running "make".'),
        ([rule("ask", "*", name="all")], request(edit("a")), 'The rule "all" requires approval for editing "a".'),
    ],
)
def test_a_reason_is_a_plain_sentence(rules, asked, reason):
    assert decide(policy(*rules), asked).reason == reason


def test_no_rule_or_grant_overrides_the_floor():
    rules = policy(rule("allow", "*"))
    assert outcome(rules, request(read(".env", never="No."))) == ("deny", "floor")
    assert outcome(rules, granted(rules, request(edit(".envrc", always_ask="It runs.")))) == ("ask", "floor")


def test_the_floors_ask_does_not_soften_a_deny():
    touch = edit(".envrc", always_ask="It runs.")
    assert decide(policy(rule("deny", "files.edit")), request(touch)).verdict == "deny"
    assert decide(policy(), request(touch, preset=Preset.READ_ONLY)).verdict == "deny"


def test_a_rule_holds_only_for_its_seats_and_tools():
    rules = policy(rule("deny", "files.read", seats=["other"]), rule("deny", ["files.edit", "web.*"]))
    assert decide(rules, request(read("a"))).verdict == "allow"
    assert decide(rules, request(fetch(URL))).verdict == "deny"


@pytest.mark.parametrize("decision", ["deny", "ask"])
@pytest.mark.parametrize("touch", [read("IDÉES/a"), read("ide\u0301es/a"), read("b", aliases=("idées/a",))])
def test_another_spelling_does_not_dodge_a_rule(decision, touch):
    assert decide(policy(rule(decision, "files.read", "idées/**")), request(touch)).verdict == decision


@pytest.mark.parametrize("touch", [edit("SRC/a"), edit("b", aliases=("src/a",)), edit("src/a", opaque=True)])
def test_an_allow_rule_matches_only_the_known_real_target(touch):
    assert decide(policy(rule("allow", "files.edit", "src/*")), request(touch)).verdict == "ask"


def test_a_grant_covers_its_own_class_of_effect():
    grants = decide(policy(), request(edit("a"))).asks
    assert outcome(policy(), request(edit("b"), grants=grants)) == ("allow", "grant")
    assert decide(policy(), request(fetch(URL), grants=grants)).verdict == "ask"


def test_a_grant_covers_only_the_ask_that_it_was_made_from():
    rules = policy(rule("ask", "files.edit", "ci/*", name="ci"), rule("ask", "files.edit", "**.yml", name="yaml"))
    grants = frozenset({Ask("preset", "workspace"), Ask("rule:ci", "workspace")})
    assert outcome(rules, request(edit("ci/run"), grants=grants)) == ("allow", "grant")
    assert outcome(rules, request(edit("ci/a.yml"), grants=grants)) == ("ask", "yaml")


def test_a_grant_does_not_override_a_deny():
    assert decide(policy(rule("deny", "files.*")), granted(policy(), request(edit("a")))).verdict == "deny"


def test_a_touch_with_no_scope_gets_no_grant():
    assert decide(policy(), granted(policy(), request(replace(edit("a"), scope="")))).verdict == "ask"


def test_taint_turns_an_outward_allow_into_an_ask_that_names_the_source():
    decision = decide(policy(rule("allow", "web.*")), request(post(URL), taint=TAINT))
    assert (decision.verdict, decision.rule) == ("ask", "taint")
    assert TAINT in decision.reason


def test_taint_leaves_an_allowed_read_alone():
    assert decide(policy(rule("allow", "web.*")), request(fetch(URL), taint=TAINT)).verdict == "allow"


def test_a_rule_may_opt_out_of_taint():
    rules = policy(rule("allow", "web.*"), rule("allow", "web.request", even_if_tainted=True))
    assert decide(rules, request(post(URL), taint=TAINT)).verdict == "allow"


@pytest.mark.parametrize("rules", [policy(), policy(rule("ask", "web.*"))])
def test_a_grant_covers_a_tainted_run_only_if_it_was_given_in_one(rules):
    assert outcome(rules, replace(granted(rules, request(post(URL))), taint=TAINT)) == ("ask", "taint")
    assert outcome(rules, granted(rules, request(post(URL), taint=TAINT))) == ("allow", "grant")


def test_an_unconfined_command_is_allowed_only_by_a_rule_that_says_so():
    asked = shell("make", advised=True)
    assert decide(policy(rule("allow", "shell.run", "make *")), asked).verdict == "ask"
    assert decide(policy(rule("allow", "shell.run", "make *", advised=True)), asked).verdict == "allow"
    assert decide(policy(rule("deny", "shell.run", "make *")), asked).verdict == "deny"


def test_a_rule_on_a_command_covers_its_changes_only_where_the_preset_would_ask():
    rules = policy(
        rule("allow", "shell.run", "make *", name="make"),
        rule("ask", "files.*", "ci/*", name="ci"),
        rule("deny", "files.*", "LICENSE", name="licence"),
    )
    assert outcome(rules, shell("make", "out")) == ("allow", "make")
    assert outcome(rules, shell("make", "out", "ci/run")) == ("ask", "ci")
    assert outcome(rules, shell("make", "out", "LICENSE")) == ("deny", "licence")
    assert outcome(rules, shell("make", "out", preset=Preset.READ_ONLY)) == ("deny", "preset:read-only")
    assert outcome(rules, shell("make; touch a", "out", "a")) == ("ask", "preset:ask")


def test_a_rule_on_a_command_does_not_cover_its_hosts():
    asked = shell("make")
    asked = replace(asked, touches=(*asked.touches, replace(post(URL), tool="shell.run")))
    assert decide(policy(rule("allow", "shell.run", "make *")), asked).verdict == "ask"


def test_a_condition_sees_the_seat_run_tool_arguments_and_effect():
    when = "seat == 'builder' && run.tainted && tool == 'files.read' && args.limit > 5 && effect == 'read'"
    rules = policy(rule("deny", "files.*", when=when))
    assert decide(rules, request(read("a"), taint=TAINT, args={"limit": 9})).verdict == "deny"
    assert decide(rules, request(read("a"), taint=TAINT, args={"limit": 1})).verdict == "allow"


def test_a_condition_sees_the_real_path_also_of_a_commands_change():
    rules = policy(rule("deny", "files.edit", when="args.path == 'a'"))
    assert decide(rules, request(edit("a"), args={"path": "./b/../a"})).verdict == "deny"
    assert [decide(rules, shell("make", path)).verdict for path in "ab"] == ["deny", "ask"]


@pytest.mark.parametrize("decision", ["deny", "ask", "allow"])
@pytest.mark.parametrize("args", [{}, {"force": "yes"}, {"force": object()}])
def test_a_condition_that_fails_denies(decision, args):
    rules = policy(rule(decision, "files.read", when="args.force", name="forced"))
    assert outcome(rules, request(read("a"), args=args)) == ("deny", "forced")


def test_an_error_in_deciding_denies():
    assert decide(policy(), request(read("a"), preset="unheard of")).verdict == "deny"


def test_a_request_that_touches_nothing_is_denied():
    assert decide(policy(rule("allow", "*")), replace(request(read("a")), touches=())).verdict == "deny"


def test_a_reason_never_holds_part_of_a_long_target():
    assert "xxx" not in decide(policy(), request(edit("x" * 500))).reason


def test_one_path_is_found_among_many_paths_and_rules():
    rules = policy(*(rule("deny", "files.*", f"**/area{n}/*.key", name=f"r{n}") for n in range(300)))
    paths = [f"src/area{n % 300}/{n}.py" for n in range(5000)]
    assert outcome(rules, shell("make", *paths, "src/area77/a.key")) == ("deny", "r77")


def test_a_method_in_lower_case_does_not_get_past_a_condition():
    rules = policy(rule("deny", "web.request", when="args.method == 'DELETE'"))
    asked = (request(post("https://example.com/"), args={"method": method}) for method in ("delete", "post"))
    assert [decide(rules, each).verdict for each in asked] == ["deny", "ask"]
