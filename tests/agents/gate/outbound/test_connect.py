"""Hosts are approved while the request waits, and stay open no longer than their approval."""

from tests.support.egress import BY_PROXY, actions_of, cards_of, next_card, output_of, run, start


def test_twenty_connections_wait_for_one_card_and_make_one_action(console, seat, host):
    action = start(seat, f"{BY_PROXY} --parallel --parallel-immediate '{host.url}/[1-20]' 2>/dev/null")
    card = next_card(seat, "net.connect", action)
    assert card["preview"]["summary"] == f"read from {host.host}"
    assert host.connections == 0

    console.approve(card, scope="run")
    assert output_of(seat, action) == "hello" * 20
    assert run(seat, f"curl -sS {host.url}/a {host.url}/b") == "hello" * 2
    assert host.connections <= 21
    assert [each["status"] for each in actions_of(seat, "net.connect")] == ["succeeded"]
    assert not cards_of(seat)
