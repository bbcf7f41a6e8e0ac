"""Calls a model in Anthropic's format and prints the median times, the same inside a draft and outside.

    python3 model_client.py PORT ROUNDS

It makes that many calls for each line of its input. It needs only the standard library, which is all that a draft has.
"""

import http.client
import json
import os
import statistics
import sys
import time
from pathlib import Path


def call(connection, body):
    """Milliseconds to the reply's first word, and to its end."""
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
    began = time.perf_counter()
    connection.request("POST", "/v1/messages", body, headers)
    reply = connection.getresponse()
    assert reply.status == 200, reply.read()
    while b"text_delta" not in (line := reply.readline()):
        assert line
    first = time.perf_counter()
    assert b"message_stop" in reply.read()
    return 1000 * (first - began), 1000 * (time.perf_counter() - began)


if __name__ == "__main__":
    port, rounds = map(int, sys.argv[1:])
    prompt = Path(__file__).with_name("prompt.json").read_bytes()
    for _ in sys.stdin:
        kept = http.client.HTTPConnection("127.0.0.1", port)
        call(kept, prompt)
        times = [call(kept, prompt) for _ in range(rounds)]
        print(json.dumps([statistics.median(column) for column in zip(*times, strict=True)]), flush=True)
        kept.close()
