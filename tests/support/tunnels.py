"""A real reverse proxy on loopback, nginx with TLS, in front of a console."""

import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import trustme

from tests.support.consoles import PATIENCE_SECONDS, reserved_port, until

# Chromium takes any name under .localhost for loopback, and the console takes it for an outside name.
NAME = "laptop.tunnel.localhost"

_FORWARDED = {"X-Forwarded-For": "$remote_addr", "X-Forwarded-Proto": "https"}
# The headers that each kind of proxy sets. One that sets no Host sends the console's own address.
KINDS = {
    # As `tailscale serve` does.
    "keeps": {"Host": "$http_host", "X-Forwarded-Host": "$http_host", **_FORWARDED},
    "rewrites": {"X-Forwarded-Host": "$http_host", **_FORWARDED},
    "keeps without the port": {"Host": "$host"},
    "rewrites and names no host": _FORWARDED,
    "hides itself": {},
}


@dataclass(frozen=True)
class Tunnel:
    port: int
    trust: ssl.SSLContext

    @property
    def url(self):
        return f"https://{NAME}:{self.port}"

    def request(self, method, path, headers=None, **options):
        """A request for the tunnel's name, made without looking that up."""
        headers = {"Host": f"{NAME}:{self.port}", **(headers or {})}
        url = f"https://127.0.0.1:{self.port}{path.removeprefix(self.url)}"
        return httpx.request(
            method, url, headers=headers, verify=self.trust, trust_env=False, timeout=PATIENCE_SECONDS, **options
        )


@contextmanager
def tunnels(console_port, folder):
    """One tunnel of each kind, by kind."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "nginx is not installed. `make system` installs it."
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    authority.issue_cert(NAME, "127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tunnel.pem")
    made = {kind: Tunnel(reserved_port(), trust) for kind in KINDS}
    servers = "".join(_server(made[kind].port, console_port, headers) for kind, headers in KINDS.items())
    temporary = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} "
        f"http {{ access_log off; {temporary} ssl_certificate tunnel.pem; ssl_certificate_key tunnel.pem; {servers} }}"
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            until(lambda: process.poll() is not None or all(_listens(each.port) for each in made.values()))
            assert process.poll() is None, "nginx did not start"
            yield made
        finally:
            process.kill()


def _server(port, console_port, headers):
    headers = headers | {"Upgrade": "$http_upgrade", "Connection": "$http_connection"}
    settings = "".join(f"proxy_set_header {name} {value};" for name, value in headers.items())
    passing = f"proxy_pass http://127.0.0.1:{console_port}; proxy_http_version 1.1; proxy_buffering off;"
    return f"server {{ listen 127.0.0.1:{port} ssl; location / {{ {passing} {settings} }} }}"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
