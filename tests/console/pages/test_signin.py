import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, press, visit
from tests.support.sites import Reply, site

SIGNED_IN = re.compile(r"/s/[\w-]+/")


@pytest.fixture
def client():
    with httpx.Client(follow_redirects=True, trust_env=False, verify=False) as client:
        yield client


def is_signin(reply):
    return reply.url.path.startswith("/signin") and "Operator token" in reply.text


def test_a_link_signs_in_once(console, client):
    link = console.link()
    entered = client.get(link)
    assert SIGNED_IN.fullmatch(entered.url.path) and "Stop everything" in entered.text
    again = client.get(link)
    assert again.status_code == 403 and is_signin(again) and "set-cookie" not in again.headers


def test_the_cookie_is_kept_from_scripts_and_from_other_paths(console, client):
    reply = client.get(console.link(), follow_redirects=False)
    attributes = reply.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax", f"Path={reply.headers['location']}"} <= set(attributes)


@pytest.mark.parametrize(
    "path", ["", "approvals", "approvals/rows", "frame", "seats/{}", "seats/{}/settings", "nowhere"]
)
def test_no_page_opens_without_both_the_key_and_the_cookie(console, seat, client, path):
    root = str(client.get(console.link()).url)
    cookie, path = {"Cookie": f"seatwarden={client.cookies['seatwarden']}"}, path.format(seat.name)
    client.cookies.clear()
    assert is_signin(client.get(root + path))
    assert is_signin(client.get(f"{console.url}/{path}", headers=cookie))
    assert is_signin(client.get(f"{console.url}/s/guessed/{path}", headers=cookie))
    assert is_signin(client.get(root + path, headers={"Authorization": f"Bearer {seat.token}"}))


def test_a_seats_token_does_not_sign_in(console, seat, client):
    reply = client.post(f"{console.url}/signin", data={"token": seat.token})
    assert reply.status_code == 403 and not client.cookies and seat.token not in reply.text


@pytest.mark.parametrize("destination", ["//localhost:1/", "/\\localhost:1", "http://localhost:1", "a\r\nX: y"])
def test_signing_in_leads_nowhere_but_into_the_console(console, client, destination):
    reply = client.post(
        f"{console.url}/signin", params={"next": destination}, data={"token": console.token}, follow_redirects=False
    )
    assert SIGNED_IN.match(reply.headers["location"])


@pytest.mark.parametrize("headers", [{}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}])
def test_the_cookie_alone_changes_nothing(console, client, headers):
    root = str(client.get(console.link()).url)
    assert client.post(f"{root}stop", headers=headers).status_code == 403
    assert client.get(f"{root}stop").status_code == 405
    assert not console.call("GET", "/status")["stopped"]


def test_a_pasted_token_leads_to_the_page_that_was_asked_for(console, seat, browsers):
    page = browsers.fresh()
    page.goto(f"{console.url}/approvals?seat={seat.name}")
    assert_accessible(page)
    page.get_by_label("Operator token").fill(f" {console.token} ")
    press(page, "Sign in")
    expect(page).to_have_url(re.compile(f"{SIGNED_IN.pattern}approvals\\?seat={seat.name}$"))
    expect(page.get_by_role("heading", name="Approvals")).to_be_visible()


@pytest.mark.parametrize("start", ["", "/s/someone-elses"])
def test_an_address_without_this_browsers_key_leads_to_the_same_page(console, page, start):
    visit(page).goto(f"{console.url}{start}/approvals?seat=a%26b", wait_until="commit")
    expect(page).to_have_url(f"{page.root}approvals?seat=a%26b")


def test_another_local_server_learns_neither_cookie_nor_key_and_cannot_sign_the_browser_out(page):
    planted = Reply(b"<p>dev server", headers={"Content-Type": "text/html", "Set-Cookie": "seatwarden=junk; Path=/"})
    with site({"*": planted}) as other:
        visit(page).evaluate("url => { location = url }", f"{other.url}/s/")
        expect(page.get_by_text("dev server")).to_be_visible()
        assert not {"cookie", "referer"} & {name.lower() for name in other.requests[0].headers}
        assert page.evaluate("[localStorage.length, document.referrer, document.cookie]") == [0, "", "seatwarden=junk"]
    expect(visit(page).get_by_role("heading", name="Seats")).to_be_visible()


def test_another_local_page_can_neither_frame_the_console_nor_post_to_it(console, page, browsers):
    browsers.expect_error("frame-ancestors|403")
    html = f'<iframe src="{page.root}"></iframe><form method="post" action="{page.root}stop"><button>Go</button></form>'
    with site({"*": Reply(html.encode(), headers={"Content-Type": "text/html"})}) as other:
        page.goto(other.url)
        assert "Stop everything" not in page.frames[1].content()
        with page.expect_response(f"{page.root}stop") as posted:
            press(page, "Go")
    assert posted.value.status == 403
    assert not console.call("GET", "/status")["stopped"]


def test_signing_out_ends_the_sign_in_in_every_tab(page, client):
    cookie = {"Cookie": "; ".join(f"{each['name']}={each['value']}" for each in page.context.cookies())}
    other = page.context.new_page()
    other.root = page.root
    visit(other)
    press(visit(page), "Sign out")
    for tab in (page, other):
        expect(tab.get_by_label("Operator token")).to_be_visible()
    assert is_signin(client.get(page.root, headers=cookie))


def test_signing_out_ends_the_browsers_other_sign_ins_and_no_other_browsers(console, page, client):
    elsewhere, second = str(client.get(console.link()).url), page.context.new_page()
    second.goto(console.link())
    second.locator("html[data-connected]").wait_for()
    assert not second.url.startswith(page.root)
    press(visit(page), "Sign out")
    for tab in (page, second):
        expect(tab.get_by_label("Operator token")).to_be_visible()
    assert not is_signin(client.get(elsewhere))


def test_a_browser_is_listed_once_and_ended_from_the_command_line(console, client):
    client.headers["User-Agent"] = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148 Safari/604.1"
    roots = [str(client.get(console.link()).url) for _ in range(2)]
    [row] = [line for line in console.cli("signin", "list").stdout.splitlines() if "Safari on iPhone" in line]
    console.cli("signin", "end", row.split()[0])
    assert all(is_signin(client.get(root)) for root in roots)
    assert console.api.delete(f"/signins/{row.split()[0]}").json()["code"] == "no_such_signin"


def test_rotating_the_operator_token_ends_open_pages_and_unused_links(own_console, browsers, client):
    page, link = visit(browsers.signed_in(own_console)), own_console.link()
    own_console.call("POST", "/token/rotate")
    expect(page.get_by_label("Operator token")).to_be_visible()
    assert is_signin(client.get(link))
