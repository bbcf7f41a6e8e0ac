"""Benchmarks what the proxy adds to a launched agent's streamed model call with a prompt of 200 kB.

If `litellm` is on the PATH, the same calls also go through LiteLLM's proxy, with one worker and no database.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bench.figures import Figure, percentile, processor_time
from tests.support.consoles import ROOT, Console, reserved_port
from tests.support.hooks import repository
from tests.support.model_calls import KEY, TOOLS, ask, store_key
from tests.support.models import ModelServer, Say

PROMPT_BYTES = 200_000
RESULT_BYTES = 4000
MODEL = "claude-sonnet-4-5"
# The ways take turns, each with so many calls.
TURNS, CALLS = 6, 7
PAUSE_SECONDS = 0.02
PYTHON = "/usr/bin/python3"


def measure(folder):
    prompt = _prompt()
    client = Path(ROOT, "bench/model_client.py").read_text()
    project = repository(folder / "project", {"client.py": client, "prompt.json": json.dumps(prompt)})
    # The pause shows a first token that is held back until the reply is whole.
    pause = SimpleNamespace(wait=partial(time.sleep, PAUSE_SECONDS))
    reply = Say("I will run the tests next, to see what fails.", (("Bash", {"command": "pytest -q"}),), hold=pause)
    with ModelServer(lambda asked: reply) as model, Console(folder) as console, ExitStack() as cleanup:
        store_key(console, model.url)

        def calling(port, *launcher):
            options = {"env": console.environment | {"ANTHROPIC_API_KEY": KEY}, "cwd": project, "text": True}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            command = [*launcher, PYTHON, "client.py", str(port), str(CALLS)]
            process = cleanup.enter_context(subprocess.Popen(command, **options, **pipes))
            return lambda: (print(file=process.stdin, flush=True), json.loads(process.stdout.readline()))[1]

        port = model.server_port
        ways = {"direct": calling(port), "Seatwarden": calling(port, *console.command, "launch")}
        if shutil.which("litellm"):
            ways["LiteLLM"] = calling(cleanup.enter_context(_litellm(folder, model.url)))
        turns = [[way() for way in ways.values()] for _ in range(TURNS)]
        first, whole = ([percentile([each[at] for each in way]) for way in zip(*turns, strict=True)] for at in (0, 1))
        count = TURNS * (CALLS + 1)
        used = [processor_time(lambda way=way: [way() for _ in range(TURNS)]) / count for way in ways.values()]
        assert console.items("/runs")[0]["spent"]["turns"] == 2 * count
    for kind, (direct, *others) in (("the call", whole), ("its first token", first), ("its processor time", used)):
        added = [each - direct for each in others]
        yield from (Figure(f"{name} adds to {kind}", each, "ms") for name, each in zip([*ways][1:], added, strict=True))
        if len(added) > 1:
            yield Figure(f"Seatwarden / LiteLLM, added to {kind}", added[0] / added[1], "x", at_most=0.33)


def _prompt():
    """A conversation whose tool results are this project's own source."""
    source = "".join(path.read_text() for path in sorted(Path(ROOT, "agents/gate").rglob("*.py")) * 2)
    body = ask(model=MODEL, tools=TOOLS, stream=True)
    for start in range(0, len(source), RESULT_BYTES):
        asked = {"type": "tool_use", "id": f"call_{start}", "name": "Bash", "input": {"command": "cat gate.py"}}
        result = {"type": "tool_result", "tool_use_id": asked["id"], "content": source[start : start + RESULT_BYTES]}
        body["messages"] += [{"role": "assistant", "content": [asked]}, {"role": "user", "content": [result]}]
        if len(json.dumps(body)) >= PROMPT_BYTES:
            return body
    raise AssertionError("there is too little source for the prompt")


@contextmanager
def _litellm(folder, url):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    route = {"model_name": MODEL, "litellm_params": {"model": f"anthropic/{MODEL}", "api_base": url, "api_key": KEY}}
    port, settings = reserved_port(), folder / "litellm.yaml"
    settings.write_text(json.dumps({"model_list": [route], "general_settings": {"master_key": KEY}}))
    command = ["litellm", "--config", settings, "--host", "127.0.0.1", "--port", str(port)]
    # Without the first, it downloads its list of prices.
    variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "PATH": os.environ["PATH"]}
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not listens():
                assert process.poll() is None, "LiteLLM's proxy did not start"
                time.sleep(0.2)
            yield port
        finally:
            process.terminate()
