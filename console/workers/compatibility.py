"""Checks that a worker uses the same data folder, release, database and Redis as its console.

The console writes its own values to the data folder at each start.
"""

import platform
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version

import orjson
from django.conf import settings

from agents.queue import leases
from console.local import backends
from console.storage import checks
from vault.disk import write_durably

FILE = "console.json"
SAME_FOLDER = "Run a worker on the console's machine, with its SEATWARDEN_HOME. For another machine, use a runner."


@dataclass(frozen=True)
class SharedSettings:
    folder: str
    release: str
    database: str
    redis: str

    def difference(self, console: "SharedSettings") -> str:
        """Why a worker on these terms cannot serve that console, if it cannot."""
        if console.folder != self.folder:
            return f"The console's data folder is {console.folder}, not {self.folder}. {SAME_FOLDER}"
        if console.release != self.release:
            return f"The console is release {console.release} and this worker {self.release}. Start the same one."
        for server, theirs, ours in (
            (backends.DATABASE, console.database, self.database),
            (backends.REDIS, console.redis, self.redis),
        ):
            if theirs != ours:
                return f"The console uses {theirs or 'no Redis'}, not {ours}. Give both the same {server.variable}."
        return ""


@cache
def own() -> SharedSettings:
    # A lease in a copy of the folder, or from another machine, would not be seen, and its action be taken for lost.
    folder = f"{settings.HOME} (inode {settings.HOME.stat().st_ino}) on {platform.node()}"
    return SharedSettings(
        folder, version("seatwarden"), checks.place(), backends.REDIS.address() if settings.REDIS_URL else ""
    )


def post(port: int) -> None:
    leases.folder().mkdir(mode=0o700, exist_ok=True)
    write_durably(leases.folder() / FILE, orjson.dumps({"port": port, **asdict(own())}))


def posted() -> tuple[SharedSettings, int] | None:
    """The console's terms and its port, as of its last start."""
    try:
        said = orjson.loads((leases.folder() / FILE).read_bytes())
    except FileNotFoundError:
        return None
    return SharedSettings(said["folder"], said["release"], said["database"], said["redis"]), said["port"]
