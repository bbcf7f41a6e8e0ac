"""The recipes in docs/mcp.md, as printed, each in its own environment against a scripted model."""

import json
import re
import subprocess

import pytest

from tests.outside.programs import python_with
from tests.support.consoles import PATIENCE_SECONDS, ROOT, until
from tests.support.sites import Reply, site

CALL = {"name": "files_create", "arguments": json.dumps({"path": "hello.txt", "text": "Hello.\n"})}
RESULT = b"Created hello.txt."
ANSWER = "I wrote it."
NO_TELEMETRY = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "FASTMCP_CHECK_FOR_UPDATES": "off"}


def recipe(heading):
    return re.search(rf"### {heading}\n.*?```python\n(.*?)```", (ROOT / "docs/mcp.md").read_text(), re.DOTALL)[1]


def as_reply(**fields):
    return Reply(
        json.dumps({"id": "1", "model": "gpt-5.5", **fields}).encode(), 200, {"Content-Type": "application/json"}
    )


def responses(seen):
    item = {"type": "function_call", "call_id": "call_1", **CALL}
    if RESULT in seen.body:
        content = [{"type": "output_text", "text": ANSWER, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    output = [item | {"id": "item_1", "status": "completed"}]
    return as_reply(object="response", created_at=1, status="completed", output=output)


def completions(seen):
    said = {"content": None, "tool_calls": [{"type": "function", "id": "call_1", "function": CALL}]}
    if RESULT in seen.body:
        said = {"content": ANSWER}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **said}}
    return as_reply(object="chat.completion", created=1, choices=[choice])


@pytest.mark.parametrize(
    ("heading", "requirements"),
    [("OpenAI Agents SDK", "openai-agents"), ("LangGraph", "langgraph"), ("pydantic-ai", "pydantic-ai")],
)
def test_a_recipe_writes_a_file_through_an_approval(console, seat, tmp_path, heading, requirements):
    with site({"/v1/responses": responses, "/v1/chat/completions": completions}) as model:
        environment = NO_TELEMETRY | {
            "HOME": str(tmp_path),
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": "scripted",
            "SEATWARDEN_URL": console.url,
            "SEATWARDEN_TOKEN": seat.token,
        }
        command = [python_with(requirements), "-I", "-c", recipe(heading)]
        with subprocess.Popen(command, env=environment, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as agent:
            try:
                until(lambda: console.items("/approvals") or agent.poll() is not None)
                [card] = console.items("/approvals")
                assert not (seat.workspace / "hello.txt").exists()
                console.approve(card)
                assert agent.communicate(timeout=PATIENCE_SECONDS)[0].strip() == ANSWER
            finally:
                agent.kill()
    assert (seat.workspace / "hello.txt").read_text() == "Hello.\n"
