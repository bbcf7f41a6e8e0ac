from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, press, visit
from tests.support.egress import BY_PROXY, next_card, output_of, start
from tests.support.sites import Reply, site


def test_a_host_is_opened_for_all_seats_and_shows_on_the_runs_page(page, console):
    with site({"*": Reply(b"hello")}) as host:
        seat = console.seat(preset="draft", private_hosts=[host.host])
        action = start(seat, f"{BY_PROXY} {host.url}/a {host.url}/b")
        next_card(seat, "net.connect", action)

        visit(page, "approvals")
        expect(page.locator(".card")).to_contain_text(f"also allows reading from {host.host}")
        assert_accessible(page)
        press(page, "For all seats")
        assert output_of(seat, action) == "hello" * 2

    assert "seats =" not in console.call("GET", "/policy")["toml"]
    visit(page, f"runs/{action['run']}")
    expect(page.locator("#hosts")).to_contain_text(host.host)
    expect(page.locator("#hosts")).to_contain_text("2 times")
    assert_accessible(page)
