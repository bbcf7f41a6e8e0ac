"""Reading requests and replies. Where the provider's own library is installed, it vouches for the sample."""

import json
import random

import pytest
from anthropic.types.beta import BetaMessage
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from agents.crews.usage import Usage
from agents.model_calls.formats import anthropic, gemini, openai_chat, openai_responses
from agents.model_calls.formats.base import ToolResult
from agents.model_calls.reply_reader import ReplyReader
from agents.model_calls.transcript import Transcript
from tests.support import models

ARGS = {"command": "echo é\n"}
MESSAGE = {
    "id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": "tool_use",
    "content": [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "c", "name": "shell", "input": ARGS},
    ],
    "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10},
}  # fmt: skip
CALL = {"id": "c", "type": "function", "function": {"name": "shell", "arguments": json.dumps(ARGS)}}
COMPLETION = {
    "id": "m", "object": "chat.completion", "created": 1, "model": "m",
    "choices": [{
        "index": 0, "finish_reason": "tool_calls",
        "message": {"role": "assistant", "content": "Looking.", "tool_calls": [CALL]},
    }],
    "usage": {
        "prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110,
        "prompt_tokens_details": {"cached_tokens": 60},
    },
}  # fmt: skip
RESPONSE = {
    "id": "r", "object": "response", "created_at": 1, "model": "m", "parallel_tool_calls": True,
    "tool_choice": "auto", "tools": [],
    "output": [
        {
            "type": "message", "id": "m", "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
        },
        {"type": "function_call", "call_id": "c", **CALL["function"]},
    ],
    "usage": {
        "input_tokens": 100, "output_tokens": 10, "total_tokens": 110, "output_tokens_details": {"reasoning_tokens": 4},
        "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
    },
}  # fmt: skip
PARTS = [{"text": "Hm.", "thought": True}, {"text": "Looking."}, {"functionCall": {"name": "shell", "args": ARGS}}]
GENERATED = {
    "modelVersion": "m",
    "candidates": [{"content": {"role": "model", "parts": PARTS}, "finishReason": "STOP"}],
    "usageMetadata": {
        "promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 6, "thoughtsTokenCount": 4,
    },
}  # fmt: skip
WHOLE = [
    (anthropic, MESSAGE, BetaMessage),
    (openai_chat, COMPLETION, ChatCompletion),
    (openai_responses, RESPONSE, Response),
    (gemini, GENERATED, None),
    (gemini, [GENERATED], None),
    (gemini, {"response": GENERATED}, None),
]
STREAMS = [
    (anthropic, models.Anthropic),
    (openai_chat, models.OpenAiChat),
    (openai_responses, models.OpenAiResponses),
    (openai_responses, models.OpenAiPlatform),
    (gemini, models.Gemini),
]


def read(wire, data, chance=None):
    reader = ReplyReader(wire.FORMAT.new_reply())
    while data:
        size = chance.randint(1, 60) if chance else len(data)
        reader.feed(data[:size])
        data = data[size:]
    finished_unclosed = reader.reply.finished
    reader.close()
    return reader, finished_unclosed


def gist(reader):
    return reader.read_all, "".join(reader.reply.words), [(each.tool, each.args) for each in reader.reply.calls()]


@pytest.mark.parametrize(("wire", "body", "library_type"), WHOLE)
def test_a_reply_that_is_not_streamed_is_read(wire, body, library_type):
    if library_type:
        library_type.model_validate(body)
    reader, _ = read(wire, json.dumps(body).encode(), random.Random(1))
    assert gist(reader) == (True, "Looking.", [("shell", ARGS)])
    assert (reader.reply.model, reader.reply.usage) == ("m", Usage(100, 10, 60))


@pytest.mark.parametrize(("wire", "scripted"), STREAMS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_stream_is_read_however_it_is_cut(wire, scripted, line_end):
    reply = models.Say("Looking at the café.", (("shell", ARGS), ("read", {})))
    events = scripted.events(reply, models.Asked({}, {"model": "m"}, "", [], [], [], 0))
    data = "".join([": hello\n\n", *events]).replace("\n", line_end).encode()
    for seed in range(20):
        reader, finished = read(wire, data, random.Random(seed))
        assert (finished, *gist(reader)) == (True, True, reply.text, list(reply.calls))


def test_an_event_of_several_lines_is_read():
    lines = "".join(f"data: {line}\n" for line in json.dumps(GENERATED, indent=1).splitlines())
    assert gist(read(gemini, f"{lines}\n".encode())[0]) == (True, "Looking.", [("shell", ARGS)])


def test_anthropics_cache_writes_and_compactions_are_counted():
    counts = {"input_tokens": 5, "output_tokens": 1, "cache_creation_input_tokens": 30}
    counts["cache_creation"] = {"ephemeral_1h_input_tokens": 20}
    counts["iterations"] = [
        {"type": kind, "input_tokens": 100, "output_tokens": 7} for kind in ("compaction", "message")
    ]
    assert read(anthropic, json.dumps(MESSAGE | {"usage": counts}).encode())[0].reply.usage == Usage(135, 8, 0, 30, 20)


def damaged(value, chance):
    if chance.random() < 0.08:
        return chance.choice([None, -1, 1e300, "x", "\ud800", [], {}, [[]], True, {"type": []}])
    if isinstance(value, dict):
        return {name: damaged(member, chance) for name, member in value.items() if chance.random() > 0.03}
    return [damaged(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(("wire", "body", "_"), WHOLE)
def test_a_reply_of_any_shape_raises_nothing(wire, body, _):
    chance = random.Random(2)
    for _ in range(300):
        document = json.dumps(damaged(body, chance))
        for data in (document, f"data: {document}\n\n"):
            reply = read(wire, data.encode())[0].reply
            "".join([reply.model, reply.error, *reply.words, *(each.id + each.tool for each in reply.calls())]).encode()


@pytest.mark.parametrize(
    ("wire", "body", "result"),
    [
        (
            openai_chat,
            {"messages": [
                {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Old."},
                {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "c", "content": "ok"},
                {"role": "user", "content": [{"type": "text", "text": "New."}]},
            ]},
            ToolResult("c", "ok"),
        ),
        (
            openai_responses,
            {"instructions": "Be brief.", "input": [
                {"role": "user", "content": "Old."}, {"type": "function_call", "call_id": "c"},
                {"type": "function_call_output", "call_id": "c", "output": "ok"}, {"type": "custom_tool_call"},
                {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "New."}]},
            ]},
            ToolResult("c", "ok"),
        ),
        (
            gemini,
            {"request": {"system_instruction": {"parts": [{"text": "Be brief."}]}, "contents": [
                {"role": "user", "parts": [{"text": "Old."}]}, {"role": "model", "parts": PARTS},
                {"role": "user", "parts": [{"functionResponse": {"name": "shell", "response": {"error": "no"}}}]},
                {"parts": [{"text": "New."}]},
            ]}},
            ToolResult("", "no", True, "shell"),
        ),
    ],
)  # fmt: skip
def test_only_what_follows_the_models_last_reply_is_taken_from_a_request(wire, body, result):
    prompt = wire.read_prompt(body)
    assert (prompt.instructions, prompt.said, prompt.results) == ("Be brief.", ["New."], [result])


@pytest.mark.parametrize(("tools", "is_aside"), [(["apply_patch"], True), (["apply_patch", "exec_command"], False)])
def test_codexs_request_for_a_title_is_on_the_side_and_a_task_with_a_schema_is_not(tools, is_aside):
    body = {"input": "Hi", "tools": [{"name": name} for name in tools], "text": {"format": {"type": "json_schema"}}}
    assert Transcript("run").is_aside(openai_responses.read_prompt(body)) == is_aside
