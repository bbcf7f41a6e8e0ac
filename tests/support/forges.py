"""A stand-in for a forge on loopback: real git serves its repositories, and a script answers what `gh` asks."""

import base64
import gzip
import json
import os
import re
import select
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress

from tests.support.sites import Reply, site

REPOSITORY = "/team/app.git"
_IDENTITY = {f"GIT_{role}_{part}": "pat@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, **_IDENTITY}


def sh(folder, line, check=True):
    """What a shell line prints, with a git that has no settings."""
    done = subprocess.run(
        ["bash", "-ec", line], cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert not (check and done.returncode), done.stdout
    return done.stdout.strip()


class Forge:
    """One repository, whose default branch `main` has one commit. With a token, every request needs it."""

    def __init__(self, folder, token=None, object_format="sha1"):
        self.bare, self.token, self.pull_requests = folder / "app.git", token, []
        # Takes a push and a function that carries it out, and returns the reply.
        self.on_push = lambda seen, carry_out: carry_out()
        sh(
            folder,
            f"""git init -q --template= -b main --object-format={object_format} seed; cd seed
            seq 1000 >numbers.txt; echo '# App' >README.md; git add .; git commit -qm Start
            git clone -q --template= --bare . ../app.git; git -C ../app.git config receive.advertisePushOptions true""",
        )

    def ref(self, name):
        return sh(self.bare, f"git rev-parse -q --verify {name}", check=False)

    @property
    def pushes(self):
        return [seen for seen in self.site.requests if seen.target.endswith("/git-receive-pack") and len(seen.body) > 4]

    def answer(self, seen):
        if self.token and self.token not in _credentials(seen):
            return Reply(b"Sign in.\n", 401, {"WWW-Authenticate": 'Basic realm="forge"'})
        if seen.target.endswith("/graphql"):
            data = self._graphql(**json.loads(seen.body))
            return Reply(json.dumps({"data": data}).encode(), headers={"Content-Type": "application/json"})
        if not (found := re.fullmatch(rf"{REPOSITORY}/(info/refs\?service=)?git-(\w+-pack)", seen.target)):
            return Reply(b"{}", 404)
        if found[2] == "receive-pack" and len(seen.body) > 4:
            return self.on_push(seen, lambda: self.serve(seen, found[2]))
        return self.serve(seen, found[2])

    def serve(self, seen, service):
        version, is_listing = seen.headers.get("Git-Protocol", ""), seen.method == "GET"
        body = gzip.decompress(seen.body) if seen.headers.get("Content-Encoding") == "gzip" else seen.body
        command = ["git", service, "--stateless-rpc", *["--advertise-refs"] * is_listing, self.bare]
        printed = subprocess.run(command, input=body, capture_output=True, env=ENVIRONMENT | {"GIT_PROTOCOL": version})
        heading = f"# service=git-{service}\n".encode()
        start = b"%04x%b0000" % (len(heading) + 4, heading) if is_listing else b""
        kind = f"application/x-git-{service}-{'advertisement' if is_listing else 'result'}"
        return Reply(start + printed.stdout, headers={"Content-Type": kind})

    def _graphql(self, query, variables=None):
        if query.lstrip().startswith("mutation"):
            number = len(self.pull_requests) + 1
            made = {"id": f"PR{number}", "number": number, "state": "OPEN"}
            made["url"] = f"https://forge.test/team/app/pull/{number}"
            self.pull_requests.append(variables["input"] | made)
            return {"createPullRequest": {"pullRequest": made}}
        if "__type" in query:
            return {}
        if "viewer" in query and "repository" not in query:
            return {"viewer": {"login": "pat"}}
        repository = {"id": "R1", "name": "app", "owner": {"login": "team"}, "viewerPermission": "WRITE"}
        repository |= {"defaultBranchRef": {"name": "main"}, "pullRequests": {"nodes": self.pull_requests}}
        repository["pullRequest"] = self.pull_requests[-1] if self.pull_requests else None
        return {"repo_000": repository} if "repo_000" in query else {"repository": repository}


@contextmanager
def forge(folder, token=None, object_format="sha1", **choices):
    """The choices are those of `site`."""
    made = Forge(folder, token, object_format)
    with site({"*": made.answer}, **choices) as made.site:
        made.url = made.site.url + REPOSITORY
        yield made


def _credentials(seen):
    scheme, _, given = seen.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(given).decode() if scheme == "Basic" else given


class _Splice(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        host = self.rfile.readline().split()[1].decode()
        while self.rfile.readline().strip():
            pass
        if host not in self.server.ports:
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", self.server.ports[host])) as far, suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


@contextmanager
def outbound_proxy(ports):
    """The URL of an operator's proxy, which leads each `name:port` to a port on loopback and all else nowhere."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Splice) as server:
        server.ports, server.daemon_threads = ports, True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
