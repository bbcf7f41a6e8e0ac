"""Finds the port of the console that is running on a data folder. Every hook call does so, so it imports little."""

import fcntl
import os

# Held by `up` for as long as it runs, so a port file that a crash left behind is never believed.
LOCK = "up.lock"
PORT = "port"


def listening(data_folder: str) -> int | None:
    try:
        with open(os.path.join(data_folder, PORT)) as port, open(os.path.join(data_folder, LOCK)) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(port.read())
    except FileNotFoundError:
        pass
    return None
