import json
import secrets

import pytest

from tests.support.consoles import Console
from tests.support.crews import Crews
from tests.support.models import SEALED_THOUGHT, Broken, ModelServer, Refuse, Say, Whole, call, in_order
from tests.support.modes import sqlite_only

pytestmark = sqlite_only

CREATE = call("files_create", path="new.txt", text="x")


@pytest.mark.parametrize("kind", ["openrouter", "ollama", "openai-compatible"])
def test_each_kind_of_provider_completes_a_turn(crews, seat, kind):
    crews.provide(kind)
    run = crews.finish(seat, in_order(call("files_read", path="a.txt"), Say("Done.")))
    assert (run["status"], run["error"]) == ("succeeded", None)


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        (Refuse(401, "authentication_error"), "key_rejected"),
        (Refuse(404, "not_found_error"), "unknown_model"),
        (Refuse(402, "billing_error"), "out_of_credit"),
    ],
)
def test_an_error_that_waiting_cannot_cure_fails_the_run_at_once(wired, seat, model, refusal, code):
    run = wired.finish(seat, in_order(refusal))
    assert (run["status"], run["error"]["code"], len(model.requests)) == ("failed", code, 1)
    assert run["spent"]["tokens"] == 0


def test_rate_limits_and_server_errors_are_tried_again(wired, seat):
    soon = {"retry-after": "0"}
    replies = iter([Refuse(429, "rate_limit_error", headers=soon), Refuse(500, headers=soon), Say("At last.")])
    assert wired.finish(seat, lambda _: next(replies))["output"] == "At last."


def test_a_prompt_that_the_provider_finds_too_long_is_trimmed(crews, console, model):
    seat = console.seat(files={"big.txt": "many words\n" * 3_000})
    reads = iter(range(4))

    def script(asked):
        if len(json.dumps(asked.body)) > 90_000:
            return Refuse(400, "context_length_exceeded", "This model's maximum context length is exceeded.")
        return (
            Say("Done.") if (offset := next(reads, None)) is None else call("files_read", path="big.txt", offset=offset)
        )

    run = crews.finish(seat, script)
    assert run["status"] == "succeeded"
    assert model.requests[-1].task == "Do the task."
    assert "left out" in model.requests[-1].instructions


def test_a_server_that_does_not_stream_is_asked_once_a_turn(crews, seat, model):
    crews.provide("openai-compatible")
    functions = [{"name": "files_read", "arguments": json.dumps({"path": "a.txt", "offset": n})} for n in (0, 1)]
    calls = [{"id": f"call_{n}", "type": "function", "function": function} for n, function in enumerate(functions)]
    usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    replies = [
        Whole({"choices": [{"message": {"role": "assistant", **message}}], "usage": usage})
        for message in ({"content": None, "tool_calls": calls}, {"content": "Done."})
    ]
    run = crews.finish(seat, in_order(*replies))
    assert (run["output"], run["spent"]["tokens"]) == ("Done.", 18)
    assert [asked.results for asked in model.requests] == [[], ["one\n", "ne\n"]]


def test_a_turn_without_usage_is_charged_its_estimate(crews, seat, model):
    run = crews.finish(seat, in_order(Whole({"choices": [{"message": {"role": "assistant", "content": "Done."}}]})))
    assert run["spent"]["tokens"] > len(json.dumps(model.requests[0].body)) / 4


@pytest.mark.parametrize("name", ["gpt-5.6", "gpt-5-codex", "gpt-5.3-codex", "gpt-5.2-pro", "o3-pro"])
def test_an_openai_model_that_chat_does_not_serve_with_tools_is_asked_for_responses(crews, seat, model, name):
    crews.provide("openai", url=f"{model.url}/platform/v1")
    run = crews.finish(seat, in_order(call("files_read", path="a.txt"), Say("Done.")), model=f"scripted/{name}")
    assert (run["output"], run["spent"]["tokens"]) == ("Done.", 220)
    asked = model.requests[-1]
    assert (asked.results, asked.body["store"]) == (["one\n"], False)
    assert SEALED_THOUGHT in [item.get("encrypted_content") for item in asked.body["input"]]


@pytest.mark.parametrize("kind", ["openai-compatible", "openrouter", "ollama"])
def test_any_other_provider_is_asked_in_chat_whatever_the_model_is_called(crews, seat, model, kind):
    crews.provide(kind)
    name = "scripted/openai/gpt-5.6" if kind == "openrouter" else "scripted/gpt-5.6"
    assert crews.finish(seat, in_order(call("files_read", path="a.txt"), Say("Done.")), model=name)["output"] == "Done."
    assert (model.requests[-1].task, model.requests[-1].results) == ("Do the task.", ["one\n"])


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_the_key_comes_from_the_vault_and_no_secret_reaches_the_model(console, model, kind):
    key, other = secrets.token_hex(16), secrets.token_hex(16)
    console.call("PUT", "/secrets/MODEL_KEY", {"value": key, "hosts": ["127.0.0.1"]})
    console.call("PUT", "/secrets/OTHER", {"value": other})
    crews = Crews(console, model, kind, secret="MODEL_KEY")
    seat = console.seat(files={"notes.txt": other})
    crews.finish(seat, in_order(call("files_read", path="notes.txt"), Say("Done.")), task=f"Use {other}.")
    asked = model.requests[-1]
    assert key in asked.headers.get("x-api-key", asked.headers.get("authorization"))
    assert other not in json.dumps(asked.body)


def test_a_key_stored_with_a_line_end_is_sent_without_it(crews, seat, console, model):
    key = secrets.token_hex(16)
    console.call("PUT", "/secrets/PASTED", {"value": f"{key}\n", "hosts": ["127.0.0.1"]})
    crews.provide("openai", secret="PASTED")
    assert crews.finish(seat)["status"] == "succeeded"
    assert model.requests[0].headers["authorization"] == f"Bearer {key}"


@pytest.mark.parametrize("stray", ["\u200b", "\n"])
def test_a_key_that_no_header_can_hold_is_named_as_the_cause(crews, seat, console, stray):
    value = secrets.token_hex(8) + stray + secrets.token_hex(8)
    console.call("PUT", "/secrets/GARBLED", {"value": value, "hosts": ["127.0.0.1"]})
    crews.provide("openai", secret="GARBLED")
    assert crews.finish(seat)["error"]["code"] == "bad_key"
    assert console.call("POST", "/providers/scripted/test", {"model": "any"})["error"]["code"] == "bad_key"


def test_a_key_goes_only_to_a_host_that_it_is_bound_to(crews, seat, console, model):
    console.call("PUT", "/secrets/ELSEWHERE", {"value": secrets.token_hex(16), "hosts": ["127.0.0.1"]})
    crews.provide("openai", secret="ELSEWHERE")
    console.call("PATCH", "/secrets/ELSEWHERE", {"hosts": ["example.com"]})
    assert crews.finish(seat)["error"]["code"] == "host_not_bound"
    assert not model.requests


def test_a_key_is_never_sent_in_the_clear_to_another_machine(console):
    console.call("PUT", "/secrets/PLAIN", {"value": secrets.token_hex(16)})
    reply = console.api.put(
        "/providers/far", json={"kind": "openai", "url": "http://example.com/v1", "secret": "PLAIN"}
    )
    assert (reply.status_code, reply.json()["code"]) == (422, "bad_url")


def test_no_key_or_header_is_taken_from_the_environment(tmp_path, model):
    value = secrets.token_hex(16)
    names = ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    with Console(tmp_path, **dict.fromkeys(names, value), ANTHROPIC_CUSTOM_HEADERS=f"x-key: {value}") as console:
        for kind in ("openai", "anthropic"):
            assert Crews(console, model, kind).finish(console.seat())["status"] == "succeeded"
    assert value not in json.dumps([asked.headers for asked in model.requests])


def test_a_redirect_is_not_followed(crews, seat):
    with ModelServer() as elsewhere:
        onward = {"location": f"{elsewhere.url}/v1/chat/completions", "retry-after": "0"}
        assert crews.finish(seat, in_order(Refuse(307, headers=onward)))["status"] == "failed"
        assert not elsewhere.requests


@pytest.mark.parametrize(
    ("kind", "path", "name"),
    [
        ("openai", "/v1", "gpt-4o"),
        ("openai", "/platform/v1", "gpt-5.6"),
        ("anthropic", "", "claude-sonnet-4-5"),
        *((kind, "/v1", "vendor/unlisted") for kind in ("openrouter", "ollama", "openai-compatible")),
    ],
)
def test_a_stream_that_closes_before_its_end_is_no_reply(crews, seat, console, model, kind, path, name):
    crews.provide(kind, url=model.url + path)
    model.script = in_order(Broken(CREATE))
    assert console.call("POST", "/providers/scripted/test", {"model": name})["error"]["code"] == "cut_off"


@pytest.mark.parametrize("ending", ["", 'data: {"error": {"message": "the runner has crashed"}}\n\n'])
def test_a_turn_that_broke_off_is_asked_again_and_none_of_it_is_kept(crews, seat, ending):
    replies = iter([Broken(call("files_create", "All done.", path="new.txt", text="x"), ending), Say("Done.")])
    run = crews.finish(seat, lambda _: next(replies))
    assert [message["text"] for message in crews.messages(run, "model")] == ["Done."]
    assert run["spent"]["actions"] == 0


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ([1], "bad_reply"),
        *(({"choices": [{"message": {"content": "Half"}, "finish_reason": r}]}, "cut_off") for r in ("error", "abort")),
    ],
)
def test_what_a_server_sends_in_place_of_a_reply_is_none(crews, console, model, body, code):
    crews.provide("openai-compatible")
    model.script = in_order(Whole(body))
    assert console.call("POST", "/providers/scripted/test", {"model": "any"})["error"]["code"] == code


def test_a_name_that_the_library_will_not_send_is_named_as_the_cause(crews, console):
    crews.provide("openrouter")
    error = console.call("POST", "/providers/scripted/test", {"model": "gpt-4o"})["error"]
    assert error["code"] == "request_rejected"
    assert "openai/gpt-4o" in error["message"]


def test_a_compatible_server_gets_the_limit_on_output_by_the_name_that_all_know(crews, seat, model):
    crews.provide("openai-compatible")
    crews.finish(seat)
    assert model.requests[0].body["max_tokens"] == 8_000


def test_openrouter_is_asked_to_cache_the_prompt_of_a_model_that_needs_asking(crews, seat, model):
    crews.provide("openrouter")
    crews.finish(seat, model="scripted/anthropic/claude-sonnet-4.5")
    assert "cache_control" in json.dumps(model.requests[0].body)


def test_what_openrouter_says_it_charged_is_the_cost_and_meets_the_budget(crews, seat):
    crews.provide("openrouter")
    function = {"name": "files_list", "arguments": "{}"}
    message = {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9, "cost": 1.25}
    reply = {"id": "1", "created": 1, "model": "vendor/unlisted", "choices": [{"message": message}], "usage": usage}
    run = crews.start(seat, in_order(Whole(reply)), budget={"cost": 2})
    assert crews.card("budget.raise")["args"]["measure"] == "cost"
    assert crews.read(run)["spent"]["cost"] == 2.5


@pytest.mark.parametrize(("thought", "sent_back"), [("I will read it.", True), ("It is AKIA" + "Q7" * 8, False)])
def test_signed_reasoning_goes_back_unless_part_of_it_was_masked(crews, seat, model, thought, sent_back):
    crews.provide("anthropic")
    crews.finish(seat, in_order(Say(calls=(("files_read", {"path": "a.txt"}),), thought=thought), Say("Done.")))
    assert (SEALED_THOUGHT in json.dumps(model.requests[-1].body)) == sent_back
    assert model.requests[-1].results == ["one\n"]


@pytest.mark.parametrize(("kind", "name"), [("openai", "gpt-4-turbo"), ("anthropic", "claude-3-haiku-20240307")])
def test_a_model_that_writes_less_than_we_allow_is_asked_for_its_own_limit(crews, seat, model, kind, name):
    crews.provide(kind)
    assert crews.finish(seat, model=f"scripted/{name}")["output"] == "Done."
    assert [asked.body.get("max_tokens") or asked.body["max_completion_tokens"] for asked in model.requests][1:] == [
        4096
    ]


def test_a_model_that_may_not_be_streamed_is_asked_for_a_whole_reply(crews, seat, model):
    choices = [{"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}]
    reply = Whole({"id": "1", "object": "chat.completion", "created": 1, "model": "o3", "choices": choices})
    assert crews.finish(seat, in_order(reply), model="scripted/o3")["output"] == "Done."
    assert [asked.body["stream"] for asked in model.requests] == [True, False]


@pytest.mark.parametrize(("served", "given"), [(4096, None), (4096, 64_000), (None, None)])
def test_no_prompt_is_longer_than_the_window_that_ollama_really_gives(crews, console, model, served, given):
    model.window = served
    crews.provide("ollama", context_tokens=given)
    seat = console.seat(files={"big.txt": "many words\n" * 3_000})
    run = crews.finish(seat, in_order(call("files_read", path="big.txt"), Say("Done.")))
    assert run["output"] == "Done."
    assert all(len(json.dumps(asked.body)) / 3.3 + asked.body["max_tokens"] < 4096 for asked in model.requests)
    assert sum("OLLAMA_CONTEXT_LENGTH" in note["text"] for note in crews.messages(run, "note")) == 1


def test_a_large_window_at_ollama_is_used(crews, console, model):
    model.window = 262_144
    crews.provide("ollama")
    seat = console.seat(files={"big.txt": "many words\n" * 6_000})
    run = crews.finish(seat, in_order(call("files_read", path="big.txt"), Say("Done.")))
    assert model.requests[-1].results == ["many words\n" * 6_000]
    assert not any("OLLAMA_CONTEXT_LENGTH" in note["text"] for note in crews.messages(run, "note"))
