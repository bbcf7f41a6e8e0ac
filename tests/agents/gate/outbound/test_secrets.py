"""A sandbox holds placeholders. The proxy swaps them for bound hosts alone, and masks what comes back."""

import base64
import gzip
import hashlib
import secrets
from pathlib import Path

import pytest

from tests.support.egress import BY_PROXY, actions_of, cards_of, next_card, output_of, run, start
from tests.support.sites import Raw, Reply, authority_file, site
from vault.placeholders import placeholder

BEARER = '-H "Authorization: Bearer $API_TOKEN"'


@pytest.fixture
def token(console, host):
    value = secrets.token_hex(20)
    console.call("PUT", "/secrets/API_TOKEN", {"value": value, "hosts": [host.host]})
    yield value
    assert value.encode() not in console.stored_bytes()
    console.call("DELETE", "/secrets/API_TOKEN?unmask=true")


def echo(seen):
    said = seen.headers["Authorization"]
    body = said.encode() + b" " + base64.b64encode(said.encode())
    if "gzip" in seen.headers.get("Accept-Encoding", ""):
        return Reply(gzip.compress(body), headers={"Content-Encoding": "gzip", "X-Echo": said})
    return Reply(body, headers={"X-Echo": said})


def test_a_placeholder_is_swapped_only_for_its_host_and_the_value_never_enters_the_draft(console, host, token, reading):
    with site({"*": Reply(b"elsewhere")}, tls=True) as other:
        host.routes |= {"/echo": echo, "/away": Reply(status=302, headers={"Location": other.url})}
        files = {".env": f"PORT=3000\nRENAMED_KEY={token}\n"}
        seat = console.seat(files, preset="draft", private_hosts=[host.host, other.host])
        output = run(
            seat,
            f"""curl -sSi {BEARER} {host.url}/echo > seen; curl -sSi --compressed {BEARER} {host.url}/echo >> seen
            curl -sSi -u "me:$API_TOKEN" {host.url}/echo >> seen
            . ./.env; curl -sS -H "X-Key: $RENAMED_KEY" "{host.url}/?in=$API_TOKEN" >> seen
            curl -sS --location-trusted {BEARER} {host.url}/away >> seen
            env >> seen; cat /etc/seatwarden/*.pem >> seen; grep -c "PRIVATE KEY" seen""",
        )
    assert output == "0\n"
    bearer, compressed, basic, from_file, _ = host.requests
    assert bearer.headers["Authorization"] == compressed.headers["Authorization"] == f"Bearer {token}"
    assert base64.b64decode(basic.headers["Authorization"].split()[1]) == f"me:{token}".encode()
    assert (from_file.headers["X-Key"], from_file.target) == (token, f"/?in={placeholder('API_TOKEN')}")
    assert other.requests[0].headers["Authorization"] == f"Bearer {placeholder('API_TOKEN')}"

    (seen,) = (path.read_text() for path in console.home.glob("drafts/*/upper/seen"))
    assert seen.count("Bearer [redacted:API_TOKEN]") == 4
    assert basic.headers["Authorization"] not in seen
    assert len(console.items("/audit", q=f"seat:{seat.name} event:secret.used")) == 1


def test_a_secret_for_another_seat_is_neither_a_variable_nor_swapped(console, seat, host, token, reading):
    console.call("PUT", "/secrets/API_TOKEN", {"value": token, "hosts": [host.host], "seats": [console.seat().name]})
    assert run(seat, f'curl -sS -H "X-Key: {placeholder("API_TOKEN")}" {host.url}; echo "[$API_TOKEN]"') == "hello[]\n"
    assert host.requests[0].headers["X-Key"] == placeholder("API_TOKEN")


def test_sending_has_a_card_with_its_body_and_a_query_has_none(console, seat, host, token, reading):
    post = f"curl -sS {BEARER} -H 'Content-Type: application/json' {host.url}/graphql -d"
    assert run(seat, post + """ '{"query": "query { viewer { login } }"}'""") == "hello"

    body = '{"query": "mutation { star }"}'
    action = start(seat, f"{post} '{body}'")
    card = next_card(seat, "web.request", action)
    assert card["preview"]["passages"][1] == {"label": "Body", "text": body}
    assert card["args"]["headers"]["Authorization"] == "Bearer {{secret:API_TOKEN}}"
    assert "API_TOKEN" in card["preview"]["facts"][0]["text"]
    assert console.answer(card, args=card["args"] | {"method": "PUT"}).status_code in (400, 422)
    assert len(host.requests) == 1

    console.approve(card)
    assert output_of(seat, action) == "hello"
    assert (host.requests[1].body, host.requests[1].headers["Authorization"]) == (body.encode(), f"Bearer {token}")
    assert seat.wait(card)["result"] == {"status": 200}

    action = start(seat, f"{post} '{body}'")
    console.answer(next_card(seat, "web.request", action), "deny")
    assert "denied" in output_of(seat, action)
    assert len(host.requests) == 2


def test_an_approval_waits_for_the_retry_and_a_lost_reply_is_not_sent_again(console, seat, host, token, reading):
    host.routes["/pay"] = Raw()
    pay = f"curl -sS {BEARER} -d amount=1 {host.url}/pay"
    action = start(seat, f"{pay} & until [ -e go ]; do sleep 0.02; done; kill $!; wait")
    card = next_card(seat, "web.request", action)
    seat.act("files.create", path="go", text="")
    output_of(seat, action)
    console.approve(card)
    assert run(seat, f"curl -sS {host.url}") == "hello"
    assert [seen.method for seen in host.requests] == ["GET"]

    assert "not sent again" in run(seat, f"{pay} --retry 1 --retry-delay 1")
    assert [seen.method for seen in host.requests] == ["GET", "POST"]
    assert [each["status"] for each in actions_of(seat, "web.request")] == ["unknown"]
    assert not cards_of(seat)


def test_taint_turns_an_allowed_request_into_a_card(console, seat, host):
    console.set_policy('[[rule]]\ndecision = "allow"\ntool = ["net.connect", "web.request"]')
    action = start(seat, f"curl -sS {host.url}; curl -sS -X DELETE {host.url}")
    assert next_card(seat, "web.request", action)["decision"]["rule"] == "taint"
    assert [seen.method for seen in host.requests] == ["GET"]


def test_a_stored_value_is_not_sent_in_a_url_a_header_or_a_body(console, host, token, reading):
    seat = console.seat({"half": token[:20], "rest": token[20:]}, preset="draft", private_hosts=[host.host])
    output = run(
        seat,
        f"""v=$(cat half rest); curl -sS {host.url}/$v; curl -sS -H "X-A: $v" {host.url}; curl -sS -d $v {host.url}
        curl -sS --json '{{"query": "{{ a }}", "variables": {{"b": "'$v'"}}}}' {host.url}/graphql
        (head -c 300000 /dev/zero; echo $v) | curl -sS --data-binary @- {host.url}""",
    )
    assert output.count("the secret API_TOKEN") == 5
    assert not host.requests


def test_outside_a_draft_a_named_host_is_read_only_if_it_has_a_secret(console, host, token):
    with site({"*": Reply(b"plain")}, tls=True) as other:
        seat = console.seat(private_hosts=[host.host, other.host])
        command = f"curl -sS -d free {other.url}; curl -sS {BEARER} {host.url}; curl -sS -d judged {host.url}"
        action = seat.act("shell.run", command=command, network=[host.host, other.host])
        assert "API_TOKEN" in str(console.card(action)["preview"]["facts"])
        console.approve(action)
        console.approve(next_card(seat, "web.request", action))
        assert output_of(seat, action) == "plainhellohello"
    assert host.requests[0].headers["Authorization"] == f"Bearer {token}"
    assert {each["host"] for each in console.items(f"/runs/{action['run']}/hosts")} == {host.host, other.host}
    assert not actions_of(seat, "net.connect")


def test_a_loopback_port_with_a_secret_is_read_as_http(console, token, reading):
    with site({"*": echo}) as plain:
        console.call("PUT", "/secrets/API_TOKEN", {"value": token, "hosts": [plain.host]})
        seat = console.seat(preset="draft", private_hosts=[plain.host])
        assert run(seat, f"curl -sS {BEARER} {plain.url}; {BY_PROXY} {BEARER} {plain.url}").count("[redacted") == 4
    assert [seen.headers["Authorization"] for seen in plain.requests] == [f"Bearer {token}"] * 2


def test_a_value_cannot_be_fetched_in_ranges_and_ranges_still_work(console, seat, host, token, reading):
    body = f"{'a' * 500}{token}{'z' * 500}".encode()

    def ranged(seen):
        if "Range" not in seen.headers:
            return Reply(body)
        first, last = seen.headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(body) - int(last))
        part = body[start : int(last) + 1] if first and last else body[start:]
        return Reply(part, 206, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(body)}"})

    host.routes["*"] = ranged
    ranges = "0-2 500-519 520-539 1037- -2 1040-1050 500-519,520-539"
    output = run(seat, f"for r in {ranges}; do curl -sS -r $r -w ' %{{http_code}}\\n' {host.url}; done")
    mask = "[redacted:API_TOKEN]".ljust(len(token), "*")
    parts = [f"{part} 206" for part in ("aaa", mask[:20], mask[20:], "zzz", "zz")]
    assert output.splitlines() == [*parts, " 416", f"{'a' * 500}{mask}{'z' * 500} 200"]


def test_naming_a_host_that_has_a_secret_opens_no_tunnel(console, host, token):
    seat = console.seat({"own.crt": Path(authority_file()).read_text()}, private_hosts=[host.host])
    pinned = f"curl -sS --cacert own.crt -d anything {host.url}"

    def output():
        action = seat.act("shell.run", command=f"{pinned}; {pinned}", network=[host.host])
        console.approve(action)
        return output_of(seat, action)

    assert "hello" not in output()
    card = next_card(seat, "net.connect")
    assert (card["args"]["access"], host.connections) == ("tunnel", 0)
    console.approve(card)
    assert output() == "hellohello"


def test_a_compressed_download_keeps_its_bytes_and_ends_before_a_secret(console, seat, host, token, reading):
    filler = secrets.token_hex(400_000).encode()
    archive = gzip.compress(filler)
    split = gzip.compress(filler + b"!" + token[:20].encode()) + gzip.compress(token[20:].encode())
    bodies = {"/a.tar.gz": archive, "/short": gzip.compress(token.encode()), "/split": split}
    host.routes |= {path: Reply(body, headers={"Content-Encoding": "gzip"}) for path, body in bodies.items()}
    output = run(
        seat,
        f"""curl -sS -H 'Accept-Encoding: identity' {host.url}/a.tar.gz | sha256sum; curl -sS {host.url}/short; echo
        curl -s {host.url}/split > part; echo "curl $?"; gunzip < part 2> /dev/null | grep -c '!'; true""",
    )
    digest, short, status, found = output.splitlines()
    assert digest.split()[0] == hashlib.sha256(archive).hexdigest()
    assert "holds a secret" in short
    assert (status, found) == ("curl 18", "0")


def test_a_stored_value_is_not_sent_in_a_compressed_body(console, host, token, reading):
    seat = console.seat({"half": token[:20], "rest": token[20:]}, preset="draft", private_hosts=[host.host])
    upload = f"curl -sS --data-binary @- {host.url}"
    send = f"{upload} -H 'Content-Encoding: gzip'"
    action = start(
        seat,
        f"""(head -c 600000 /dev/zero; cat half rest) | gzip | {send}; cat half rest | gzip | {upload}
        (gzip < half; gzip < rest) | {send}; echo plain | gzip | head -c 15 | {send}; echo plain | gzip | {send}""",
    )
    console.approve(next_card(seat, "web.request", action))
    output = output_of(seat, action)
    assert (output.count("the secret API_TOKEN"), output.count("cannot be searched")) == (3, 1)
    assert [gzip.decompress(seen.body) for seen in host.requests] == [b"plain\n"]


def test_a_lost_read_with_a_secret_is_unknown_once_and_blocks_no_later_read(console, seat, host, token, reading):
    host.routes["/flaky"] = Raw()
    flaky = f"curl -sS {BEARER} {host.url}/flaky"
    run(seat, f"curl -sS {host.url}/flaky; curl -sS {BEARER} {host.url}/ {host.url}/flaky; {flaky}")
    assert [seen.target for seen in host.requests] == ["/flaky", "/", "/flaky", "/flaky"]
    first, second = actions_of(seat, "web.request")
    assert (first["status"], second["status"]) == ("unknown", "failed")
    (event,) = console.items("/audit", q=f"seat:{seat.name} event:action.unknown")
    assert event["action"] == first["id"]
    assert first["id"] in second["error"]["message"]

    del host.routes["/flaky"]
    assert run(seat, flaky) == "hello"
    assert not cards_of(seat)
