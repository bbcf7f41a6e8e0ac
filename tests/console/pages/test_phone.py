"""The pages through the operator's tunnel, behind a real reverse proxy."""

import json
import re
import socket

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.console.pages.browsing import confirm, press, visit
from tests.support.consoles import until
from tests.support.sites import Reply, site
from tests.support.tunnels import KINDS, NAME, tunnels

PHONE = {
    "viewport": {"width": 390, "height": 844},
    "user_agent": "Mozilla/5.0 (Linux; Android 15) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36",
    "ignore_https_errors": True,
}
VISIBLE_KINDS = [kind for kind in KINDS if kind != "hides itself"]
every_proxy = pytest.mark.parametrize("tunnel", VISIBLE_KINDS, indirect=True)


@pytest.fixture
def proxies(console, tmp_path):
    with tunnels(console.port, tmp_path) as made:
        yield made
    console.call("PUT", "/tunnel", {"url": ""})


@pytest.fixture
def tunnel(request, console, proxies):
    """A proxy whose address the operator has named."""
    chosen = proxies[getattr(request, "param", "keeps")]
    console.call("PUT", "/tunnel", {"url": chosen.url})
    return chosen


def new_link(console):
    return console.call("POST", "/tunnel/signin-links")["url"]


def credentials(reply):
    """The root and the Cookie header that a sign-in gave."""
    assert reply.status_code == 303, reply.text
    return reply.headers["location"], {"Cookie": reply.headers.get_list("set-cookie")[0].partition(";")[0]}


def sign_in(console, tunnel):
    return credentials(tunnel.request("POST", new_link(console), {"Origin": tunnel.url}))


def is_turned_away(reply):
    return reply.status_code == 302 and reply.headers["location"].startswith("/signin?")


def opens_socket(tunnel, path, headers):
    try:
        with (
            socket.create_connection(("127.0.0.1", tunnel.port)) as plain,
            connect(f"wss://{NAME}:{tunnel.port}{path}", sock=plain, ssl=tunnel.trust, additional_headers=headers),
        ):
            return True
    except InvalidStatus:
        return False


def test_no_proxy_gets_in_until_its_address_is_named(console, proxies):
    operator = {"Authorization": f"Bearer {console.token}"}
    for kind in VISIBLE_KINDS:
        for path in ("/signin", "/api/v1/status"):
            assert proxies[kind].request("GET", path, operator).json()["code"] == "bad_host"
    assert console.api.post("/tunnel/signin-links").json()["code"] == "no_tunnel"


def test_the_address_is_checked_normalised_and_audited(console, proxies):
    own = f"https://localhost:{console.port}"
    for url in ("http://a.example", "https://a.example/sub", "https://me:pw@a.example", "https://", "a b", own):
        assert console.api.put("/tunnel", json={"url": url}).json()["code"] == "bad_tunnel", url
    assert console.cli("tunnel", " Laptop.Example:443/").stdout == "The pages also answer at https://laptop.example\n"
    assert console.items("/audit", q="event:settings.changed")[0]["payload"]["tunnel"] == "https://laptop.example"
    shown = console.cli("signin", "qr")
    assert shown.stdout.startswith("https://laptop.example/signin/") and "█" in shown.stderr


@every_proxy
def test_a_code_signs_in_once_and_only_where_it_was_made_for(console, tunnel):
    link, own = new_link(console), {"Origin": tunnel.url}
    previewed = tunnel.request("GET", link)
    assert "Sign in this browser" in previewed.text and "set-cookie" not in previewed.headers
    assert tunnel.request("POST", link, {"Origin": "https://other.example"}).status_code == 403

    entered = tunnel.request("POST", link, own)
    root, cookie = credentials(entered)
    attributes = entered.headers.get_list("set-cookie")[0].split("; ")
    assert {"Secure", "HttpOnly", "SameSite=Lax", f"Path={root}"} <= set(attributes) and root.startswith("/s/")
    assert tunnel.request("POST", link, own).status_code == 403

    page = tunnel.request("GET", root, cookie)
    assert "Stop everything" in page.text and "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert (page.headers["referrer-policy"], page.headers["cache-control"]) == ("no-referrer", "no-store")
    for path, headers in ((root, {}), ("/", cookie), ("/s/guessed/", cookie)):
        assert is_turned_away(tunnel.request("GET", path, headers))

    with httpx.Client(base_url=console.url, trust_env=False, verify=False) as local:
        assert is_turned_away(local.get(root, headers=cookie))
        assert local.get(new_link(console).removeprefix(tunnel.url)).status_code == 403
        assert is_turned_away(tunnel.request("GET", *credentials(local.get(console.link()))))
    assert tunnel.request("GET", console.link().removeprefix(console.url)).status_code == 403


@every_proxy
def test_only_the_tunnels_own_pages_can_post_or_open_the_socket(console, tunnel):
    root, cookie = sign_in(console, tunnel)
    others = ("null", console.url, f"https://{NAME}", tunnel.url.replace("https", "http"), "https://other.example")
    for headers in ({}, *({"Origin": origin} for origin in others)):
        assert tunnel.request("POST", f"{root}stop", cookie | headers).status_code == 403
        assert not opens_socket(tunnel, f"{root}live", cookie | headers)
    assert not console.call("GET", "/status")["stopped"]
    assert not opens_socket(tunnel, f"{root}live", {"Origin": tunnel.url})
    assert opens_socket(tunnel, f"{root}live", cookie | {"Origin": tunnel.url})
    assert tunnel.request("POST", f"{root}stop", cookie | {"Origin": tunnel.url}).status_code == 204


@every_proxy
def test_no_token_opens_anything_through_the_tunnel(console, seat, tunnel):
    routes = ["GET /api/v1/status", "POST /api/v1/actions", "POST /api/v1/hooks", "POST /mcp", "GET /metrics"]
    routes += ["GET /api/v1/openapi.json", "GET /s/guessed/api/v1/status", "GET /oauth/any/callback", "GET /healthz"]
    for token in (console.token, seat.token):
        bearer = {"Authorization": f"Bearer {token}"}
        for route in routes:
            assert tunnel.request(*route.split(), bearer).json()["code"] == "local_only", route
        assert not any(opens_socket(tunnel, path, bearer) for path in ("/live", "/drafts/any/shell"))
    pasted = tunnel.request("POST", "/signin", {"Origin": tunnel.url}, data={"token": console.token})
    assert pasted.status_code == 403 and "set-cookie" not in pasted.headers


@pytest.mark.parametrize("tunnel", ["keeps", "rewrites"], indirect=True)
def test_a_request_for_another_name_is_refused_also_for_a_loopback_one(console, tunnel):
    for host in ("other.example", f"127.0.0.1:{console.port}"):
        headers = {"Host": host, "Authorization": f"Bearer {console.token}"}
        assert tunnel.request("GET", "/api/v1/status", headers).json()["code"] == "bad_host"


@pytest.mark.parametrize("tunnel", ["hides itself"], indirect=True)
def test_a_proxy_that_hides_itself_signs_nobody_in_and_is_told_the_fix(console, tunnel):
    reply = tunnel.request("GET", new_link(console))
    assert reply.status_code == 403 and "X-Forwarded-Host" in reply.text and "set-cookie" not in reply.headers


def test_a_phone_gets_no_token_or_link_and_its_sign_in_ends_with_the_tunnel(console, tunnel):
    (root, cookie), unused = sign_in(console, tunnel), new_link(console)
    for route in ("POST token/rotate", "POST signin-links", "POST tunnel/signin-links", "PUT tunnel"):
        method, path = route.split()
        reply = tunnel.request(method, f"{root}api/v1/{path}", cookie | {"Origin": tunnel.url}, json={"url": ""})
        assert reply.json()["code"] == "local_only", route

    for url in ("", tunnel.url):
        console.call("PUT", "/tunnel", {"url": url})
    assert is_turned_away(tunnel.request("GET", root, cookie))
    assert tunnel.request("POST", unused, {"Origin": tunnel.url}).status_code == 403


@pytest.mark.parametrize("kind", ["keeps", "rewrites"])
def test_a_phone_signs_in_by_code_answers_a_card_and_is_signed_out(console, seat, page, browsers, proxies, kind):
    tunnel, phone = proxies[kind], browsers.fresh(**PHONE)
    visit(page, "settings").get_by_label("Tunnel address").fill(tunnel.url)
    press(page, "Save address")
    press(page, "Show a QR code")
    code = page.get_by_role("img", name="A QR code")
    expect(code.locator("svg")).to_be_visible()

    phone.goto(page.locator(".signin-code code").inner_text())
    press(phone, "Sign in this browser")
    phone.locator("html[data-connected]").wait_for()
    expect(code).to_have_count(0)

    action = seat.act("files.create", path="b.txt", text="x")
    phone.goto(f"{tunnel.url}/approvals?card={action['id']}", wait_until="commit")
    expect(phone).to_have_url(re.compile(f"/s/.+card={action['id']}"))
    phone.locator("html[data-connected]").wait_for()
    assert console.call("GET", f"/actions/{action['id']}")["status"] == "pending"
    press(phone, "Approve")
    assert seat.wait(action)["status"] == "succeeded"

    press(page.locator("#browsers li", has_text="Chrome on Android"), "End sign-in")
    confirm(page)
    expect(phone.get_by_text("scan the code with this device")).to_be_visible()
    assert console.items("/audit", q="event:signin.ended")[0]["payload"]["tunnel"] == tunnel.url


def test_a_push_links_to_its_card_and_its_review_and_the_links_open_nothing_alone(console, seat, tunnel):
    action, drafter = seat.act("files.create", path="b.txt", text="x"), console.seat(preset="draft")
    drafter.act("draft.submit", title="Tidy up")
    with site({"*": Reply()}) as service:
        console.call("PUT", "/push", {"urls": [f"json://{service.host}/"]})
        [seen] = until(lambda: service.requests)
        console.call("DELETE", "/push")
    links = re.findall(r"https://\S+", json.loads(seen.body)["message"])
    draft = console.items("/drafts")[0]["id"]
    assert links == [f"{tunnel.url}/approvals?card={action['id']}", f"{tunnel.url}/reviews/{draft}"]
    assert all(is_turned_away(tunnel.request(method, link)) for link in links for method in ("GET", "POST"))
    assert console.call("GET", f"/actions/{action['id']}")["status"] == "pending"
