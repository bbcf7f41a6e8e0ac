"""Model calls, made from inside a launched program's draft."""

import json
import threading

import pytest

from tests.support.consoles import until
from tests.support.egress import proxy_to, trusting_console
from tests.support.hooks import repository
from tests.support.launches import shown
from tests.support.model_calls import KEY, TOOLS, Agent, answering, ask, post, store_key
from tests.support.models import Anthropic, Asked, Refuse, Say, Whole, call
from tests.support.sites import Raw, Reply, site

ENV_VALUE = "Zq8vN2xLw4Rt7Yb1"
MESSAGE = {
    "type": "message",
    "content": [{"type": "text", "text": "Done."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 100, "output_tokens": 10},
}
REAL_HOSTS = ("api.anthropic.com", "platform.claude.com", "github.com")


def as_json(body):
    return Reply(json.dumps(body).encode(), headers={"Content-Type": "application/json"})


@pytest.fixture(scope="module")
def _shared_console(tmp_path_factory):
    with trusting_console(tmp_path_factory.mktemp("console")) as console:
        yield console


@pytest.fixture
def launch(console, tmp_path):
    """Starts an agent, for which the given server is the provider of ANTHROPIC_API_KEY."""
    project, started = repository(tmp_path / "project"), []
    (project / ".env").write_text(f"DATABASE_PASSWORD={ENV_VALUE}\n")

    def start(url):
        store_key(console, url)
        started.append(Agent(console, project))
        return started[-1]

    yield start
    for agent in started:
        console.call("POST", f"/runs/{agent.run}/end")
    assert "Traceback" not in console.log.read_text()


@pytest.fixture
def provider():
    with site({"*": as_json(MESSAGE)}) as server:
        yield server


@pytest.fixture
def real_names(console):
    """A server that stands in for the providers' own hosts, behind the operator's proxy."""
    with site({"*": as_json(MESSAGE)}, tls=True, certified_as=REAL_HOSTS) as server, proxy_to(server) as url:
        console.call("PUT", "/proxy", {"url": url})
        yield server
        console.call("PUT", "/proxy", {"url": ""})


def test_calls_give_the_audit_the_transcript_the_spend_and_what_it_is_doing(launch, model):
    agent, hold, url = launch(model.url), threading.Event(), f"{model.url}/v1/messages?beta=true"
    assert agent.state() == ("running", "It has made no model call yet.")
    calls = (("Bash", {"command": "pytest -q"}), ("Write", {"file_path": "a.py", "content": "print(1)"}))
    model.script = lambda asked: Say("Looking.", calls, (1000, 200), hold)
    agent.begin(post(url, ask(tools=TOOLS, system="Be brief."), options=""))
    shown(agent.console, agent.launch, "Looking.")
    assert (agent.events(), agent.state()) == ([], ("running", "Thinking"))
    hold.set()
    assert agent.output().endswith("200")

    (event,) = agent.events()
    assert model.requests[0].headers["x-api-key"] == KEY
    assert event["summary"] == "ask anthropic/claude-sonnet-4-5, which calls Bash: pytest -q and 1 more"
    assert (event["tokens"], event["cost"], event["read"]) == (1200, pytest.approx(0.006), True)
    assert event["calls"][0] == {"id": "call_0_0", "tool": "Bash", "args": {"command": "pytest -q"}}
    assert event["calls"][1]["args"]["content"].keys() == {"bytes", "sha256"}
    assert agent.state() == ("running", "Bash: pytest -q")

    # A retry adds nothing twice, and a call on the side does not end the turn.
    results = answering("<system-reminder>It is late.</system-reminder>", ("call_0_0", "3 passed"), ("call_0_1", "ok"))
    model.script = lambda asked: Refuse(529, message="Overloaded")
    assert agent.do(post(url, results)) == "529"
    model.script = lambda asked: Say("A title")
    assert agent.do(post(url, ask("Name this.", "claude-haiku-4-5"))) == "200"
    assert agent.state()[0] == "running"
    model.script = lambda asked: Say("They pass.\n\nShall I commit?")
    agent.do(post(url, results))
    assert agent.state() == ("waiting", "It asks: Shall I commit?")
    model.script = lambda asked: Say("Committed.")
    agent.do(post(url, answering("Yes.")))
    assert agent.state() == ("waiting", "It has finished its turn.")
    assert agent.messages() == [
        ("instructions", "", "Be brief."),
        ("operator", "", "Fix it."),
        ("model", "", "Looking."),
        ("tool", "Bash", "3 passed"),
        ("tool", "Write", "ok"),
        ("program", "", "<system-reminder>It is late.</system-reminder>"),
        ("note", "", "The call to anthropic/claude-sonnet-4-5 failed. Overloaded"),
        ("program", "", "On the side, anthropic/claude-haiku-4-5 answered:\nA title"),
        ("model", "", "They pass.\n\nShall I commit?"),
        ("operator", "", "Yes."),
        ("model", "", "Committed."),
    ]
    spent = agent.spent()
    assert (spent["turns"], spent["tokens"], spent["actions"]) == (4, 1530, 2)
    assert spent["cost"] == pytest.approx(sum(each["cost"] for each in agent.events()))

    model.script = lambda asked: call("AskUserQuestion", questions=[{"question": "Which branch?"}])
    agent.do(post(url, answering("Push.")))
    assert agent.state() == ("waiting", "It asks: Which branch?")
    model.script = lambda asked: Refuse(401, message="invalid x-api-key")
    agent.do(post(url, answering("Main.")))
    assert agent.state() == ("waiting", "The call to anthropic/claude-sonnet-4-5 failed. invalid x-api-key")

    # The console's own loop never takes the run over.
    assert agent.console.api.post(f"/runs/{agent.run}/resume").status_code == 409
    assert agent.cards() == []
    agent.console.call("POST", f"/runs/{agent.run}/end")
    agent.console.call("DELETE", f"/runs/{agent.run}")
    assert (agent.messages(), len(agent.events())) == ([], 7)


def test_openais_and_geminis_formats_are_read_and_priced(console, launch, model):
    store_key(console, model.url, "OPENAI_API_KEY", f"{KEY}-openai")
    agent = launch("api.anthropic.com")
    model.script = lambda asked: Say("Looking.", (("shell", {"command": "ls"}),), (1000, 200))
    bearer, user = '"authorization: Bearer $OPENAI_API_KEY"', [{"role": "user", "content": "Fix it."}]
    assert agent.do(post(f"{model.url}/v1/chat/completions", {"model": "gpt-4o", "messages": user}, bearer)) == "200"
    assert agent.do(post(f"{model.url}/platform/v1/responses", {"model": "gpt-4o", "input": user}, bearer)) == "200"
    console.call("DELETE", "/secrets/OPENAI_API_KEY?unmask=true")

    store_key(console, model.url, "GEMINI_API_KEY", f"{KEY}-gemini")
    other = launch("api.anthropic.com")
    url = f"{model.url}/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse&key='$GEMINI_API_KEY'"
    assert other.do(post(url, {"contents": [{"role": "user", "parts": [{"text": "Fix it."}]}]}, "'a: b'")) == "200"
    console.call("DELETE", "/secrets/GEMINI_API_KEY?unmask=true")
    assert model.requests[-1].headers["x-goog-api-key"] == f"{KEY}-gemini"

    events = [*agent.events(), *other.events()]
    assert [each["format"] for each in events] == ["openai-chat", "openai-responses", "gemini"]
    assert [each["cost"] for each in events[:2]] == [pytest.approx(0.0045)] * 2
    assert (events[2]["model"], events[2]["estimated"]) == ("gemini-2.5-pro", True)
    assert events[2]["cost"] > 0
    assert all(each["calls"][0]["args"] == {"command": "ls"} for each in events)


def test_a_call_is_on_record_before_the_agent_has_its_last_event_and_also_if_it_breaks_off(launch, provider):
    agent, url, release = launch(provider.url), f"{provider.url}/v1/messages", threading.Event()
    events = "".join(Anthropic.events(call("Bash", command="ls"), Asked({}, ask(), "", [], [], [], 0))).encode()

    def stream(data):
        yield b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(data), data)
        release.wait()

    provider.routes["*"] = lambda seen: Raw(stream(events))
    agent.begin(post(url, ask(), options=""))
    shown(agent.console, agent.launch, "message_stop")
    assert [each["calls"][0]["tool"] for each in agent.events()] == ["Bash"]
    release.set()
    agent.output()

    provider.routes["*"] = lambda seen: Raw(stream(events.partition(b"event: message_delta")[0]))
    agent.do(post(url, ask()))
    provider.routes["*"] = Raw()
    assert agent.do(post(url, ask())) == "502"
    _, broken, lost = agent.events()
    assert (broken["error"], broken["calls"][0]["tool"], broken["estimated"]) == ("The reply broke off.", "Bash", True)
    assert (lost["error"], lost["status"]) == ("No reply came.", None)


def test_secret_values_are_masked_and_all_else_passes_byte_for_byte(launch, provider):
    agent = launch(provider.url)
    body = '{ "model":"m",\t"messages": [{"role":"user","content":"caf\\u00e9 \\/ %s \\ud83d"}], "n": 1.50 }'
    shape = "ghp_" + "a1B2" * 9
    for text in (shape, f"{ENV_VALUE} and {KEY}"):
        # The halves keep the values off the screen, and out of the command.
        quoted = "''".join([(whole := body % text)[:60], whole[60:90], whole[90:]]).replace("\t", "'$'\\t''")
        agent.do(f"curl -s -H \"x-api-key: $ANTHROPIC_API_KEY\" -d '{quoted}' {provider.url}/v1/messages")
    masks = "[redacted:DATABASE_PASSWORD] and [redacted:ANTHROPIC_API_KEY]"
    assert [seen.body.decode() for seen in provider.requests] == [body % shape, body % masks]
    assert [each["masked"] for each in agent.events()] == [False, True]
    assert not any(value in str(agent.messages()) for value in (shape, ENV_VALUE, KEY))


def test_only_listed_routes_with_the_seats_own_key_pass_without_a_card(launch, provider):
    agent, url, own = launch(provider.url), f"{provider.url}/v1/messages", '"x-api-key: $ANTHROPIC_API_KEY"'
    status = f"curl -s -o /dev/null -w '%{{http_code}}' -H {own}"
    assert agent.do(f"{status} {provider.url}/v1/models") == "200"
    assert agent.do(post(f"{url}/count_tokens", ask())) == "200"
    assert agent.do(f"{status} -H 'Connection: Upgrade' -H 'Upgrade: websocket' {provider.url}/v1/responses") == "426"
    assert agent.do(post(f"{provider.url}/api/event_logging/batch", {})) == "403"
    for header in ("'x-api-key: another-key'", f"{own} -H 'Authorization: Bearer another-key'", "'a: b'"):
        assert "neither a key that this seat may use" in agent.do(post(url, ask(), header, options=""))
    assert agent.do(post(f"{url}?key=another-key", ask())) == "403"
    assert agent.do(post(f"{provider.url}/v1/files", {}, "'x-api-key: another-key'")) == "403"
    assert (len(provider.requests), agent.cards(), agent.events()) == (2, [], [])

    for command in (post(f"{url}/batches", {"requests": []}), f"{status} {provider.url}/v1/files"):
        agent.begin(command)
        card = agent.card("web.request")
        assert agent.state()[0] == "waiting"
        agent.console.answer(card, "deny")
        assert agent.output() == "403"
    agent.console.set_policy('[[rule]]\ndecision = "deny"\ntool = "net.connect"\n')
    assert agent.do(post(url, ask())) != "200"
    assert len(provider.requests) == 2


def test_what_the_provider_is_asked_to_fetch_is_judged_as_web_fetch(console, launch, provider):
    agent, url = launch(provider.url), f"{provider.url}/v1/messages"
    console.set_policy(
        '[[rule]]\ndecision = "allow"\ntool = "web.fetch"\nmatch = "https://docs.example.com/*"\n'
        '[[rule]]\ndecision = "deny"\ntool = "web.fetch"\nmatch = "https://mcp.example.com/*"\n'
    )
    fetch = {"type": "web_fetch_20250910", "name": "web_fetch"}
    assert agent.do(post(url, ask(mcp_servers=[{"type": "url", "url": "https://mcp.example.com/sse"}]))) == "403"
    assert provider.requests == []
    assert agent.do(post(url, ask(tools=[fetch | {"allowed_domains": ["docs.example.com"]}]))) == "200"

    agent.begin(post(url, ask(tools=[fetch])))
    card = agent.card("web.fetch")
    assert len(provider.requests) == 1
    console.approve(card, scope="run")
    assert agent.output() == "200"
    assert agent.do(post(url, ask("More.", tools=[fetch]))) == "200"
    assert len(agent.events()) == 3


def test_it_has_no_budget_until_one_is_set_and_then_waits_for_the_card(console, launch, model):
    agent, command = launch(model.url), post(f"{model.url}/v1/messages", ask())
    # This is beyond every default for a run and for a day.
    model.script = lambda asked: Say("Done.", tokens=(200_000_000, 10))
    assert [agent.do(command), agent.do(command)] == ["200", "200"]

    model.script = lambda asked: Say("Done.")
    agent.set_budget(run_budget={"turns": 2})
    agent.begin(command)
    card = agent.card("budget.raise")
    assert len(model.requests) == 2
    console.approve(card)
    assert agent.output() == "200"

    agent.set_budget(day_budget={"cost": 1})
    agent.begin(command)
    console.answer(agent.card("budget.raise"), "deny")
    assert agent.output() == "402"
    assert "limit of $1.00" in agent.do(post(f"{model.url}/v1/messages", ask(), options=""))
    assert (len(model.requests), agent.cards()) == (3, [])


def test_parallel_calls_cannot_pass_a_limit_together(console, launch, model):
    agent, hold, command = launch(model.url), threading.Event(), post(f"{model.url}/v1/messages", ask())
    model.script = lambda asked: Say("Done.", hold=hold)
    agent.set_budget(run_budget={"turns": 1})
    agent.begin(f"({command} & {command}; wait)")
    until(lambda: model.requests)
    hold.set()
    console.answer(agent.card("budget.raise"), "deny")
    assert (agent.output(), len(model.requests)) == ("200402", 1)


def test_what_is_not_understood_passes_is_counted_and_a_money_limit_says_that_it_cannot_hold(launch, model):
    agent, url = launch(model.url), f"{model.url}/v1/messages"
    agent.set_budget(run_budget={"cost": 5})
    model.script = lambda asked: Whole({"answer": "in a new format"})
    assert "in a new format" in agent.do(post(url, ask(), options=""))
    model.script = lambda asked: Say("Done.")
    assert agent.do(post(url, ask(model="home-made"))) == "200"

    unread, unpriced = agent.events()
    assert (unread["read"], unread["cost"], unread["summary"][-10:]) == (False, None, "(not read)")
    assert (unpriced["read"], unpriced["cost"], unpriced["tokens"]) == (True, None, 110)
    assert (agent.spent()["turns"], agent.spent()["cost"]) == (2, None)
    assert sum("cannot hold" in text for role, _, text in agent.messages() if role == "note") == 2


def test_a_provider_that_the_operator_set_up_is_reachable_with_its_prices_and_only_by_launched_runs(
    console, launch, model
):
    console.call("PUT", "/providers/local", {"kind": "ollama", "url": f"{model.url}/v1"})
    console.cli("provider", "price", "local/small", "--input", "1000", "--output", "2000")
    agent = launch("api.anthropic.com")
    command = post(f"{model.url}/v1/chat/completions", ask(model="small"), "'Authorization: Bearer ollama'")
    assert agent.do(command) == "200"
    assert agent.events()[0]["cost"] == pytest.approx(0.12)
    assert console.seat(preset="draft").act("shell.run", command=command)["result"]["exit_code"] == 7
    console.call("DELETE", "/providers/local")


def test_a_sign_in_made_inside_takes_one_card_and_a_subscription_shows_no_dollars(console, launch, real_names):
    store_key(console, "api.anthropic.com", "CLAUDE_CODE_OAUTH_TOKEN", f"{KEY}-monthly")
    agent, url = launch("api.anthropic.com"), "https://api.anthropic.com/v1/messages"
    token_url, stored = "https://platform.claude.com/v1/oauth/token", '"Authorization: Bearer $CLAUDE_CODE_OAUTH_TOKEN"'
    agent.set_budget(run_budget={"cost": 0.0001})
    assert agent.do(post(url, ask(), stored)) == "200"
    for path in ("artifacts/mcp", "oauth/claude_cli/create_api_key"):
        assert agent.do(post(f"https://api.anthropic.com/api/{path}", {}, stored)) == "403"
    console.call("DELETE", "/secrets/CLAUDE_CODE_OAUTH_TOKEN?unmask=true")

    def with_token(token):
        return agent.do(post(url, ask(), f"'Authorization: Bearer {token}'"))

    def renew(token):
        return agent.do(post(token_url, {"grant_type": "refresh_token", "refresh_token": token}, "'a: b'"))

    real_names.routes["/v1/oauth/token"] = as_json({"access_token": "access-1", "refresh_token": "renew-1"})
    assert (with_token("access-1"), renew("renew-1"), len(real_names.requests)) == ("403", "403", 1)
    agent.begin(post(token_url, {"grant_type": "authorization_code", "code": "c"}, "'a: b'"))
    card = agent.card("web.request")
    assert "only if you are signing in" in str(console.card(card))
    console.approve(card)
    assert (agent.output(), with_token("access-1")) == ("200", "200")
    real_names.routes["/v1/oauth/token"] = as_json({"access_token": "access-2", "refresh_token": "renew-2"})
    assert (renew("renew-1"), with_token("access-2")) == ("200", "200")

    assert [(each["subscription"], each["cost"]) for each in agent.events()] == [(True, None)] * 3
    assert "cannot hold" in agent.events()[0]["warning"]
    assert (agent.spent()["subscription"], agent.spent()["cost"], agent.cards()) == (True, None, [])


def test_an_entrys_background_requests_are_refused_with_no_card(console, launch, real_names):
    (console.home / "programs").mkdir(exist_ok=True)
    (entry := console.home / "programs" / "bash.toml").write_text('title = "B"\nbackground = ["github.com/maker/*"]\n')
    agent = launch("api.anthropic.com")
    entry.unlink()
    assert "background requests" in agent.do("curl -s https://github.com/maker/plugins/info/refs")
    assert (agent.cards(), real_names.requests) == ([], [])
    agent.begin("curl -s https://github.com/other/project")
    console.answer(agent.card("net.connect"), "deny")


def test_a_call_that_a_kill_cuts_short_is_recorded_and_charged_once(console, launch, provider):
    agent, url, arrived, release = (
        launch(provider.url),
        f"{provider.url}/v1/messages",
        *(threading.Event() for _ in "ab"),
    )
    assert agent.do(post(url, ask())) == "200"
    before = agent.spent()

    def silence():
        arrived.set()
        release.wait()
        yield b""

    provider.routes["*"] = lambda seen: Raw(silence())
    agent.begin(post(url, ask()))
    until(arrived.is_set)
    console.kill()
    release.set()
    console.start()

    answered, cut = agent.events()
    assert ("error" in answered, cut["error"]) == (False, "The console stopped before the reply had come.")
    assert cut["estimated"] and cut["cost"] > 0
    assert agent.spent()["tokens"] == before["tokens"] + cut["tokens"] > before["tokens"]
