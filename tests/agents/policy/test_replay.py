from agents.policy.replay import replay
from tests.agents.policy.requests import edit, policy, read, request, rule


def test_replay_reports_only_the_verdicts_that_change():
    past = enumerate([request(read("a")), request(edit("a")), request(edit("b")), request(read("c"))])
    after = policy(rule("allow", "files.*", "a"), rule("deny", "files.*", "c"))
    found = [(changed.id, changed.before.verdict, changed.after.verdict) for changed in replay(past, policy(), after)]
    assert found == [(1, "ask", "allow"), (3, "allow", "deny")]
