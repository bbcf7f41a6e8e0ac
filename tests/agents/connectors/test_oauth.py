import base64
import hashlib
import json
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import pytest

from tests.agents.connectors.upstreams import Handler, Site


class Guarded(Handler):
    """An MCP server and its authorization server, which agrees to every sign-in."""

    def do_GET(self):
        origin, url = self.site.origin, urlsplit(self.path)
        if url.path == "/about":
            self.json({"resource": f"{origin}/mcp", "authorization_servers": [origin]})
        elif url.path == "/.well-known/oauth-authorization-server":
            routes = {"authorization": "authorize", "token": "token", "registration": "register"}
            endpoints = {f"{name}_endpoint": f"{origin}/{path}" for name, path in routes.items()}
            self.json({"issuer": origin, "code_challenge_methods_supported": ["S256"], **endpoints})
        elif url.path == "/authorize":
            asked = dict(parse_qsl(url.query))
            self.site.challenge = asked["code_challenge"]
            self.reply(
                302, {"Location": f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"}
            )
        else:
            self.reply(404)

    def do_POST(self):
        body = self.body()
        if self.path == "/register":
            self.json(json.loads(body) | {"client_id": "console", "token_endpoint_auth_method": "none"}, 201)
        elif self.path == "/token":
            self.issue(dict(parse_qsl(body)))
        elif self.headers["Authorization"] == f"Bearer {self.site.access}":
            self.serve(json.loads(body))
        else:
            self.reply(401, {"WWW-Authenticate": f'Bearer resource_metadata="{self.site.origin}/about"'})

    def issue(self, form):
        site = self.site
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        if form.get("refresh_token") != site.refresh and proof.decode().rstrip("=") != site.challenge:
            return self.json({"error": "invalid_grant"}, 400)
        site.access, site.refresh = secrets.token_hex(16), secrets.token_hex(16)
        return self.json({"token_type": "Bearer", "access_token": site.access, "refresh_token": site.refresh})

    def json(self, body, status=200):
        self.reply(status, {"Content-Type": "application/json"}, json.dumps(body))


class GuardedSite(Site):
    handler = Guarded
    access = refresh = challenge = "none yet"


@pytest.fixture
def guarded(script):
    site = GuardedSite(script)
    yield site
    site.stop()


def way_back(connector):
    url = connector.console.call("POST", f"{connector.path}/sign-in")["url"]
    return httpx.get(url, trust_env=False).headers["Location"]


def signed_in(connector):
    reply = httpx.get(way_back(connector), trust_env=False)
    assert reply.status_code == 200, reply.text
    return connector.trust()


def test_signing_in_lets_calls_through_with_the_tokens_only_in_the_vault(connect, guarded, console, seat):
    connector = connect(guarded.choices)
    assert connector.added["health"]["status"] == "unauthorized"

    assert seat.act(signed_in(connector).tool())["status"] == "succeeded"

    files = b"".join(file.read_bytes() for file in console.home.glob("*.sqlite3*"))
    assert guarded.access.encode() not in files
    assert guarded.refresh.encode() not in files


def test_an_expired_token_is_renewed_and_the_call_acts_once(connect, guarded, seat):
    connector = signed_in(connect(guarded.choices))
    guarded.access = "expired"

    assert seat.act(connector.tool())["status"] == "succeeded"
    assert len(guarded.script.seen("tools/call")) == 1


def test_a_revoked_sign_in_fails_calls_until_the_operator_signs_in_again(connect, guarded, seat):
    connector = signed_in(connect(guarded.choices))
    guarded.access = guarded.refresh = "revoked"

    assert seat.act(connector.tool())["status"] == "failed"
    assert connector.read()["health"]["status"] == "unauthorized"
    assert seat.act(signed_in(connector).tool())["status"] == "succeeded"


def test_a_callback_with_another_state_signs_nothing_in(connect, guarded):
    connector = connect(guarded.choices)

    assert httpx.get(way_back(connector) + "x", trust_env=False).status_code == 409
    assert connector.check()["health"]["status"] == "unauthorized"


def test_removing_a_connector_deletes_its_tokens(connect, guarded, console):
    connector = signed_in(connect(guarded.choices))
    console.call("DELETE", connector.path)

    assert [secret for secret in console.items("/secrets") if secret["name"].startswith(f"{connector.name}.")] == []
