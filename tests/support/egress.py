"""Drives commands that reach stand-ins on loopback through the egress proxy, and answers the cards that they raise."""

import io
import json
import socket
import socketserver
import tarfile
import threading
from contextlib import contextmanager

from agents.confine.egress.forwarding import Traffic, splice
from agents.confine.sandbox import mirrors
from tests.support.consoles import IN_MOTION, Console, checked, until
from tests.support.sites import Reply, authority_file

# A draft sends loopback straight to its own ports. With this, curl goes by the proxy, as it does for any other host.
BY_PROXY = "curl -sS --noproxy ''"
READING = '[[rule]]\ndecision = "allow"\ntool = "net.connect"\nwhen = "effect == \'fetch\'"\n'


def trusting_console(folder, **environment):
    """A console that trusts the TLS sites of `tests.support.sites`."""
    console = Console(folder, SSL_CERT_FILE=authority_file(), **environment)
    # The mirrors of the machine that runs the tests would win over those that a test sets up.
    for name in set(mirrors.VARIABLES).difference(environment):
        console.environment.pop(name, None)
    return console


def start(seat, command, **args):
    return checked(seat.post("shell.run", {"command": command, **args}))


def cards_of(seat):
    return seat.console.items("/approvals", seat=seat.name)


def next_card(seat, tool, command=None):
    """The seat's only card, once it has one. If the command ends first, its result is the complaint."""

    def found():
        now = command and seat.console.call("GET", f"/actions/{command['id']}")
        cards = cards_of(seat)
        assert cards or not now or now["status"] in IN_MOTION, now
        return cards

    (card,) = until(found)
    assert card["tool"] == tool, card
    return card


def output_of(seat, action):
    ended = seat.wait(action)
    assert ended["status"] == "succeeded", ended
    return ended["result"]["output"]


def run(seat, command, **args):
    """The output of a command that needs no card."""
    return output_of(seat, start(seat, command, **args))


def actions_of(seat, tool):
    """Oldest first."""
    events = seat.console.items("/audit", q=f"seat:{seat.name} tool:{tool} event:action.requested")
    return [seat.console.call("GET", f"/actions/{event['action']}") for event in reversed(events)]


@contextmanager
def proxy_to(server):
    """The URL of a stand-in for the operator's own proxy, which leads every tunnel to that site."""

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            with socket.create_connection(("127.0.0.1", server.port)) as upstream:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                splice(self.connection, upstream, Traffic())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


def npm_routes(origin, names):
    """The routes of a registry, whose packages each export 42."""
    routes = {"*": Reply(b"{}")}
    for name in names:
        manifest, archive = {"name": name, "version": "1.0.0"}, io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            for path, text in {"package.json": json.dumps(manifest), "index.js": "module.exports = 42"}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        versions = {"1.0.0": manifest | {"dist": {"tarball": f"{origin}/{name}.tgz"}}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        routes |= {f"/{name}": Reply(json.dumps(listing).encode()), f"/{name}.tgz": Reply(archive.getvalue())}
    return routes
