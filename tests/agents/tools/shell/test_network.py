import json
import subprocess
import sys
import threading
import zipfile

import pytest

from agents.confine.reach import Reach
from agents.confine.sandbox import discovery
from agents.errors import Refused, Uncertain
from agents.policy.touches import Effect
from tests.support.shells import as_every_user
from tests.support.sites import Reply, site


def get(url):
    return f"python3 -c 'import urllib.request as r; print(r.urlopen(\"{url}\").read().decode())'"


def reaching(seat, server):
    reach = Reach(private_hosts=(server.host,), toolchains=tuple(discovery.discover(seat.workspace)))
    return {"network": [server.host], "reach": reach}


def test_each_named_host_is_judged_before_the_command_runs(seat):
    args = seat.tool.parse({"command": "touch a", "network": ["Example.com", "example.org:8443"]})
    sends = [touch for touch in seat.tool.resolve(args, seat.context()).touches if touch.effect is Effect.SEND]
    assert [(touch.target, touch.outward) for touch in sends] == [("example.com", True), ("example.org:8443", True)]


def test_a_private_host_that_the_operator_has_not_opened_is_refused(seat):
    with site({}) as server, pytest.raises(Refused):
        seat.rehearse(get(server.url), network=[server.host])
    assert server.connections == 0


@as_every_user
def test_a_named_host_is_reached_and_taints_the_result(seat):
    with site({"/a": Reply(b"hello")}) as server:
        rehearsal = seat.rehearse(f"{get(server.url + '/a')} | tee a", **reaching(seat, server))
    assert (rehearsal["output"], rehearsal.changes) == ("hello\n", {"a": "created"})
    assert not (seat.workspace / "a").exists()
    assert server.host in rehearsal.outcome.source == rehearsal.apply().source


def test_another_host_is_refused_and_reported(seat):
    with site({}) as named, site({"/": Reply(b"hello")}) as other:
        reach = Reach(private_hosts=(named.host, other.host))
        rehearsal = seat.rehearse(get(other.url), network=[named.host], reach=reach)
    assert f"{other.host} was refused" in rehearsal.notes
    assert other.connections == 0


def test_there_is_no_way_round_the_proxy(seat):
    with site({}) as server:
        seen = seat.look(f"ls /proc/1/fd; echo > /dev/tcp/127.0.0.1/{server.port}", **reaching(seat, server))
    assert seen.startswith("0\n1\n2\nbash: connect: Connection refused")
    assert server.connections == 0


def test_a_networked_command_neither_sees_nor_fills_the_kept_home(seat):
    seat.look("touch ~/offline")
    with site({}) as server:
        assert seat.look("ls -A ~; touch ~/online", **reaching(seat, server)) == ""
    assert seat.look("ls -A ~") == "offline\n"


def test_a_stopped_networked_command_is_uncertain(seat):
    stop = threading.Event()
    with site({}) as server, pytest.raises(Uncertain):
        seat.rehearse("echo up; sleep 300", cancelled=stop, progress=lambda text: stop.set(), **reaching(seat, server))


def test_git_fetch_works(seat, tmp_path):
    seat.commit("touch a")
    origin = tmp_path / "origin"
    seat.directly(f"git clone -q . {origin}; cd {origin}; git commit -q --allow-empty -m new; git update-server-info")
    files = (path for path in (origin / ".git").rglob("*") if path.is_file())
    routes = {f"/{path.relative_to(origin / '.git')}": Reply(path.read_bytes()) for path in files}
    routes["/info/refs?service=git-upload-pack"] = routes["/info/refs"]
    with site(routes) as server:
        seat.run(f"git fetch {server.url} main:fetched", **reaching(seat, server))
    assert seat.directly("git log -1 --format=%s fetched") == "new\n"


def test_pip_install_works(seat, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", seat.workspace / ".venv"], check=True)
    wheel = tmp_path / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "print('installed')")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    page = Reply(f'<a href="/{wheel.name}">tiny</a>'.encode(), headers={"Content-Type": "text/html"})
    with site({"/tiny/": page, f"/{wheel.name}": Reply(wheel.read_bytes())}) as server:
        seat.run(f".venv/bin/python -m pip install --index-url {server.url} tiny", **reaching(seat, server))
    assert seat.directly(".venv/bin/python -m tiny") == "installed\n"


def test_npm_install_works(seat, tmp_path):
    (seat.workspace / "package.json").write_text("{}")
    manifest = json.dumps({"name": "tiny", "version": "1.0.0"})
    seat.directly(f"cd {tmp_path}; mkdir package; echo '{manifest}' > package/package.json; tar czf tiny.tgz package")
    with site({"/tiny.tgz": Reply((tmp_path / "tiny.tgz").read_bytes())}) as server:
        install = f"npm install --no-audit --registry {server.url} {server.url}/tiny.tgz"
        seat.run(install, **reaching(seat, server))
    assert (seat.workspace / "node_modules/tiny/package.json").exists()
