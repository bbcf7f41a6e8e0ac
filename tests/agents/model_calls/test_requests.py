"""Masking a request's body, and finding what it asks the provider to reach."""

import base64
import gzip
import json
import random

import pytest
import zstandard

from agents.confine.egress.intake import Rejected
from agents.confine.egress.messages import Body, Request
from agents.confine.egress.urls import parse_url
from agents.model_calls import remote_reach
from agents.model_calls.request_body import RequestBody
from vault.redactor import Redactor

VALUE = 'Zq8v"N2\\xLw4/Rté7Yb1'
MASK = "[redacted:TOKEN]"
REDACTOR = Redactor({"TOKEN": VALUE})
URL = "https://example.com/a"


def sent(data, encoding=""):
    headers = (("Content-Encoding", encoding),) if encoding else ()
    request = RequestBody(Request("POST", parse_url(URL), headers, Body.of(data)), REDACTOR).request
    return request.body.read(1 << 20), request.header("content-encoding")


def spelled(text, chance):
    """The inside of a JSON string, with each character in one of its spellings."""

    def spell(character):
        escaped = "".join(f"\\u{unit:04X}" for unit in memoryview(character.encode("utf-16-le")).cast("H"))
        return chance.choice([json.dumps(character)[1:-1], json.dumps(character, ensure_ascii=False)[1:-1], escaped])

    return "".join(map(spell, text))


def test_a_value_is_masked_however_json_spells_it_and_no_other_byte_changes():
    chance = random.Random(3)
    for _ in range(200):
        before, after = (spelled("".join(chance.choices('a é😀"\\\n/', k=6)) + " ", chance) for _ in range(2))
        template = f'{{"a" : [1.0, "{after}"],\n "b":"{before}%s {after}"}}'
        assert sent((template % spelled(VALUE, chance)).encode())[0].decode() == template % MASK
        assert sent((template % "plain").encode())[0].decode() == template % "plain"


@pytest.mark.parametrize("text", [json.dumps({"a": VALUE}), base64.b64encode(VALUE.encode()).decode()])
def test_a_value_is_masked_inside_a_tools_arguments_and_in_base64(text):
    assert MASK in json.loads(sent(json.dumps({"arguments": text}).encode())[0])["arguments"]


def test_a_body_that_is_not_json_is_masked_too():
    assert sent(b"\xff " + VALUE.encode() + b" \xfe")[0] == b"\xff " + MASK.encode() + b" \xfe"


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_compressed_body_is_checked_and_passes_as_it_came_if_it_is_clean(encoding, compress):
    assert sent(compress(json.dumps([VALUE]).encode()), encoding) == (json.dumps([MASK]).encode(), "")
    assert sent(clean := compress(b'["clean"]'), encoding) == (clean, encoding)


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (b"{}", "br"),
        (b"{}", "gzip"),
        (gzip.compress(b"{}") * 2, "gzip"),
        (b'{"tools": [1], "tools": []}', ""),
        (b'{"tools": 1, "tools": "\\u0022\\u0022"}', ""),
    ],
    ids=["unknown", "damaged", "two members", "repeated name", "repeated name and escaped quotes"],
)
def test_a_body_that_the_provider_could_read_otherwise_is_refused(data, encoding):
    with pytest.raises(Rejected):
        sent(data, encoding)


def content(block):
    return {"messages": [{"role": "user", "content": [block]}]}


@pytest.mark.parametrize(
    "document",
    [
        {"mcp_servers": [{"type": "url", "url": URL}]},
        {"tools": [{"type": "mcp", "server_url": URL}]},
        {"tools": [{"mcpServers": [{"streamableHttpTransport": {"url": URL}}]}]},
        {"tools": [{"type": "web_fetch_20260318", "allowed_domains": ["example.com/a"]}]},
        {"tools": [{"container": {"network_policy": {"type": "allowlist", "allowed_domains": ["example.com/a"]}}}]},
        content({"type": "tool_result", "content": [{"type": "image", "source": {"type": "url", "url": URL}}]}),
        content({"type": "image_url", "Image_URL": {"url": URL}}),
        {"input": [{"content": [{"type": "input_file", "file_url": URL}]}]},
        {"contents": [{"parts": [{"file_data": {"file_uri": URL}}]}]},
    ],
)
def test_a_url_that_the_provider_would_go_to_is_found(document):
    assert remote_reach.of(document) == remote_reach.RemoteReach([URL], [])


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "web_fetch_20250910"},
        {"type": "openrouter:web_fetch"},
        {"urlContext": {}},
        {"url_context": {}},
        {"type": "web_search"},
        {"type": "web_search_preview", "external_web_access": False},
        {"type": "mcp", "connector_id": "connector_gmail"},
    ],
)
def test_a_tool_that_can_go_anywhere_is_found_wherever_it_is_declared(tool):
    assert remote_reach.of({"tools": [tool]}).unbounded
    assert remote_reach.of(content({"type": "tool_addition", "tool": {"definition": tool}})).unbounded


@pytest.mark.parametrize(
    "document",
    [
        content({"type": "text", "text": URL, "citations": [{"url": URL}]}),
        content({"type": "tool_use", "name": "web_fetch", "input": {"image_url": URL}}),
        content({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}),
        {"tools": [{"name": "f", "input_schema": {"properties": {"url_context": {"type": "string"}}}}]},
        {"tools": [{"type": "web_search", "external_web_access": False}, {"type": "web_search_20250305"}]},
        {"tools": [{"googleSearch": {}}]},
    ],
)
def test_text_a_programs_own_tools_and_plain_search_reach_nothing(document):
    assert remote_reach.of(document) == remote_reach.RemoteReach()
