"""Runs the demo's console in a temporary folder. It uses neither the OS keyring nor the real data folder."""

import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx

from agents import extras
from agents.confine.sandbox.stage import remove_tree
from console.demo import crew, project
from console.demo.scripts import CAST, Agent, DemoStopped
from console.local import api_client
from console.server import up
from vault.disk import write_durably


def run(port: int, on_ready: Callable[[int, str], None], tell: Callable[[str], None]) -> None:
    """Run until interrupted. `tell` gets what the agents say."""
    folder = Path(tempfile.mkdtemp(prefix="seatwarden-demo-")).resolve()
    over = threading.Event()

    def begin(bound: int, link: str) -> None:
        on_ready(bound, link)
        for part in CAST:
            threading.Thread(target=_play, args=(*part, folder / "till", over, tell), daemon=True).start()
        if extras.MODELS.installed:
            threading.Thread(target=crew.start, args=(folder / "till",), daemon=True).start()
        else:
            tell(f"The demo's crew needs the extra `models`, and is left out. {extras.MODELS.fix}")

    # Closing the terminal must clean up too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        _isolate(folder)
        project.create(folder / "till")
        up.serve(port, begin)
    finally:
        over.set()
        remove_tree(folder)


def _isolate(folder: Path) -> None:
    for name in [name for name in os.environ if name.startswith("SEATWARDEN_")]:
        del os.environ[name]
    write_durably(folder / "master.key", secrets.token_bytes(32))
    os.environ["SEATWARDEN_HOME"] = str(folder / "data")
    os.environ["SEATWARDEN_KEY_FILE"] = str(folder / "master.key")
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"


def _play(
    name: str,
    preset: str,
    script: Callable[[Agent], None],
    workspace: Path,
    over: threading.Event,
    tell: Callable[[str], None],
) -> None:
    token = api_client.call("POST", "/seats", {"name": name, "preset": preset, "workspace": str(workspace)})["token"]
    url, headers = f"{api_client.console_url()}/api/v1", {"Authorization": f"Bearer {token}"}
    # An agent stops when the console closes, or when the operator retires its seat or rotates its token.
    with (
        httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api,
        suppress(DemoStopped, httpx.HTTPError),
    ):
        script(Agent(name, api, over, tell))
