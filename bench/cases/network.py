"""Benchmarks interception: 500 small packages from a registry on loopback, in a draft and directly.

If `mitmdump` is on the PATH, the same work also goes through mitmproxy.
"""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager

from bench.figures import Figure, percentile, timed
from bench.load import acting
from tests.support.consoles import reserved_port, until
from tests.support.egress import READING, npm_routes, run, trusting_console
from tests.support.sites import authority_file, site

PACKAGES = 500
ROUNDS = 3
# The clock is read inside, so that the gate's handling of the command itself is left out.
TIMED = "began=$(date +%s%N); {{ {}; }} >/dev/null 2>&1 && echo $((($(date +%s%N) - began) / 1000000))"


def measure(folder, packages=PACKAGES, rounds=ROUNDS):
    names = [f"package{number}" for number in range(packages)]
    manifest = {"package.json": json.dumps({"dependencies": dict.fromkeys(names, "1.0.0")})}
    with site(tls=True) as registry, trusting_console(folder) as console, ExitStack() as cleanup:
        registry.routes |= npm_routes(registry.url, names)
        console.set_policy(READING)
        seat, other = console.seat(manifest, preset="draft", private_hosts=[registry.host]), console.seat({"a": "a"})
        outside = shutil.copytree(seat.workspace, folder / "outside")
        # A draft sends loopback to its own ports, but a real registry is reached by the proxy.
        inside = "export NO_PROXY= no_proxy=; "
        ways = {
            "direct": lambda line: _outside(line, outside, authority_file(), ""),
            "intercepted": lambda line: run(seat, inside + line),
        }
        if shutil.which("mitmdump"):
            proxy, authority = cleanup.enter_context(_mitmproxy(folder))
            ways["mitmproxy"] = lambda line: _outside(line, outside, authority, proxy)
        urls = f"'{registry.url}/package[0-{packages - 1}]{{,.tgz}}'"
        requests = TIMED.format(f"curl --fail --parallel --parallel-max 15 {urls}")
        install = "rm -rf node_modules cache package-lock.json; "
        install += TIMED.format(f"npm install --cache cache --registry {registry.url}")
        for work, line, target in (("the requests alone", requests, None), ("npm install", install, 1.2)):
            times = [[int(way(line)) for way in ways.values()] for _ in range(rounds)]
            direct, *others = map(percentile, zip(*times, strict=True))
            yield Figure(f"{work}, {packages} packages, direct", direct, "ms")
            for name, time in zip(list(ways)[1:], others, strict=True):
                yield Figure(f"{work}, {name} / direct", time / direct, "x", target if name == "intercepted" else None)

        read = acting(other, "files.read", {"path": "a"})
        yield Figure("another seat's files.read, alone", percentile([timed(read) for _ in range(50)]), "ms")
        installing, meanwhile = threading.Thread(target=run, args=(seat, inside + install)), []
        installing.start()
        while installing.is_alive():
            meanwhile.append(timed(read))
        yield Figure("another seat's files.read, during the install", percentile(meanwhile), "ms")


def _outside(line, folder, authority, proxy):
    trust = dict.fromkeys(("CURL_CA_BUNDLE", "NPM_CONFIG_CAFILE"), authority)
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "NPM_CONFIG_UPDATE_NOTIFIER": "false"}
    variables |= {"https_proxy": proxy, **trust}
    return subprocess.run(["bash", "-c", line], cwd=folder, env=variables, capture_output=True, check=True).stdout


@contextmanager
def _mitmproxy(folder):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    port, settings = reserved_port(), folder / "mitmproxy"
    command = ["mitmdump", "--quiet", "--listen-host", "127.0.0.1", "--listen-port", str(port)]
    command += ["--set", f"confdir={settings}", "--set", f"ssl_verify_upstream_trusted_ca={authority_file()}"]
    with subprocess.Popen(command) as process:
        try:
            until(listens)
            yield f"http://127.0.0.1:{port}", str(settings / "mitmproxy-ca-cert.pem")
        finally:
            process.terminate()
