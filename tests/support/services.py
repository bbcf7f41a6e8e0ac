"""A private Redis and PostgreSQL, from the system's packages, on loopback. Each can be killed and restarted."""

import itertools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.consoles import Program, reserved_port, until


class Service(Program):
    def __init__(self, parent=None, log=None):
        self.folder = Path(tempfile.mkdtemp(prefix="seatwarden-service-", dir=parent))
        self.log, self.process = log or self.folder / "log", None
        self.password = secrets.token_hex(12)
        self.identity, self.port = {}, reserved_port()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Unless it runs. Started again, it listens on the same port."""

        def ready():
            # After a kill, PostgreSQL refuses to start until the last of its old processes has noticed.
            if not self.process or self.process.poll() is not None:
                with self.log.open("a") as log:
                    self.process = subprocess.Popen(
                        self.command(), stdout=log, stderr=log, cwd=self.folder, **self.identity
                    )
            return self.answers()

        until(ready)
        return self


class Redis(Service):
    """It saves nothing, so a restart loses every message."""

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        listening = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password]
        return ["redis-server", *listening, "--save", ""]

    def connect(self):
        return redis.Redis.from_url(self.url)

    def has_subscriber(self, pattern):
        with self.connect() as client:
            return bool(client.pubsub_channels(pattern))

    def answers(self):
        try:
            with self.connect() as client:
                return client.ping()
        except redis.ConnectionError:
            return False


class Postgres(Service):
    """Unless `synced`, it survives being killed but not a power cut, which makes a new database much quicker."""

    # A fast shutdown, which does not wait for clients to leave.
    stop_signal = signal.SIGINT

    def __init__(self, parent=None, log=None, synced=False):
        super().__init__(parent, log)
        self._synced, self._numbers = synced, itertools.count(1)
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=admin", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        command = [program("initdb"), "--pgdata=data", "--no-sync", "--wal-segsize=1", *options]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.identity)

    def __enter__(self):
        self.start()
        with self.connect() as database:
            database.execute(f"CREATE ROLE seatwarden LOGIN PASSWORD '{self.password}'")
        return self

    def command(self):
        options = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        options |= {"fsync": self._synced}
        return [program("postgres"), "-D", "data", *(f"--{name}={value}" for name, value in options.items())]

    def url(self, name, user="seatwarden"):
        return f"postgresql://{user}:{self.password}@127.0.0.1:{self.port}/{name}"

    def connect(self, name="postgres"):
        """As the server's administrator."""
        return psycopg.connect(self.url(name, "admin"), autocommit=True)

    def create(self, template="template0"):
        """The name of a new database, whose owner has no other rights."""
        name = f"database{next(self._numbers)}"
        with self.connect() as database:
            database.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [template])
            database.execute(f"CREATE DATABASE {name} OWNER seatwarden TEMPLATE {template} STRATEGY FILE_COPY")
        return name

    def drop(self, name):
        with self.connect() as database:
            database.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def answers(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


def program(name):
    """Debian keeps the server's programs off the PATH."""
    packaged = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(packaged[-1]) if packaged else name
