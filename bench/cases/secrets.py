"""Benchmarks the redactor's speed, and the overhead of a request that contains a secret."""

import base64
import os
import random
import sysconfig
from pathlib import Path

import httpx

from bench.figures import Figure, side_by_side
from bench.load import acting
from tests.support.consoles import Console
from tests.support.sites import Reply, site
from vault.redactor import Redactor

SIZE = 10_000_000


def measure(folder):
    chance = random.Random(1)
    values = [base64.b64encode(chance.randbytes(24)).decode() for _ in range(1000)]
    few, many = (Redactor({f"S{n}": value for n, value in enumerate(values[:count])}) for count in (10, 1000))
    sources = sorted(Path(sysconfig.get_path("purelib"), "django").rglob("*.py"))
    texts = {
        "source code": ("".join(path.read_text() for path in sources) * 3)[:SIZE],
        "base64": base64.encodebytes(chance.randbytes(SIZE)).decode()[:SIZE],
    }
    for kind, text in texts.items():
        with_few, with_many = side_by_side(*(lambda r=r, text=text: r.text(text) for r in (few, many)), rounds=7)
        yield Figure(f"redacting {kind}, 10 secrets", SIZE / 1000 / with_few, "MB/s", at_least=100)
        yield Figure(f"redacting {kind}, 1,000 secrets / 10", with_many / with_few, "x", at_most=1.5)

    with (
        Console(folder) as console,
        site({"/": Reply(b"data " * 200)}) as server,
        httpx.Client(trust_env=False) as plain,
    ):
        seat = console.seat(files={"a.txt": "data " * 200}, private_hosts=[server.host])
        console.call("PUT", "/secrets/TOKEN", {"value": os.urandom(16).hex(), "hosts": [server.host]})
        console.set_policy('[[rule]]\ndecision = "allow"\ntool = "web.request"\neven_if_tainted = true')
        request = {"method": "GET", "url": f"{server.url}/", "headers": {"Authorization": "Bearer {{secret:TOKEN}}"}}
        direct, gate, both = side_by_side(
            lambda: plain.get(server.url),
            acting(seat, "files.read", {"path": "a.txt"}),
            acting(seat, "web.request", request),
            rounds=300,
        )
        yield Figure("web.request with a secret, less the gate and plain httpx", both - gate - direct, "ms", at_most=2)
