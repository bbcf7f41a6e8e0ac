"""Starts the console in the background. It outlives the command that started it, and that command's terminal."""

import os
import socket
import subprocess
import sys
import time

from agents.errors import Problem
from console.local import data_folder

LOG = "console.log"
START_SECONDS = 120
LOOK_SECONDS = 0.05
# The project's folder and PYTHONPATH are kept out, so that none of its packages stands in for ours.
_RUN = "import sys; sys.path.append(sys.argv.pop(1)); from console.__main__ import main; main()"


def start_console() -> tuple[str, int | None]:
    """Returns its URL and its process. If another command is starting one too, that one may serve, with no process."""
    log = data_folder.create() / LOG
    packages = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    command = [sys.executable, "-E", "-P", "-c", _RUN, packages, "up", "--port", str(_port())]
    environment = os.environ | {"SEATWARDEN_HOME": str(log.parent)}
    if key_file := environment.get("SEATWARDEN_KEY_FILE"):
        environment["SEATWARDEN_KEY_FILE"] = os.path.abspath(os.path.expanduser(key_file))
    with log.open("a+b") as errors:
        logged = errors.tell()
        # What it prints is a sign-in link, which does not belong in a log.
        quiet = subprocess.DEVNULL
        console = subprocess.Popen(
            command, cwd="/", env=environment, stdin=quiet, stdout=quiet, stderr=errors, start_new_session=True
        )
    deadline = time.monotonic() + START_SECONDS
    while not (url := data_folder.console_url()) and time.monotonic() < deadline:
        if console.poll() is not None and b"already running" not in (said := log.read_bytes()[logged:]):
            cause = said.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("seatwarden: ")
            raise Problem("not_running", f"The console did not start. {cause or 'Try `seatwarden up`.'}")
        time.sleep(LOOK_SECONDS)
    if not url:
        raise Problem("not_running", f"The console has not started within {START_SECONDS} seconds. See {log}.")
    return url, None if console.poll() else console.pid


def _port() -> int:
    """The usual one if it is free."""
    try:
        socket.create_server((data_folder.LOOPBACK, data_folder.DEFAULT_PORT)).close()
    except OSError:
        return 0
    return data_folder.DEFAULT_PORT
