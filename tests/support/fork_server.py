"""The process that `tests.support.forks` talks to. It imports what a console does, and forks for each request.

It has no data folder, so a module that captured one at import would fail in every fork.
"""

import atexit
import gc
import importlib
import json
import os
import socket
import sys
import threading

import django
from django.conf import settings

from console import boot
from console.__main__ import main
from console.server import memory

MAX_MESSAGE = 1 << 17
# Of the product, only what each console imports anyway. Daphne's server is left out, since it opens an event loop.
PRELOADED = (
    "console.cli.root",
    "console.cli.system",
    "console.server.up",
    "console.storage.migrate",
    "console.asgi",
    "console.urls",
    "console.workers.embedded",
    "agents.tasks",
    "daphne.http_protocol",
    "twisted.internet.asyncioreactor",
    "anthropic.resources.beta",
    "openai.resources.chat",
    "openai.resources.responses",
    "pydantic_ai.direct",
    "pydantic_ai.models.anthropic",
    "pydantic_ai.models.openrouter",
)


def preload():
    gc.disable()
    memory.economize()
    boot.prepare()
    django.setup()
    for name in PRELOADED:
        importlib.import_module(name)
    assert threading.active_count() == 1, "an import started a thread, which no fork would have"
    assert "twisted.internet.reactor" not in sys.modules, "an import opened an event loop, which the forks would share"
    gc.freeze()


def serve(channel):
    """Returns only in a fork, with its request and its standard streams."""
    while True:
        message, streams, *_ = socket.recv_fds(channel, MAX_MESSAGE, 3)
        if not message:
            os._exit(0)
        request = json.loads(message)
        if "reap" in request:
            reply = os.waitstatus_to_exitcode(os.waitpid(request["reap"], 0)[1])
        elif not (reply := os.fork()):
            return request, streams
        for stream in streams:
            os.close(stream)
        channel.send(b"%d" % reply)


def become(request, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv[1:] = request["arguments"]
    own = importlib.reload(sys.modules["console.settings"])
    # Django's connection already holds this dictionary.
    settings.DATABASES["default"].update(own.DATABASES["default"])
    for name in set(filter(str.isupper, vars(own))) - {"DATABASES"}:
        setattr(settings, name, getattr(own, name))


def leave():
    """Once threads have ended and the other exit handlers have run. Tidying every module away would double the cost."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    status = 1
    atexit.register(leave)
    preload()
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        order = serve(channel)
    become(*order)
    try:
        main()
    except SystemExit as ending:
        status = ending.code or 0
