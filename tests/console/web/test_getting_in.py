import socket
import stat

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from console.local.data_folder import DATABASE

# An agent's host calls these, with its machine's token or a seat's.
HOOK_ROUTES = ("/api/v1/hooks", "/api/v1/hooks/seats")


def operator_routes(console):
    for path, operations in console.call("GET", "/openapi.json")["paths"].items():
        for method, operation in operations.items():
            if operation["operationId"] not in ("submit_action", "read_action") and path not in HOOK_ROUTES:
                yield method, path.removeprefix("/api/v1").replace("{", "").replace("}", "")


def test_the_console_listens_on_one_loopback_address_only(console):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", console.port))


def test_the_health_check_needs_no_token_and_reveals_nothing(console):
    reply = console.client(None).get(f"{console.url}/healthz")

    assert (reply.status_code, reply.text) == (200, "ok\n")
    assert "server" not in reply.headers


def test_every_operator_route_refuses_no_token_and_a_seats_token(console, seat):
    nobody, routes = console.client(None), list(operator_routes(console))

    assert ("post", "/approvals/action_id") in routes
    for method, path in routes:
        assert (path, nobody.request(method, path).status_code) == (path, 401)
        assert (path, seat.api.request(method, path).status_code) == (path, 403)


def test_only_a_machines_token_may_propose_a_seat_whatever_the_body(console, seat):
    clients = (console.client(None), seat.api, console.api)

    assert [client.post("/hooks/seats").status_code for client in clients] == [401, 401, 401]


def test_a_hook_needs_a_token(console):
    assert console.client(None).post("/hooks").status_code == 401


def test_the_gate_refuses_a_wrong_token_and_the_operators(console):
    body = {"tool": "files.list"}

    refusal = console.client("sws_wrong").post("/actions", json=body)

    assert (refusal.status_code, refusal.headers["content-type"]) == (401, "application/problem+json")
    assert console.api.post("/actions", json=body).status_code == 403


def test_a_seat_cannot_read_another_seats_action(console, seat):
    action = seat.act("files.read", path="a.txt")

    assert console.seat().api.get(f"/actions/{action['id']}").status_code == 404
    assert console.api.get(f"/actions/{action['id']}").status_code == 200


def test_a_token_in_a_query_string_is_not_accepted(console):
    query = dict.fromkeys(("token", "access_token", "Authorization"), console.token)

    assert console.client(None).get("/seats", params=query).status_code == 401
    with pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{console.port}/live?token={console.token}", proxy=None)


@pytest.mark.parametrize("host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "localhost@x"])
def test_a_host_that_is_not_loopback_is_refused(console, host):
    for url in ("/seats", f"{console.url}/healthz", f"{console.url}/"):
        assert console.api.get(url, headers={"Host": host}).status_code == 400


def test_a_loopback_host_on_any_port_is_served(console):
    assert console.api.get("/seats", headers={"Host": "localhost:9", "Origin": "http://localhost:9"}).is_success


@pytest.mark.parametrize("origin", ["http://evil.example", "http://127.0.0.1:1", "null"])
def test_another_origin_is_refused_on_http_and_on_the_socket(console, origin):
    assert console.api.get("/seats", headers={"Origin": origin}).status_code == 403
    with pytest.raises(InvalidStatus):
        console.live(origin=origin)


def test_a_seats_token_opens_no_socket(console, seat):
    with pytest.raises(InvalidStatus):
        console.live(seat.token)


def test_the_socket_tells_of_a_new_card(console, seat):
    with console.live() as channel:
        seat.act("files.delete", path="a.txt")

        assert any('"approvals"' in message for message in channel)


def test_every_reply_forbids_framing_referrers_and_outside_content(console):
    headers = console.api.get("/seats").headers

    assert "default-src 'none'" in headers["content-security-policy"]
    assert (headers["x-frame-options"], headers["referrer-policy"]) == ("DENY", "no-referrer")
    assert headers["cache-control"] == "no-store"


def test_the_data_folder_and_the_token_file_are_private(console):
    assert stat.S_IMODE(console.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((console.home / "operator-token").stat().st_mode) == 0o600


def test_the_database_holds_no_token(console, seat):
    seat.act("files.list")
    dump = b"".join(path.read_bytes() for path in console.home.glob(f"{DATABASE}*")).decode("latin-1")

    assert seat.name in dump
    assert console.token not in dump
    assert seat.token not in dump


def test_rotating_the_operator_token_ends_the_old_one_and_its_sockets(own_console):
    with own_console.live() as channel:
        fresh = own_console.cli("token", "--rotate").stdout.strip()

        with pytest.raises(ConnectionClosedError):
            list(channel)
    assert own_console.api.get("/seats").status_code == 401
    assert own_console.cli("token").stdout.strip() == fresh
    assert own_console.client(fresh).get("/audit").json()["items"]


def test_refused_tokens_are_recorded_but_cannot_flood_the_audit(own_console):
    stranger = own_console.client("wrong")
    for _ in range(30):
        assert stranger.get("/seats").status_code == httpx.codes.UNAUTHORIZED

    assert len(own_console.items("/audit", q="event:signin.refused")) == 1
