"""The optional parts cost a console nothing until they are set up."""

import subprocess
import sys

from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.core import seats
from agents.gate import registry
from tests.support.consoles import ROOT

LIBRARIES = {"wasmtime", "pydantic_monty", "phonenumbers", "publicsuffixlist", "stdnum", "websockets"}
WORKING_CODE = {
    *(f"console.chat.{name}" for name in ("base", "posts", "relay", "slack", "subjects", "telegram")),
    *(f"agents.comfy.{name}" for name in ("client", "outputs", "tools")),
    *(f"agents.wasm.{name}" for name in ("runtime", "tool")),
    *(f"agents.computer.chrome_{name}" for name in ("cookies", "profiles")),
    "agents.personal.masker",
    "agents.scanners.screening",
    "agents.scripts.interpreter",
}
# A real start, and then what any console does: it lists tools, judges a command and loads its pages.
PROGRAM = """
import os, sys, threading
from console.server import up

def use():
    try:
        import console.urls
        from agents.core import principal, seats
        from agents.gate import evaluation, visible_tools
        seat, token = seats.create("plain")
        visible_tools.outline(seat)
        caller = principal.of_token(token, "")
        evaluation.evaluate(evaluation.new_action(caller, "shell.run", {"command": "true"}, "0" * 24), caller)
        print(*sys.modules, flush=True)
    except Exception:
        sys.excepthook(*sys.exc_info())
    os._exit(0)

up.serve(0, lambda *_: threading.Thread(target=use).start())
"""


def test_an_unconfigured_console_loads_none_of_the_optional_parts(tmp_path):
    environment = {"SEATWARDEN_HOME": str(tmp_path), "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
    loaded = set(subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, env=environment, text=True).split())
    assert "agents.gate.added_tools" in loaded
    assert not loaded & (LIBRARIES | WORKING_CODE)
    assert [name for name in WORKING_CODE if not (ROOT / f"{name.replace('.', '/')}.py").exists()] == []


def test_listing_tools_costs_no_query_for_parts_that_are_not_set_up(home):
    seat, _ = seats.create("plain")
    registry.tools(seat)
    with CaptureQueriesContext(connection) as queries:
        families = {tool.name.partition(".")[0] for tool in registry.tools(seat)}
    assert not families & {"memory", "code", "wasm", "comfy"}
    assert [query["sql"] for query in queries if any(app in query["sql"] for app in ("wasm", "comfy", "scripts"))] == []
