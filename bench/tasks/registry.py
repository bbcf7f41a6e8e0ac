"""A stand-in for the package registries on loopback, which holds what a task installs.

The machine's own pip and npm fill it beforehand, so a task's commands need no other host.
"""

import json
import subprocess
import sys
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, tasks):
    """Gives its `host:port`."""
    (folder / "npm").mkdir(parents=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        address = f"127.0.0.1:{server.server_port}"
        if wheels := [name for task in tasks for name in task.wheels]:
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", "-d", folder / "wheels", *wheels], check=True
            )
        if packages := [name for task in tasks for name in task.node_packages]:
            _add_node_packages(folder, address, packages)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield address
        finally:
            server.shutdown()


def variables(address):
    """What points pip and npm at it."""
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"http://{address}/wheels/"}
    npm = {"registry": f"http://{address}/npm/", "audit": "false", "update_notifier": "false"}
    return pip | {f"NPM_CONFIG_{name.upper()}": value for name, value in npm.items()}


def _add_node_packages(folder, address, packages):
    options = ["--silent", "--ignore-scripts", "--no-audit", "--prefix", folder]
    subprocess.run(["npm", "install", *options, *packages], check=True)
    versions = {}
    for manifest in folder.glob("**/node_modules/*/package.json"):
        about = json.loads(manifest.read_text())
        name = f"{about['name']}-{about['version']}.tgz"
        with tarfile.open(folder / name, "w:gz") as archive:
            archive.add(manifest.parent, "package")
        versions.setdefault(about["name"], {})[about["version"]] = about | {
            "dist": {"tarball": f"http://{address}/{name}"}
        }
    for name, known in versions.items():
        (folder / "npm" / name).write_text(json.dumps({"name": name, "versions": known}))
