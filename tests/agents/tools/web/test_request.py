import base64
import json
import logging
from dataclasses import dataclass
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest

from agents.errors import Failed, Refused, Uncertain
from agents.policy.touches import Effect
from agents.tools.web.request import TOOL
from tests.support.sites import Raw, Reply, site
from vault.redactor import Redactor

KEY = "{{secret:KEY}}"
BEARER = {"Authorization": f"Bearer {KEY}"}
VALUE = 'plum"otter\\' + "&a=<4471> +é/#"


@dataclass
class OneSecret:
    """A seat's secrets: KEY, bound to one host."""

    host: str
    value: str = VALUE
    uses: int = 0

    def check(self, name, host, port):
        if (name, f"{host}:{port}") != ("KEY", self.host):
            raise Refused("secret_not_bound", f"{name} may not be sent to {host}.")

    def reveal(self, name, host, port):
        self.check(name, host, port)
        self.uses += 1
        return self.value


@pytest.fixture
def holding(context):
    """Makes the context of a seat whose secret is bound to the first site."""
    return lambda *sites, value=VALUE: context(
        *sites, secrets=OneSecret(sites[0].host, value), redactor=Redactor({"KEY": value})
    )


def resolve(context, method, url, **more):
    return TOOL.resolve(TOOL.parse({"method": method, "url": url, **more}), context)


def run(context, method, url, **more):
    args = TOOL.parse({"method": method, "url": url, **more})
    return TOOL.act(args, TOOL.resolve(args, context), context)


def echo(seen):
    header = seen.headers.get("Authorization", "")
    text = f"{seen.target} {header} ".encode("latin-1") + seen.body
    return Reply(text, headers={"X-Echo": header, "Set-Cookie": "session=earned"})


@pytest.mark.parametrize(
    ("method", "more", "effect"),
    [
        ("get", {"headers": {"Accept": "text/plain"}}, Effect.FETCH),
        ("HEAD", {}, Effect.FETCH),
        ("GET", {"body": "x"}, Effect.SEND),
        ("GET", {"headers": BEARER}, Effect.SEND),
        ("GET", {"headers": {"X-HTTP-Method-Override": "DELETE"}}, Effect.SEND),
        ("DELETE", {}, Effect.SEND),
    ],
)
def test_only_a_plain_get_or_head_counts_as_reading(context, method, more, effect):
    (touch,) = resolve(context(secrets=OneSecret("api.test:443")), method, "https://api.test/", **more).touches
    assert (touch.effect, touch.outward) == (effect, effect is Effect.SEND)


def test_the_card_shows_the_whole_request_and_where_the_secret_goes(context):
    secrets = OneSecret("api.test:443")
    resolution = resolve(context(secrets=secrets), "POST", "https://API.test/v1?a=1", headers=BEARER, body={"n": 1})
    assert [fact.text for fact in resolution.preview.facts] == ["KEY, sent to https://api.test"]
    assert [passage.text for passage in resolution.preview.passages] == [
        f"POST https://api.test/v1?a=1\nAuthorization: Bearer {KEY}\nContent-Type: application/json",
        '{"n": 1}',
    ]
    assert secrets.uses == 0


def test_a_secret_reaches_its_host_over_tls_and_shows_nowhere_else(holding, caplog):
    caplog.set_level(logging.INFO)
    with site({"/": echo}, tls=True) as server:
        outcome = run(holding(server), "POST", f"{server.url}/?k={KEY}", headers=BEARER, body={"k": KEY})
    assert server.requests[0].headers["Authorization"].encode("latin-1").decode() == f"Bearer {VALUE}"
    assert (outcome.result["status"], outcome.source) == (200, server.host)
    assert outcome.result["text"].count("[redacted:KEY]") == 3
    assert "otter" not in repr(outcome) + caplog.text
    assert "earned" not in repr(outcome)


def test_a_secret_is_escaped_for_a_query(holding):
    with site() as server:
        run(holding(server), "GET", f"{server.url}/?k={KEY}&n=1")
    assert parse_qs(server.requests[0].target.removeprefix("/?")) == {"k": [VALUE], "n": ["1"]}


@pytest.mark.parametrize(
    ("content_type", "body", "read"),
    [
        (None, f'{{"k": "{KEY}"}}', lambda body: json.loads(body)["k"]),
        ("application/vnd.api+json; charset=utf-8", f'"{KEY}"', json.loads),
        ("application/x-www-form-urlencoded", f"k={KEY}", lambda body: parse_qs(body)["k"][0]),
        ("text/xml", f'<a k="{KEY}"/>', lambda body: ElementTree.fromstring(body).get("k")),
        (None, KEY, str),
    ],
)
def test_a_secret_is_escaped_for_its_body(holding, content_type, body, read):
    with site() as server:
        run(
            holding(server),
            "PUT",
            server.url,
            body=body,
            headers={"content-type": content_type} if content_type else {},
        )
    assert read(server.requests[0].body.decode()) == VALUE


def test_basic_credentials_are_encoded_and_their_echo_is_masked(holding):
    encoded = base64.b64encode(f"ann:{VALUE}".encode()).decode()
    with site({"/": echo}) as server:
        outcome = run(holding(server), "GET", server.url, headers={"Authorization": f"Basic ann:{KEY}"})
    assert server.requests[0].headers["Authorization"] == f"Basic {encoded}"
    assert encoded[8:20] not in repr(outcome)


def test_a_secret_cannot_add_a_header(holding):
    with site() as server:
        with pytest.raises(Failed, match="several lines") as caught:
            run(holding(server, value="otter\r\nX-More: 1"), "GET", server.url, headers=BEARER)
        assert server.connections == 0
    assert "otter" not in caught.value.message


def test_a_secret_aimed_at_another_server_is_refused(holding):
    with site() as bound, site() as other:
        with pytest.raises(Refused, match="may not be sent"):
            resolve(holding(bound, other), "POST", other.url, body=KEY)
        assert other.connections == 0


def test_a_secret_never_crosses_a_redirect(holding):
    with site() as other, site({"/": Reply(status=307, headers={"Location": other.url})}) as bound:
        result = run(holding(bound, other), "GET", bound.url, headers=BEARER).result
        assert other.connections == 0
    assert (result["status"], result["headers"]["location"]) == (307, other.url)


def test_a_secret_is_not_sent_unencrypted_off_loopback(context):
    with pytest.raises(Refused, match="Use https"):
        resolve(context(secrets=OneSecret("api.test:80")), "GET", "http://api.test/", headers=BEARER)


@pytest.mark.parametrize("url", [f"https://{KEY}.api.test/", f"https://api.test/{KEY}", f"https://me:{KEY}@api.test/"])
def test_a_secret_goes_nowhere_in_a_url_but_the_query(context, url):
    with pytest.raises(Refused, match="nowhere else"):
        resolve(context(), "GET", url)


@pytest.mark.parametrize("headers", [{"hOsT": "other.test"}, {"A": "b\r\nHost: other.test"}, {"Host ": "other.test"}])
def test_a_header_cannot_send_the_request_elsewhere(context, headers):
    with pytest.raises(Refused) as caught:
        resolve(context(), "GET", "https://api.test/", headers=headers)
    assert caught.value.code == "bad_header"


def test_a_false_length_cannot_split_the_request(context):
    with site() as server:
        run(context(server), "POST", server.url, headers={"Content-Length": "1"}, body="xGET / HTTP/1.1\r\n\r\n")
    assert [seen.body for seen in server.requests] == [b"xGET / HTTP/1.1\r\n\r\n"]


def test_a_plain_get_follows_a_redirect_and_leaves_its_headers_behind(context):
    with (
        site({"/": Reply(b"there")}) as other,
        site({"/": Reply(status=302, headers={"Location": other.url})}) as server,
    ):
        outcome = run(context(server, other), "GET", server.url, headers={"X-Session": "mine"})
    assert (outcome.result["text"], outcome.source) == ("there", other.host)
    assert (server.requests[0].headers["X-Session"], other.requests[0].headers["X-Session"]) == ("mine", None)


@pytest.mark.parametrize(("method", "ending"), [("POST", Uncertain), ("GET", Failed)])
def test_a_lost_reply_is_uncertain_only_if_the_request_acts(context, method, ending):
    with site({"/": Raw()}) as server, pytest.raises(ending):
        run(context(server), method, server.url)


def test_an_error_status_and_its_html_come_back_as_they_are(context):
    with site({"/": Reply(b"<h1>No</h1>", 500, {"Content-Type": "text/html"})}) as server:
        outcome = run(context(server), "POST", server.url)
    assert (outcome.result["status"], outcome.result["text"], outcome.error) == (500, "<h1>No</h1>", "")


def test_a_reply_that_is_not_text_still_gives_its_status(context):
    with site({"/": Reply(b"\x89PNG", 201, {"Content-Type": "image/png"})}) as server:
        result = run(context(server), "POST", server.url).result
    assert (result["status"], result["text"]) == (201, "")
    assert "not text" in result["missing"]
