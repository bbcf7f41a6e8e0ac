"""A scripted model behind real HTTP, streaming in OpenAI's, Anthropic's or Gemini's format according to the path.

It refuses what the real provider would, and answers Ollama's questions about a model's window.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import provider_limits

PIECE = 12
SEALED_THOUGHT = "gAAAAAB" + "x1Y-_z9Q" * 40


@dataclass(frozen=True)
class Say:
    """A reply. Each call is a tool's name and its arguments, which are sent as they are if they are a string."""

    text: str = ""
    calls: tuple = ()
    tokens: tuple = (100, 10)
    # The stream stops after the text until this is set.
    hold: threading.Event | None = None
    # It reached the limit on output.
    cut_short: bool = False
    # Signed reasoning before the text, in Anthropic's format.
    thought: str = ""


def call(tool, text="", /, **args):
    return Say(text, ((tool, args),))


@dataclass(frozen=True)
class Refuse:
    status: int
    kind: str = "api_error"
    message: str = "no"
    headers: dict = field(default_factory=dict)
    param: str | None = None


@dataclass(frozen=True)
class Whole:
    """A body of JSON in place of a stream."""

    body: object


@dataclass(frozen=True)
class Broken:
    """A stream that closes in good order before the reply's last events, with these lines in their place."""

    reply: Say
    ending: str = ""


@dataclass(frozen=True)
class Asked:
    """A request, with what a script needs of it in one shape for every format."""

    headers: dict
    body: dict
    instructions: str
    said: list
    results: list
    tools: list
    turn: int

    @property
    def task(self):
        return self.said[0]


def in_order(*replies):
    """A script that goes by the history, so that a request made again gets the same reply. The last one repeats."""
    return lambda asked: replies[min(asked.turn, len(replies) - 1)]


def _text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or ())


def _pieces(text):
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


def _numbered(reply, turn):
    for index, (tool, args) in enumerate(reply.calls):
        yield index, f"call_{turn}_{index}", tool, args if isinstance(args, str) else json.dumps(args)


class OpenAiChat:
    @staticmethod
    def read(headers, body):
        def texts(*roles):
            return [_text(message.get("content")) for message in body["messages"] if message["role"] in roles]

        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        instructions = "".join(texts("system", "developer"))
        return Asked(headers, body, instructions, texts("user"), texts("tool"), tools, len(texts("assistant")))

    @staticmethod
    def events(reply, asked):
        def chunk(delta, finish=None, **more):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": asked.body["model"]}
            return f"data: {json.dumps(head | {'choices': choices} | more)}\n\n"

        yield chunk({"role": "assistant"})
        yield from (chunk({"content": piece}) for piece in _pieces(reply.text))
        if reply.hold:
            reply.hold.wait()
        for index, name, tool, args in _numbered(reply, asked.turn):
            yield chunk({"tool_calls": [{"index": index, "id": name, "type": "function", "function": {"name": tool}}]})
            for half in (args[:PIECE], args[PIECE:]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
        usage = dict(zip(("prompt_tokens", "completion_tokens"), reply.tokens, strict=True))
        finish = "length" if reply.cut_short else "tool_calls" if reply.calls else "stop"
        yield chunk({}, finish, usage=usage | {"total_tokens": sum(reply.tokens)})
        yield "data: [DONE]\n\n"


class Anthropic:
    @staticmethod
    def read(headers, body):
        contents = [message["content"] for message in body["messages"] if message["role"] == "user"]
        blocks = [b for each in contents for b in ([{"type": "text", "text": each}] if isinstance(each, str) else each)]
        said = [block["text"] for block in blocks if block["type"] == "text"]
        results = [_text(block.get("content")) for block in blocks if block["type"] == "tool_result"]
        tools = [tool["name"] for tool in body.get("tools", ())]
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        return Asked(headers, body, _text(body.get("system")), said, results, tools, turn)

    @staticmethod
    def events(reply, asked):
        def event(kind, **fields):
            return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

        def block(index, start, deltas):
            yield event("content_block_start", index=index, content_block=start)
            yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield event("content_block_stop", index=index)

        head = {"id": f"msg_{asked.turn}", "type": "message", "role": "assistant", "model": asked.body["model"]}
        usage = {"input_tokens": reply.tokens[0], "output_tokens": 0}
        yield event("message_start", message=head | {"content": [], "usage": usage})
        if reply.thought:
            yield from block(0, {"type": "thinking", "thinking": reply.thought, "signature": SEALED_THOUGHT}, [])
        if reply.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(reply.text)]
            yield from block(int(bool(reply.thought)), {"type": "text", "text": ""}, deltas)
        if reply.hold:
            reply.hold.wait()
        for index, name, tool, args in _numbered(reply, asked.turn):
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in (args[:PIECE], args[PIECE:])]
            start = {"type": "tool_use", "id": name, "name": tool, "input": {}}
            yield from block(index + bool(reply.thought) + bool(reply.text), start, deltas)
        stop = {"stop_reason": "max_tokens" if reply.cut_short else "tool_use" if reply.calls else "end_turn"}
        yield event("message_delta", delta=stop, usage={"output_tokens": reply.tokens[1]})
        yield event("message_stop")


class OpenAiResponses:
    """As Codex speaks it. A tool named NAMESPACE/NAME is an MCP server's, and `apply_patch` and `exec` take text."""

    @staticmethod
    def read(headers, body):
        items = body["input"]
        said = [_text(item["content"]) for item in items if item.get("role") == "user"]
        results = [_text(item["output"]) for item in items if item.get("type", "").endswith("_call_output")]
        tools = [tool.get("name", tool["type"]) for tool in body.get("tools", ())]
        return Asked(headers, body, body.get("instructions", ""), said, results, tools, len(results))

    @staticmethod
    def events(reply, asked):
        def event(kind, **fields):
            return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

        if reply.text:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
            yield event("response.output_item.done", item=item)
        for _, name, tool, args in _numbered(reply, asked.turn):
            namespace, _, tool = tool.rpartition("/")
            item = {"type": "function_call", "arguments": args} | ({"namespace": namespace} if namespace else {})
            item = {"type": "custom_tool_call", "input": args} if tool in ("apply_patch", "exec") else item
            yield event("response.output_item.done", item=item | {"call_id": name, "name": tool})
        yield event("response.completed", response={"id": f"resp_{asked.turn}"})


class OpenAiPlatform(OpenAiResponses):
    """The Responses API with the events that OpenAI's own library waits for."""

    @staticmethod
    def events(reply, asked):
        def event(kind, **fields):
            return f"data: {json.dumps({'type': f'response.{kind}', **fields})}\n\n"

        head = {"id": f"resp_{asked.turn}", "model": asked.body["model"], "created_at": 1, "output": []}
        yield event("created", response=head | {"status": "in_progress"})
        thought = {"type": "reasoning", "id": f"rs_{asked.turn}", "summary": []}
        yield event("output_item.added", output_index=0, item=thought)
        yield event("output_item.done", output_index=0, item=thought | {"encrypted_content": SEALED_THOUGHT})
        for piece in _pieces(reply.text):
            yield event("output_text.delta", item_id="msg_1", output_index=1, content_index=0, delta=piece)
        for index, name, tool, args in _numbered(reply, asked.turn):
            item = {"type": "function_call", "id": f"fc_{name}", "call_id": name, "name": tool, "arguments": ""}
            yield event("output_item.added", output_index=index + 2, item=item)
            yield event("function_call_arguments.delta", item_id=item["id"], output_index=index + 2, delta=args)
        usage = dict(zip(("input_tokens", "output_tokens"), reply.tokens, strict=True))
        yield event("completed", response=head | {"status": "completed", "usage": usage})


class Gemini:
    @staticmethod
    def read(headers, body):
        parts = [part for content in body["contents"] if content["role"] == "user" for part in content["parts"]]
        said = [part["text"] for part in parts if "text" in part]
        responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        results = ["".join(map(str, response.values())) for response in responses]
        tools = [each["name"] for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())]
        instructions = _text(body.get("systemInstruction", {}).get("parts"))
        return Asked(headers, body, instructions, said, results, tools, len(results))

    @staticmethod
    def events(reply, asked):
        parts = [{"text": reply.text}] if reply.text else []
        parts += [{"functionCall": {"name": tool, "args": args}} for tool, args in reply.calls]
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        yield f"data: {json.dumps({'candidates': [candidate]})}\n\n"


# By how the path ends.
FORMATS = {
    "/v1/chat/completions": OpenAiChat,
    "/platform/v1/responses": OpenAiPlatform,
    "/v1/responses": OpenAiResponses,
    "/v1/messages": Anthropic,
    ":streamGenerateContent": Gemini,
}
LIMITS = {
    OpenAiChat: provider_limits.openai_chat,
    OpenAiPlatform: provider_limits.openai_responses,
    OpenAiResponses: provider_limits.openai_responses,
    Anthropic: provider_limits.anthropic,
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/generate":
            self.server.loaded = body["model"] if ":" in body["model"] else f"{body['model']}:latest"
            self._send(200, {"Content-Type": "application/json"}, ['{"done": true, "done_reason": "load"}'])
            return
        wire = next(wire for end, wire in FORMATS.items() if self.path.partition("?")[0].endswith(end))
        asked = wire.read({name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(asked)
        faults = LIMITS[wire](body) if wire in LIMITS else ()
        refusals = (Refuse(400, "invalid_request_error", message, param=param) for param, message in faults)
        reply = next(refusals, None) or self.server.script(asked)
        if isinstance(reply, Refuse):
            error = {"type": "error", "error": {"type": reply.kind, "code": reply.kind, "message": reply.message}}
            error["error"]["param"] = reply.param
            self._send(reply.status, {"Content-Type": "application/json"} | reply.headers, [json.dumps(error)])
        elif isinstance(reply, Whole):
            self._send(200, {"Content-Type": "application/json"}, [json.dumps(reply.body, indent=2)])
        elif isinstance(reply, Broken):
            events = list(wire.events(reply.reply, asked))[: -1 if wire is OpenAiPlatform else -2]
            self._send(200, {"Content-Type": "text/event-stream"}, filter(None, [*events, reply.ending]))
        else:
            self._send(200, {"Content-Type": "text/event-stream"}, wire.events(reply, asked))

    def do_GET(self):
        if self.path == "/api/ps" and self.server.window:
            loaded = {"name": self.server.loaded, "context_length": self.server.window}
            self._send(200, {"Content-Type": "application/json"}, [json.dumps({"models": [loaded]})])
        else:
            self.send_error(501)

    def _send(self, status, headers, parts):
        self.send_response(status)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for part in map(str.encode, parts):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            # Clients hang up when they are cancelled or killed.
            self.close_connection = True

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """`script` takes an `Asked` and gives a `Say`, `Whole`, `Broken` or `Refuse`. `requests` lists what was asked."""

    request_queue_size = 128
    # As Ollama: the model that is loaded, and its window.
    loaded, window = "", 32_768

    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = script or in_order(Say("Done.")), []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
