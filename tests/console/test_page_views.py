"""The pages' views, called in this process, where their queries can be seen and their rows made in bulk."""

import re
from html import unescape

import pytest
from django.db import connection
from django.test import AsyncRequestFactory
from django.test.utils import CaptureQueriesContext
from django.urls import resolve

from agents.core import principal, seats
from agents.gate import admission
from agents.models import Action, Seat
from agents.states import Mode
from console.pages import urls
from console.web import signins
from console.web.cookie_auth import PASS

PUBLIC = {"static/<version>/<path:name>", "signin", "signin/<code>", "signed-in"}


def get(address, signed_in=True):
    request = AsyncRequestFactory().get(address)
    request.scope[PASS] = signins.SignInCredentials("key", "cookie") if signed_in else None
    request.resolver_match = match = resolve(request.path)
    return match.func(request, **match.kwargs)


def ask(token, count):
    for number in range(count):
        admission.submit(
            principal.of_token(token, ""), admission.Call("files.create", {"path": f"{number}.txt", "text": "x"})
        )


def queries(address):
    with CaptureQueriesContext(connection) as seen:
        assert get(address).status_code == 200
    return len(seen)


def test_every_route_but_the_way_in_needs_a_sign_in(home):
    routes = {str(route.pattern) for route in urls.urlpatterns} - PUBLIC
    for route in routes:
        reply = get("/" + re.sub("<[^>]+>", "1", route), signed_in=False)
        assert reply.status_code == 302 and reply["Location"].startswith("/signin?"), route


@pytest.mark.parametrize("address", ["/", "/approvals", "/approvals/rows", "/seats/first"])
def test_a_pages_queries_do_not_grow_with_its_rows(home, address):
    token = seats.create("first")[1]
    # Two, so that the first card already lists another that its grant would release.
    ask(token, 2)
    get(address)
    few = queries(address)
    ask(token, 10)
    for number in range(5):
        ask(seats.create(f"seat{number}")[1], 2)
    assert queries(address) == few


def test_a_long_queue_is_reached_a_screenful_at_a_time(home):
    ask(seats.create("first")[1], 45)
    first = get("/approvals").text
    later = get(unescape(re.search(r'href="([^"]+)">Later cards', first)[1])).text
    assert [page.count('name="card"') for page in (first, later)] == [40, 5]


def test_a_broken_database_gives_a_page_that_says_what_to_do(home):
    connection.cursor().execute("ALTER TABLE agents_action RENAME TO lost")
    reply = get("/approvals")
    assert reply.status_code == 503 and "seatwarden doctor" in reply.text


@pytest.mark.parametrize(("mode", "label"), [("gated", ">judged, not confined<"), ("observe", ">ungated<")])
def test_a_hosts_seat_says_what_it_is_not_protected_from(home, mode, label):
    seats.create("hosted")
    Seat.objects.update(host="codex", mode=mode)
    assert label in get("/").text
    assert Mode(mode).caveat in unescape(get("/seats/hosted").text)


def test_an_advised_action_says_so_cannot_be_edited_and_needs_no_settling(home):
    ask(seats.create("hosted")[1], 1)
    assert ">Edit<" in get("/approvals").text
    Action.objects.update(advised=True)
    assert "Advised:" in get("/approvals").text and ">Edit<" not in get("/approvals").text
    Action.objects.update(status="unknown")
    assert "Every outcome is known" in get("/approvals/unknown").text
