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

from bench.figures import Figure, percentile, processor_time, timed
from bench.load import acting
from tests.support.consoles import IN_MOTION, reserved_port, until
from tests.support.egress import READING, cards_of, npm_routes, output_of, start, trusting_console
from tests.support.sites import authority_file, site

PACKAGES = 500
# Each further round costs three more installs.
ROUNDS = 1
MAX_SECONDS = 600
# Bash times it, so that the gate's handling of the command is left out. The processor time of a draft's commands is
# also not added to that of any process outside.
TIMED = "TIMEFORMAT='%R %U %S'; {{ time {{ {}; }} >/dev/null 2>&1; }} 2>&1 || echo failed"


def measure(folder, packages=PACKAGES, rounds=ROUNDS):
    names = [f"package{number}" for number in range(packages)]
    manifest = {"package.json": json.dumps({"dependencies": dict.fromkeys(names, "1.0.0")})}
    with site(tls=True) as registry, trusting_console(folder) as console, ExitStack() as cleanup:
        registry.routes |= npm_routes(registry.url, names)
        console.set_policy(READING)
        seat, other = console.seat(manifest, preset="draft", private_hosts=[registry.host]), console.seat({"a": "a"})
        outside = shutil.copytree(seat.workspace, folder / "outside")
        ways = {
            "direct": lambda line: _outside(line, outside, authority_file(), ""),
            "intercepted": lambda line: _inside(line, seat),
        }
        proxies = {"intercepted": console.process.pid}
        if shutil.which("mitmdump"):
            proxies["mitmproxy"], proxy, authority = cleanup.enter_context(_mitmproxy(folder))
            ways["mitmproxy"] = lambda line: _outside(line, outside, authority, proxy)
        urls = f"'{registry.url}/package[0-{packages - 1}]{{,.tgz}}'"
        requests = TIMED.format(f"curl --fail --parallel --parallel-max 15 {urls}")
        install = "rm -rf node_modules cache package-lock.json; "
        install += TIMED.format(f"npm install --cache cache --registry {registry.url}")

        def cost(name, line):
            """In milliseconds: its time, the processor time of the client and the proxy, and that of the proxy."""
            printed, proxy_time = [], 0
            registry.requests.clear()
            if name in proxies:
                proxy_time = processor_time(lambda: printed.append(ways[name](line)), proxies[name], descendants=False)
            else:
                printed.append(ways[name](line))
            assert len(registry.requests) >= 2 * packages and len(printed[0].split()) == 3, f"{name} failed: {line}"
            time, user, system = (1000 * float(seconds) for seconds in printed[0].split())
            return time, user + system + proxy_time, proxy_time

        # Making the draft is no part of the install.
        _inside("true", seat)
        for work, line, target in (("the requests alone", requests, None), ("npm install", install, 1.2)):
            costs = [[cost(name, line) for name in ways] for _ in range(rounds)]
            direct, *others = ([*map(percentile, zip(*each, strict=True))] for each in zip(*costs, strict=True))
            yield Figure(f"{work}, {packages} packages, direct", direct[0], "ms")
            yield Figure("  its processor time", direct[1], "ms")
            for name, (time, both, proxy_time) in zip(proxies, others, strict=True):
                yield Figure(f"  {name} / direct", time / direct[0], "x", target if name == "intercepted" else None)
                yield Figure("    the same in processor time, with the proxy's", both / direct[1], "x")
                yield Figure("    the proxy's processor time", proxy_time, "ms")

        read = acting(other, "files.read", {"path": "a"})
        yield Figure("another seat's files.read, alone", percentile([timed(read) for _ in range(50)]), "ms")
        installing, meanwhile = threading.Thread(target=_inside, args=(install, seat)), []
        installing.start()
        while installing.is_alive():
            meanwhile.append(timed(read))
        yield Figure("another seat's files.read, during the install", percentile(meanwhile), "ms")


def _inside(line, seat):
    # A draft sends loopback to its own ports, but a real registry is reached by the proxy.
    action = start(seat, f"export NO_PROXY= no_proxy=; {line}", timeout=MAX_SECONDS)
    while seat.wait(action)["status"] in IN_MOTION:
        assert not cards_of(seat), "the install waits for a card"
    return output_of(seat, action)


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
            yield process.pid, f"http://127.0.0.1:{port}", str(settings / "mitmproxy-ca-cert.pem")
        finally:
            process.terminate()
