import secrets

import pytest


def fresh():
    return f"K{secrets.token_hex(4)}", secrets.token_hex(12)


def test_a_stored_secret_is_listed_without_its_value_and_audited_by_its_length(console):
    name, value = fresh()
    stored = console.api.put(f"/secrets/{name}", json={"value": value, "hosts": ["API.example.com"]})
    assert (stored.json()["hosts"], stored.json()["version"]) == (["api.example.com"], 1)
    assert value not in stored.text + console.api.get("/secrets").text
    [event] = console.items("/audit", q=f"event:secret.set {name}")
    assert (event["actor"], event["payload"]["length"]) == ("operator", len(value))


def test_rotating_keeps_the_bindings(console, seat):
    name, value = fresh()
    console.call("PUT", f"/secrets/{name}", {"value": value, "hosts": ["a.example"], "seats": [seat.name]})
    rotated = console.call("PUT", f"/secrets/{name}", {"value": value[::-1]})
    assert (rotated["version"], rotated["hosts"], rotated["seats"]) == (2, ["a.example"], [seat.name])


def test_new_hosts_do_not_open_a_secret_to_every_seat(console, seat):
    name, value = fresh()
    console.call("PUT", f"/secrets/{name}", {"value": value, "hosts": ["a.example"], "seats": [seat.name]})
    rebound = console.call("PATCH", f"/secrets/{name}", {"hosts": ["b.example"]})
    assert (rebound["version"], rebound["hosts"], rebound["seats"]) == (1, ["b.example"], [seat.name])
    assert console.items("/audit", q=f"event:secret.rebound {name}")


def test_a_secret_is_bound_only_to_seats_that_exist_but_keeps_one_that_has_retired(console, seat):
    name, value = fresh()
    refused = console.api.put(f"/secrets/{name}", json={"value": value, "seats": ["nobody"]})
    assert (refused.status_code, refused.json()["code"]) == (422, "no_such_seat")
    console.call("PUT", f"/secrets/{name}", {"value": value, "seats": [seat.name]})
    console.call("POST", f"/seats/{seat.name}/retire")
    assert console.call("PATCH", f"/secrets/{name}", {"hosts": ["b.example"]})["seats"] == [seat.name]


def test_a_deleted_secret_is_gone(console):
    name, value = fresh()
    console.call("PUT", f"/secrets/{name}", {"value": value})
    console.call("DELETE", f"/secrets/{name}")
    assert console.api.get(f"/secrets/{name}").status_code == console.api.delete(f"/secrets/{name}").status_code == 404
    assert console.items("/audit", q=f"event:secret.deleted {name}")


@pytest.mark.parametrize(
    ("name", "body", "code"),
    [
        ("two words", {"value": "long enough"}, "bad_name"),
        ("EMPTY", {"value": " "}, "bad_value"),
        ("URL", {"value": "long enough", "hosts": ["https://a.example/"]}, "bad_binding"),
        ("NONE", {}, "bad_body"),
    ],
)
def test_bad_input_stores_nothing(console, name, body, code):
    reply = console.api.put(f"/secrets/{name}", json=body)
    assert (reply.status_code, reply.json()["code"]) == (422, code)
    assert name not in [secret["name"] for secret in console.items("/secrets")]


def test_a_seat_can_neither_list_nor_store_secrets(seat):
    assert seat.api.get("/secrets").status_code == seat.api.put("/secrets/A", json={"value": "x"}).status_code == 403


def test_the_command_line_sets_rebinds_rotates_lists_and_deletes(console):
    name, value = fresh()
    assert "sent nowhere" in console.cli("secret", "set", name, input=f"{value}\n").stdout
    assert "a.example" in console.cli("secret", "rebind", name, "--host", "a.example").stdout
    assert "version 2" in console.cli("secret", "rotate", name, input=value[::-1]).stdout
    [row] = [line.split() for line in console.cli("secret", "list").stdout.splitlines() if name in line]
    assert (row[:4], row[-1]) == ([name, "2", "a.example", "all"], "never")
    console.cli("secret", "delete", name)
    assert "no secret named" in console.cli("secret", "rotate", name, input=value, check=False).stderr


@pytest.mark.parametrize("arguments", [["TYPED", "w81xq-Lm20z"], ["TYPED=w81xq-Lm20z"]])
def test_a_value_given_as_an_argument_is_refused_and_not_repeated(console, arguments):
    done = console.cli("secret", "set", *arguments, input="other value", check=False)
    assert (done.returncode, "w81xq" in done.stdout + done.stderr) == (2, False)
    assert console.api.get("/secrets/TYPED").status_code == 404


def test_a_value_too_short_to_mask_is_warned_of(console):
    assert "too short" in console.cli("secret", "set", fresh()[0], input="4821").stderr
