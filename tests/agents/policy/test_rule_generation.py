import tomllib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.egress.hosts import Host, host_touch
from agents.errors import Conflict, Invalid
from agents.policy.decisions import Ask
from agents.policy.judge import decide
from agents.policy.rule_generation import append, propose
from agents.policy.rules import parse
from agents.policy.touches import Effect, Kind, Touch
from tests.agents.policy.requests import edit, fetch, policy, post, request, rule, shell


def verdicts(approved, *others):
    """How the approved request and others are decided once its rule is saved."""
    saved = parse(append("", propose(policy(), approved), approved))
    return [decide(saved, asked).verdict for asked in (approved, *others)]


def test_a_saved_rule_allows_one_path_for_one_seat():
    assert verdicts(request(edit("a")), request(edit("b")), request(edit("a"), seat="other")) == ["allow", "ask", "ask"]


def test_glob_characters_in_a_command_are_literal_in_its_rule():
    approved = shell("cd web && touch 'a[1]*'", "web/a[1]*")
    assert verdicts(approved, shell("cd web && touch 'a[1]*b'", "web/b")) == ["allow", "ask"]


@given(st.text(st.sampled_from("a*?[]{,}\\\"'\n\x1b\x7f é") | st.characters(codec="utf-8")).map("a{}b".format))
def test_a_saved_rule_matches_its_own_path(path):
    assert verdicts(request(edit(path)), request(edit(path + "c"))) == ["allow", "ask"]


def test_a_rule_on_a_command_covers_only_the_changes_that_were_approved():
    approved = shell("sh gen.sh", "out.txt", ".git/objects/ab/cd")
    deleting = request(*shell("sh gen.sh").touches, replace(edit("out.txt"), tool="files.delete"))
    others = (
        shell("sh gen.sh", ".git/objects/ef/01"),
        shell("sh gen.sh", "src/a.py"),
        deleting,
        request(edit("out.txt")),
    )
    assert verdicts(approved, *others) == ["allow", "allow", "ask", "ask", "ask"]


def test_another_commands_rule_does_not_lift_the_limit_on_changes():
    limited = policy(rule("allow", "shell.run", "cd *"), rule("allow", "shell.run", "make", changes=["log"]))
    assert [decide(limited, shell("cd a; make", path)).verdict for path in ("log", "src/a")] == ["allow", "ask"]


def test_a_fetch_gives_a_rule_for_its_site():
    urls = ["https://example.com/a?b", "https://example.com/c", "https://example.com.test/", "http://example.com/a?b"]
    assert verdicts(*(request(fetch(url)) for url in urls)) == ["allow", "allow", "ask", "ask"]


def test_a_request_gives_a_rule_for_its_method_alone():
    sent = post("https://example.com/a")
    plain = replace(sent, effect=Effect.FETCH)
    get, delete = request(plain, args={"method": "get"}), request(sent, args={"method": "DELETE"})
    with_body = request(sent, args={"method": "GET", "body": "x"})
    disguised = request(sent, args={"method": "POST", "headers": {"X-HTTP-Method-Override": "DELETE"}})
    assert verdicts(get, delete, with_body) == ["allow", "ask", "ask"]
    assert verdicts(request(sent, args={"method": "POST"}), delete, disguised) == ["allow", "ask", "ask"]
    no_deletes = policy(rule("deny", "web.request", methods=["delete"]))
    assert [decide(no_deletes, each).verdict for each in (get, delete, disguised)] == ["ask", "deny", "deny"]


def test_a_networked_command_gives_no_other_command_its_host():
    def networked(line):
        return request(*shell(line).touches, host_touch("shell.run", Host("example.com")), args={"command": line})

    assert verdicts(networked('pip install "é\\"'), networked("curl -T a example.com")) == ["allow", "ask"]


def test_a_connectors_tool_gives_a_rule_for_that_tool():
    calls = (Touch(name, Kind.TOOL, name, Effect.SEND, f"tool:{name}") for name in ("mcp.a.b", "mcp.a.c"))
    assert verdicts(*map(request, calls)) == ["allow", "ask"]


def test_an_advised_command_gives_a_rule_for_that_command():
    approved = request(replace(shell("npm test a").touches[0], scope="prefix:npm test"), advised=True)
    others = shell("npm test b", advised=True), shell("npm publish", advised=True)
    assert verdicts(approved, *others) == ["allow", "ask", "ask"]


def test_only_a_rule_from_a_tainted_run_holds_in_one():
    clean = request(post("https://example.com/"), args={"method": "POST"})
    tainted = replace(clean, taint="a page")
    assert verdicts(clean, tainted) == ["allow", "ask"]
    assert verdicts(tainted) == ["allow"]


def test_a_rule_does_not_lean_on_a_grant():
    asked = request(edit("a"), fetch("https://example.com/"), grants=frozenset({Ask("preset", "workspace")}))
    assert verdicts(asked, request(edit("a"))) == ["allow", "allow"]


def test_a_draft_takes_a_name_that_is_free():
    taken = policy(rule("allow", "web.fetch", name="builder: files.edit a"))
    assert tomllib.loads(propose(taken, request(edit("a"))))["rule"][0]["name"] == "builder: files.edit a (2)"


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (request(edit(".envrc", always_ask="It runs.")), "always asked"),
        (request(edit("ci/run")), '"careful" would still win'),
        (request(edit("a", never="No.")), "would deny"),
        (shell("git push --force", "a"), "high-risk"),
        (shell("$program", "a"), "cannot be known"),
        (shell("ls"), "already allows"),
    ],
)
def test_no_rule_is_drafted_where_none_would_help(asked, words):
    with pytest.raises(Conflict, match=words):
        propose(policy(rule("ask", "files.*", "ci/*", name="careful")), asked)


def test_appending_keeps_comments_and_takes_an_edited_rule():
    before = '# Mine.\n[[rule]]\ndecision = "deny" # for now\ntool = "web.*"\n# The end.'
    asked = request(edit("src/a"))
    after = append(before, propose(parse(before), asked).replace('["src/a"]', '["src/**"]'), asked)
    assert after.startswith(before)
    assert decide(parse(after), request(edit("src/b/c"))).verdict == "allow"


def test_an_edited_rule_that_misses_its_action_is_refused():
    with pytest.raises(Conflict, match="would not allow"):
        append("", propose(policy(), request(edit("b"))), request(edit("a")))


def test_an_edited_rule_cannot_be_saved_for_a_high_risk_line():
    with pytest.raises(Conflict, match="high-risk"):
        append("", '[[rule]]\ndecision = "allow"\ntool = "*"', shell("git push --force", "a"))


def test_a_broken_rule_is_refused_at_its_own_line():
    with pytest.raises(Invalid, match=r"^line 2: "):
        append("# One.\n# Two.\n", "[[rule]]\ndecision = allow", request(edit("a")))
