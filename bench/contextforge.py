"""Installs and runs ContextForge, the gateway that Seatwarden is compared with.

It runs in the fastest set-up that was found to still authenticate every call, with one worker on SQLite and its own
audit trail off. It is installed once, into the user's cache folder, and after that it uses only loopback.
"""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.consoles import Program, checked, reserved_port, until

PINS = ("mcp-contextforge-gateway==1.1.0", "mcp==2.4.1")
# That release does not run on 3.11.
PYTHON = "3.12"
INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH")

ADMIN = "admin@example.com"
SECRETS = (
    "JWT_SECRET_KEY",
    "AUTH_ENCRYPTION_SECRET",
    "BASIC_AUTH_PASSWORD",
    "PLATFORM_ADMIN_PASSWORD",
    "DEFAULT_USER_PASSWORD",
)
SETTINGS = {
    # Still a gateway: every call shows a bearer token, and the address guard stays on, opened to loopback alone.
    "AUTH_REQUIRED": "true",
    "MCP_REQUIRE_AUTH": "true",
    "PLATFORM_ADMIN_EMAIL": ADMIN,
    "SSRF_ALLOW_LOCALHOST": "true",
    "DATABASE_URL": "sqlite:///./contextforge.db",
    "JSON_RESPONSE_ENABLED": "true",
    "LOG_LEVEL": "ERROR",
    "USE_STATEFUL_SESSIONS": "true",  # keeps upstream connections; several times faster than the default
    "RATE_LIMITING_ENABLED": "false",  # the default limit is far below this load
    # Optional work; leaving it out saves about a tenth of the processor time per call, and 10 MiB.
    "CACHE_TYPE": "memory",
    "MCP_CLIENT_CONNECT_MODE": "legacy",
    "CLIENT_DISCONNECT_MIDDLEWARE_ENABLED": "false",
    "COMPRESSION_ENABLED": "false",
    "CORRELATION_ID_ENABLED": "false",
    "DB_METRICS_RECORDING_ENABLED": "false",
    "LEGACY_API_ENABLED": "false",
    "METRICS_AGGREGATION_ENABLED": "false",
    "METRICS_CLEANUP_ENABLED": "false",
    "METRICS_ROLLUP_ENABLED": "false",
    "PERFORMANCE_TRACKING_ENABLED": "false",
    "STRUCTURED_LOGGING_ENABLED": "false",
    "TOKEN_USAGE_LOGGING_ENABLED": "false",
    # Whatever could reach another host or a Redis.
    "RATE_LIMITING_REDIS_ENABLED": "false",
    "MCPGATEWAY_CATALOG_ENABLED": "false",
    "MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK": "false",
    "MCPGATEWAY_A2A_ENABLED": "false",
    "LLMCHAT_ENABLED": "false",
    "DCR_ENABLED": "false",
    "OAUTH_DISCOVERY_ENABLED": "false",
    "OTEL_ENABLE_OBSERVABILITY": "false",
    "PLUGINS_ENABLED": "false",
}


def install():
    """Returns its interpreter. An install that was cut off has no stamp, and is made again."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "seatwarden-bench", "contextforge")
    python, stamp, pins = folder / "bin" / "python", folder / "pins.txt", "\n".join(PINS)
    if not (python.exists() and stamp.exists() and stamp.read_text() == pins):
        print(f"  installing {' '.join(PINS)} into {folder}", flush=True)
        uv = Path(sys.executable).with_name("uv")
        # uv finds a Python on the PATH or fetches one, but does not look among pyenv's inactive versions.
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        base = next(pyenv.glob(f"versions/{PYTHON}.*/bin/python"), PYTHON)
        subprocess.run([uv, "venv", "--quiet", "--no-project", "--clear", "--python", base, folder], check=True)
        subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *PINS], check=True)
        stamp.write_text(pins)
    return python


class ContextForge(Program):
    def __init__(self, folder):
        self.python, self.folder, self.log, self.port = install(), folder, folder / "contextforge.log", reserved_port()
        self.environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.environment |= SETTINGS | {"HOST": "127.0.0.1", "PORT": str(self.port)}
        # The prefix satisfies its password rules whatever the random part holds.
        self.environment |= {name: f"Aa1!{secrets.token_urlsafe(36)}" for name in SECRETS}
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=90, trust_env=False)

    def __enter__(self):
        self.launch()
        return self

    def __exit__(self, *_):
        self.kill()
        self.api.close()

    def launch(self):
        with self.log.open("a") as log:
            command = [self.python, "-m", "mcpgateway"]
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        try:
            until(self._is_ready, every=0.02)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        """It has helper processes, which would outlive it."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def connect(self, port):
        """Returns a token that may call the upstream's tools, as `up-NAME`."""
        command = [self.python, "-m", "mcpgateway.utils.create_jwt_token", "--username", ADMIN, "--admin"]
        minted = subprocess.run(command, cwd=self.folder, env=self.environment, check=True, capture_output=True)
        token = minted.stdout.split()[-1].decode()
        upstream = {"name": "up", "url": f"http://127.0.0.1:{port}/mcp", "transport": "STREAMABLEHTTP"}
        checked(self.api.post("/v1/gateways", json=upstream, headers={"Authorization": f"Bearer {token}"}))
        return token

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.api.get("/health").is_success
