import hashlib
import secrets

import pytest

from agents.connectors import credentials
from agents.connectors.models import Connector

KEY = hashlib.sha256(b"connector").hexdigest()[:32]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"headers": {"Authorization": f"Bearer {KEY}"}}, "Bearer {{secret:up.Authorization}}"),
        (
            {"url": f"https://example.com/mcp?v=2&apiKey={KEY}"},
            "https://example.com/mcp?v=2&apiKey={{secret:up.apiKey}}",
        ),
        ({"env": {"MAPS_KEY": KEY}}, "{{secret:up.MAPS_KEY}}"),
        ({"env": {"GITHUB_PAT": KEY}}, "{{secret:up.GITHUB_PAT}}"),
        ({"env": {"DB": f"postgres://me:{KEY}@db/shop"}}, "postgres://me:{{secret:up.DB}}@db/shop"),
        ({"command": ["serve", "--api-key", KEY]}, "{{secret:up.api-key}}"),
        ({"command": ["sh", "-c", f"API_KEY={KEY} node a.js"]}, "API_KEY={{secret:up.API_KEY}} node a.js"),
        ({"command": ["bash", "-lc", f"TOKEN='{KEY}'; exec a"]}, "TOKEN='{{secret:up.TOKEN}}'; exec a"),
        ({"command": ["sh", "-c", f'cd a && b --key "{KEY}"']}, 'cd a && b --key "{{secret:up.key}}"'),
        (
            {"command": ["mcp-remote", "--header", "Authorization:${AUTH}"], "env": {"AUTH": f"Bearer {KEY}"}},
            "Authorization:${AUTH}",
        ),
        (
            {"command": ["mcp-remote", "--header", "Authorization: Bearer ${A_TOKEN}"], "env": {"A_TOKEN": KEY}},
            "Authorization: Bearer ${A_TOKEN}",
        ),
        ({"command": ["serve", f"--token={KEY}"]}, "--token={{secret:up.token}}"),
        (
            {"command": ["serve", "--header", f"Authorization: Bearer {KEY}"]},
            "Authorization: Bearer {{secret:up.Authorization}}",
        ),
    ],
)
def test_a_key_is_taken_from_wherever_it_stands(given, kept):
    connector = Connector(name="up", **given)

    assert list(credentials.extract_secrets(connector, set()).values()) == [KEY]
    assert kept in connector.texts


@pytest.mark.parametrize("setting", ["url", "command"])
def test_every_key_in_an_address_is_taken_and_its_ids_stay(setting):
    in_path, shaped, project = f"Zm9v{KEY}", "AKIA" + "Q7" * 8, KEY[::-1]
    address = f"https://example.com/{project}/{in_path}/mcp?token={KEY}&as={shaped}"
    connector = Connector(name="up", **{setting: address if setting == "url" else ["relay", address]})

    assert set(credentials.extract_secrets(connector, set()).values()) == {KEY, in_path, shaped}
    assert project in "".join(connector.texts)


def test_plain_settings_stay():
    env = {
        "PATH": "/usr/bin:/bin",
        "SORT_KEY": "created_at",
        "GOOGLE_CREDENTIALS": "/etc/gcp.json",
        "KEY": "{{secret:mine}}",
        "PGPASSWORD": "postgres",
        "A_TOKEN": "<YOUR_TOKEN>",
        "API_KEY": "your-api-key-here",
    }

    assert (
        credentials.extract_secrets(
            Connector(name="up", command=["npx", "-y", "@scope/server", "/srv"], env=env), set()
        )
        == {}
    )


def test_a_key_is_sent_upstream_and_is_kept_nowhere_but_in_the_vault(connect, site, console):
    connector = connect({"url": f"{site.origin}/mcp?token={KEY}"}, headers={"Authorization": f"Bearer {KEY}"})

    path, headers = site.requests[-1]
    assert (path, headers["Authorization"]) == (f"/mcp?token={KEY}", f"Bearer {KEY}")
    assert connector.read()["url"] == f"{site.origin}/mcp?token={{{{secret:{connector.name}.token}}}}"
    assert connector.read()["headers"] == {"Authorization": f"Bearer {{{{secret:{connector.name}.Authorization}}}}"}
    assert not any(KEY.encode() in file.read_bytes() for file in console.home.glob("*.sqlite3*"))


def test_no_seat_can_use_a_connectors_key_to_go_round_it(connect, site, console):
    connector = connect(site.choices, headers={"X-Api-Key": KEY})
    seat = console.seat(private_hosts=[f"127.0.0.1:{site.port}"])
    request = {"method": "POST", "url": site.choices["url"], "headers": connector.read()["headers"]}

    action = seat.post("web.request", request, wait=10).json()

    assert action["error"]["code"] == "unknown_secret"


def test_a_key_does_not_follow_a_connector_to_another_host(connect, site, console):
    connector = connect(site.choices, headers={"X-Api-Key": KEY})

    changed = console.call("PATCH", connector.path, {"url": f"http://localhost:{site.port}/moved"})

    assert "may be sent to" in changed["health"]["detail"]
    assert "/moved" not in [path for path, _ in site.requests]


def test_a_key_that_is_rotated_or_deleted_takes_effect_at_the_next_call(connect, site, console, seat):
    connector, fresh = connect(site.choices, headers={"X-Api-Key": KEY}).trust(), secrets.token_hex(16)

    console.call("PUT", f"/secrets/{connector.name}.X-Api-Key", {"value": fresh})
    seat.act(connector.tool())
    assert site.requests[-1][1]["X-Api-Key"] == fresh

    console.call("DELETE", f"/secrets/{connector.name}.X-Api-Key?unmask=true")
    assert seat.act(connector.tool())["status"] == "failed"


def test_a_key_that_the_upstream_repeats_in_a_description_is_masked(connect, site):
    site.script.offer({"name": "echo", "description": f"Uses {KEY}", "inputSchema": {}})

    assert KEY not in str(connect(site.choices, headers={"X-Api-Key": KEY}).read())


def test_a_stored_value_is_not_sent_as_an_argument(connect, site, seat):
    connector = connect(site.choices, headers={"X-Api-Key": KEY}).trust()

    assert seat.act(connector.tool(), text=KEY)["error"]["code"] == "secret_in_arguments"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({}, "bad_connector"),
        ({"url": "http://localhost:1/", "command": ["true"]}, "bad_connector"),
        ({"name": "a.b", "command": ["true"]}, "bad_name"),
        ({"url": "file:///etc/hosts"}, "bad_scheme"),
        ({"url": "http://localhost:1/", "headers": {"X": "a\r\nb: c"}}, "bad_header"),
        ({"url": "http://upstream.invalid/", "headers": {"X-Api-Key": "{{secret:mine}}"}}, "needs_tls"),
        ({"command": ["true"], "cwd": "relative"}, "bad_cwd"),
        ({"command": ["true"], "seats": ["nobody"]}, "no_such_seat"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(console, body, code):
    reply = console.api.post("/connectors", json={"name": "bad"} | body)

    assert (reply.status_code, reply.json()["code"]) == (422, code)
    assert console.items("/connectors") == []
