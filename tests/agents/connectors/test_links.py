import secrets
import ssl
import subprocess
import sys

import pytest
import trustme

from agents.connectors import catalog, link, manage
from agents.connectors.launch import INHERITED
from bench.figures import process_tree
from tests.agents.connectors.upstreams import ALLOW_ALL, Connector, Site
from tests.support.consoles import Console, until


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return not state or state.startswith("Z")


@pytest.mark.parametrize("revision", ["2025-06-18", "2025-11-25"])
def test_calls_share_one_session_and_one_connection(connect, site, seat, revision):
    site.script.revision = revision
    connector = connect(site.choices).trust()

    for _ in range(3):
        assert seat.act(connector.tool())["status"] == "succeeded"

    assert (len(site.script.seen("initialize")), len(site.called_over)) == (1, 1)
    assert site.requests[-1][1]["MCP-Protocol-Version"] == revision


def test_the_call_after_a_restart_succeeds_with_no_new_trust(connect, site, seat):
    connector = connect(site.choices).trust()
    site.stop()
    site.start()

    assert seat.act(connector.tool())["status"] == "succeeded"


@pytest.mark.parametrize("status", [404, 400])
def test_a_call_in_a_forgotten_session_acts_once_in_a_new_one(connect, site, seat, status):
    connector = connect(site.choices).trust()
    site.forgotten = status
    site.sessions.clear()

    assert seat.act(connector.tool())["status"] == "succeeded"
    assert len(site.script.seen("tools/call")) == 1


def test_a_call_while_the_upstream_is_down_fails_and_shows_in_its_health(connect, site, seat):
    connector = connect(site.choices).trust()
    site.stop()

    assert seat.act(connector.tool())["status"] == "failed"
    assert connector.read()["health"]["status"] == "failing"
    site.start()
    assert seat.act(connector.tool())["status"] == "succeeded"
    assert connector.read()["health"]["status"] == "connected"


def test_a_server_error_is_unknown(connect, site, seat):
    connector = connect(site.choices).trust()
    site.override = (502,)

    assert seat.act(connector.tool())["status"] == "unknown"


def test_a_server_that_wants_a_wider_scope_shows_as_unauthorized(connect, site):
    site.override = (403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="files:write"'})

    assert connect(site.choices).added["health"]["status"] == "unauthorized"


def test_a_command_may_save_its_work_when_its_input_ends(connect, program, console, tmp_path):
    saving = ["sh", "-c", f'"$@"; echo saved > {tmp_path}/work', "sh", *program.choices["command"]]

    console.call("DELETE", connect({"command": saving}).path)

    until((tmp_path / "work").exists)


def test_a_redirect_is_not_followed(connect, site):
    site.override = (307, {"Location": f"{site.origin}/elsewhere"})
    health = connect(site.choices, headers={"X-Api-Key": secrets.token_hex(16)}).added["health"]

    assert health["detail"] == f"{site.origin}/elsewhere"
    assert {path for path, _ in site.requests} == {"/mcp"}


def test_a_command_that_dies_at_once_leaves_its_last_words_for_the_operator(connect):
    health = connect({"command": [sys.executable, "-c", "raise SystemExit('No licence found')"]}).added["health"]

    assert health["status"] == "failing"
    assert "No licence found" in health["detail"]


def test_a_missing_command_is_named(connect):
    assert "no-such-program" in connect({"command": ["no-such-program"]}).added["health"]["detail"]


def test_a_command_gets_a_minimal_environment_and_its_own_secrets(connect, program, seat):
    env = {"API_TOKEN": secrets.token_hex(16), "REGION": "north"}
    connector = connect(program.choices, env=env, confined=False).trust()

    environment = seat.act(connector.tool(), do="environment")["result"]["structuredContent"]

    assert environment.keys() <= {*INHERITED, "API_TOKEN", "REGION", "LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
    assert (environment["API_TOKEN"], environment["REGION"]) == (f"[redacted:{connector.name}.API_TOKEN]", "north")


def spawned(console, seat, connector):
    """The ids of the server's processes outside its sandbox, once it has started a child."""
    before = set(process_tree(console.process.pid))
    seat.act(connector.tool(), do="spawn")
    (child,) = set(process_tree(console.process.pid)) - before
    return child, int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(child)]))


@pytest.mark.parametrize("confined", [True, False])
def test_removing_a_connector_ends_all_that_its_command_started(connect, program, console, seat, confined):
    connector = connect(program.choices, confined=confined).trust()
    pids = spawned(console, seat, connector)

    console.call("DELETE", connector.path)

    until(lambda: all(map(is_gone, pids)))
    assert seat.post(connector.tool(), {}).status_code == 422


def test_a_command_dies_with_a_killed_console_and_starts_again_only_when_needed(own_console, program):
    own_console.set_policy(ALLOW_ALL)
    connector, seat = Connector(own_console, program.choices).trust(), own_console.seat()
    unconfined = Connector(own_console, program.choices | {"confined": False}).trust()
    pids = [*spawned(own_console, seat, connector), *spawned(own_console, seat, unconfined)]

    own_console.kill()

    until(lambda: all(map(is_gone, pids)))
    own_console.start()
    assert connector.read()["health"]["status"] == "idle"
    assert seat.act(connector.tool())["status"] == "succeeded"


def test_a_proxy_in_the_environment_is_not_used(tmp_path_factory, site):
    proxies = dict.fromkeys(("http_proxy", "HTTP_PROXY", "ALL_PROXY"), site.origin) | {"no_proxy": "", "NO_PROXY": ""}
    with Console(tmp_path_factory.mktemp("console"), **proxies) as console:
        Connector(console, site.choices)

    assert {path for path, _ in site.requests} == {"/mcp"}


def test_over_tls_only_a_certificate_for_the_right_name_is_accepted(tmp_path_factory, script):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(pem := script.folder / "authority.pem")
    site = Site(script, tls=tls)
    with Console(tmp_path_factory.mktemp("console"), SSL_CERT_FILE=str(pem)) as console:
        right = Connector(console, {"url": f"https://localhost:{site.port}/mcp"}).trust()
        wrong = Connector(console, {"url": f"https://127.0.0.1:{site.port}/mcp"})

        assert console.seat().act_approved(right.tool())["status"] == "succeeded"
        assert "certificate" in wrong.added["health"]["detail"]
    site.stop()


def test_a_silent_change_is_noticed_by_the_periodic_check(home, site, monkeypatch):
    monkeypatch.setattr(link, "RECHECK_SECONDS", 0)
    manage.add("quiet", **site.choices)
    site.script.offer("echo", "added")
    try:
        until(lambda: "added" in catalog.get("quiet").offered)
    finally:
        manage.remove("quiet")
