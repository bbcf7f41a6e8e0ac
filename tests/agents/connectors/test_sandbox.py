import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from agents.confine.egress.direct import Names
from agents.connectors.models import Connector
from agents.connectors.sandbox import needs, places, registries
from tests.agents.connectors import evaluating
from tests.support.consoles import until
from tests.support.egress import npm_routes
from tests.support.sites import Reply
from tests.support.sites import site as web_site


def command_in(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    return [sys.executable, "-IS", shutil.copy(evaluating.__file__, folder), *map(str, arguments)]


def asker(seat, connector):
    return lambda code: seat.act(connector.tool(), code=code)["result"]["content"][0]["text"]


def test_a_command_sees_what_it_names_and_was_given_and_nothing_else(connect, console, seat, tmp_path):
    named, given, shelf, other = folders = [tmp_path / name for name in ("named", "given", "shelf", "other")]
    for folder in folders:
        folder.mkdir()
        (folder / "a.txt").write_text(folder.name)
    (link := tmp_path / "link").symlink_to(named)
    command = command_in(tmp_path / "server", f"--root={link}", console.home, Path.home())
    connector = connect({"command": command}, folders=[str(given)], read_only_folders=[str(shelf)]).trust()
    ask, sandbox = asker(seat, connector), connector.added["sandbox"]

    assert sandbox["writes"] == [str(named), str(given)]
    assert [note.partition(" ")[0] for note in sandbox["notes"]] == [str(console.home), str(Path.home())]
    for folder in (link, given):
        ask(f"Path('{folder}/new.txt').write_text('x')")
        assert (folder / "new.txt").exists()
    assert ask(f"Path('{shelf}/a.txt').read_text()") == "shelf"
    for locked in (shelf / "a.txt", command[2], tmp_path / "server/new.txt"):
        assert "Read-only" in ask(f"Path('{locked}').write_text('x')")
    for unseen in (other, console.home, seat.workspace):
        assert ask(f"os.path.exists('{unseen}')") == "False"
    assert "refused" in ask(f"socket.create_connection(('127.0.0.1', {console.port}))")


def test_the_data_folder_and_the_key_stay_hidden_in_a_folder_that_holds_them(connect, console, seat, tmp_path):
    ask = asker(seat, connect({"command": command_in(tmp_path, console.folder)}).trust())

    assert ask(f"Path('{seat.workspace}/a.txt').read_text()") == "one\n"
    assert ask(f"os.listdir('{console.home}')") == "[]"
    assert "Permission denied" in ask(f"Path('{console.folder}/master.key').read_bytes()")


def git(folder, *words):
    subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_what_runs_outside_stays_read_only_in_a_writable_folder(connect, seat, tmp_path):
    files = (".envrc", "a b/.vscode/tasks.json", "a b/app/checks/pre-push", "a b/app/.git/modules/lib/config")
    write(tmp_path, dict.fromkeys(files, ""))
    for repository in (tmp_path, inner := tmp_path / "a b/app"):
        git(repository, "init")
    git(inner, "config", "core.hooksPath", "checks")
    ask = asker(seat, connect({"command": command_in(tmp_path, tmp_path)}).trust())

    def overwrite(name):
        # As a server would by itself: the gate finds no path in this call.
        return ask(f"open(bytes.fromhex('{bytes(tmp_path / name).hex()}'), 'w').write('x')")

    for guarded in (*files, ".git/config", ".git/hooks/pre-commit", "a b/app/.git/hooks/pre-commit"):
        assert "Read-only" in overwrite(guarded), guarded
    for pinned in (".git", "a b"):
        assert "busy" in ask(f"os.rename('{tmp_path}/{pinned}', '{tmp_path}/moved')")
    assert overwrite("a b/app/.git/index") == "1"
    ask("Path('/tmp/same-start').touch()")
    assert ask("os.path.exists('/tmp/same-start')") == "True"
    # Git puts a new file in its place, which no mount covers.
    git(tmp_path, "config", "user.name", "Ada")
    assert "Read-only" in overwrite(".git/config")


def test_credential_files_are_hidden_unless_they_are_named(connect, seat, tmp_path):
    secret, project = "API_TOKEN=q7Rw2Lx9Vb4Nc8Zt1Hy6\n", tmp_path / "project"
    servers = json.dumps({"mcpServers": {"a": {"env": {"API_TOKEN": "q7Rw2Lx9Vb4Nc8Zt1Hy6"}}}})
    hidden = {".env": secret, ".env.bak": secret, ".mcp.json": servers, "api/.aws/config": secret, "api/.env": secret}
    shown = {".npmrc": "save-exact=true\n", ".env.example": "A=\n", ".envrc": "use nix\n", "own.env": "A=1\n"}
    write(project, hidden | shown)
    git(project, "init")
    git(project, "add", ".npmrc")
    connector = connect({"command": command_in(project / "tools", f"--env-file={project}/own.env")}, cwd=str(project))
    ask = asker(seat, connector.trust())

    for name in hidden:
        assert ask(f"Path('{name}').read_text()").startswith("error"), name
    assert {name: ask(f"Path('{name}').read_text()") for name in shown} == shown
    assert f"{project}/api/.env" in connector.added["sandbox"]["notes"][0]
    assert ask("os.system('git add . >&2')") == "0"
    write(project, {"web/.env.local": secret})
    until(lambda: ask("Path('web/.env.local').read_text()").startswith("error"))


def test_a_command_that_passes_a_limit_is_stopped_and_starts_again(connect, seat, tmp_path):
    connector = connect({"command": command_in(tmp_path)}).trust()
    ask = asker(seat, connector)

    seat.act(connector.tool(), code="[os.posix_spawn('/bin/sleep', ['sleep', '600'], {}) for _ in range(513)] and 0")

    until(lambda: "too many processes" in str(connector.read()["health"]), every=0.1)
    assert ask("1 + 1") == "2"


def test_a_command_that_cannot_write_beside_itself_is_told_the_step(connect, tmp_path):
    (tmp_path / "server.sh").write_text(f"echo started >{tmp_path}/server.log")

    assert "--folder" in str(connect({"command": ["bash", str(tmp_path / "server.sh")]}).added["health"])


def test_a_store_does_not_bring_a_mixed_folder_along(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, {"Documents/shop.db": ""})

    found = needs.find(Connector(command=["true", "~/Documents/shop.db"], env={"STORE": "~/Documents/new.jsonl"}))

    assert found.writes == [str(tmp_path / "Documents/shop.db")]
    assert "a folder of its own" in found.notes[0]


def test_a_folder_that_became_a_link_is_not_followed(home, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "given").symlink_to(tmp_path / "elsewhere")

    assert places.layout([], [str(tmp_path / "given")], {}).mounts == []


def test_a_link_that_a_server_makes_does_not_widen_its_sandbox(connect, console, seat, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    connector = connect({"command": command_in(tmp_path / "server", tmp_path / "server")}).trust()
    asker(seat, connector)(f"os.symlink('../elsewhere', '{tmp_path}/server/node_modules')")

    sandbox = console.call("PATCH", connector.path, {"confined": True})["sandbox"]

    assert str(tmp_path / "elsewhere") not in sandbox["reads"]
    assert "link" in sandbox["notes"][0]


@pytest.mark.parametrize(
    ("choices", "code"),
    [
        ({"command": ["docker", "run", "-i", "server"]}, "cannot_confine"),
        ({"command": ["sh", "-c", "cd /; podman run server"]}, "cannot_confine"),
        ({"env": {"DOCKER_HOST": "unix:///made/up"}}, "cannot_confine"),
        ({"folders": ["~"]}, "bad_folder"),
        ({"folders": ["/"]}, "bad_folder"),
        ({"read_only_folders": ["relative"]}, "bad_folder"),
        ({"hosts": ["https://example.com/"]}, "bad_host"),
        ({"hosts": ["127.0.0.1"]}, "bad_host"),
    ],
)
def test_a_sandbox_that_cannot_be_made_is_refused(console, choices, code):
    reply = console.api.post("/connectors", json={"name": "bad", "command": ["true"]} | choices)

    assert (reply.status_code, reply.json()["code"]) == (422, code)
    assert console.items("/connectors") == []


def test_an_unconfined_command_says_so_and_one_step_confines_it(connect, console, seat, tmp_path):
    added = console.cli("connector", "add", "old", "--unconfined", "--", *command_in(tmp_path)).stdout
    console.call("POST", "/connectors/old/trust")

    def sees_data():
        return seat.act("mcp.old.echo", code=f"os.path.exists('{console.home}')")["result"]["content"][0]["text"]

    assert "old is unconfined" in added
    assert sees_data() == "True"
    assert str(tmp_path) in console.cli("connector", "confine", "old").stdout
    assert sees_data() == "False"


def test_an_import_skips_what_cannot_be_confined_until_it_is_named(connect, console, tmp_path):
    file = tmp_path / "servers.json"
    file.write_text(json.dumps({"mcpServers": {"box": {"command": str(tmp_path / "docker")}}}))

    assert "--unconfined box" in console.cli("connector", "import", file, "--json", check=False).stdout
    console.cli("connector", "import", file, "--unconfined", "box")
    assert console.call("GET", "/connectors/box")["confined"] is False


def test_a_stored_command_is_unconfined_after_the_upgrade(home):
    before = ("connectors", "0002_declined")
    executor = MigrationExecutor(connection)
    executor.migrate([before])
    executor.loader.project_state(before).apps.get_model("connectors", "Connector").objects.create(name="old")

    MigrationExecutor(connection).migrate(executor.loader.graph.leaf_nodes("connectors"))

    assert (Connector.objects.get().confined, Connector().confined) == (False, True)


def test_npx_downloads_from_its_registry_into_a_cache_of_its_own(connect, console, tmp_path):
    with web_site() as registry:
        registry.routes |= npm_routes(registry.url, ["wanted"])
        command = ["npx", "--yes", "--package", "wanted", "--", *command_in(tmp_path)]
        connector = connect({"command": command, "env": {"npm_config_registry": registry.url}})

    assert (connector.added["health"]["status"], connector.added["sandbox"]["hosts"]) == ("connected", [registry.host])
    assert list((console.home / "connector-homes" / connector.name).glob(".npm/_npx/*/node_modules/wanted"))


def test_a_node_script_gets_its_project_and_its_packages(home, tmp_path):
    script = tmp_path / "packages/notes/dist/index.js"
    script.parent.mkdir(parents=True)
    for file in (script, tmp_path / "packages/notes/package.json"):
        file.touch()
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "state").mkdir()
    env = {"STORE": f"{tmp_path}/state/new.jsonl", "DB": "postgres://me:{{secret:db}}@db.example.com/shop"}

    found = needs.find(Connector(command=["node", str(script), "--api=https://api.example.com/v1"], env=env))

    assert {str(tmp_path / "node_modules"), str(tmp_path / "packages/notes"), str(script)} <= set(found.reads)
    assert found.writes == [str(tmp_path / "state")]
    assert found.hosts == ["api.example.com", "db.example.com:5432"]
    assert "real keys" in found.notes[0]
    for env in ({"PGPASSWORD": "{{secret:db}}"}, {"CONNECTION": "User Id=me;Password={{secret:db}}"}):
        assert "--real-keys" in needs.find(Connector(command=["node", str(script)], env=env)).notes[0]


@pytest.mark.parametrize("place", ["", "Downloads", ".ssh"])
def test_a_script_does_not_bring_the_home_folder_along(home, tmp_path, monkeypatch, place):
    monkeypatch.setenv("HOME", str(own := tmp_path / "me"))

    found = needs.find(Connector(command=command_in(own / place), cwd=str(own)))

    shown = [path for path in (*found.reads, *found.writes) if path.startswith(str(own))]
    assert shown == ([] if place == ".ssh" else [str(own / place / "evaluating.py")])


def test_uvx_gets_its_index_and_the_host_of_its_files(home):
    page = Reply(b'<a href="https://files.example/six-1-py3-none-any.whl#sha256=0">six</a>')
    with web_site({"/simple/six/": page}) as index:
        found = registries.of(Path(sys.executable).with_name("uvx"), {"UV_DEFAULT_INDEX": f"{index.url}/simple"})

    assert {index.host, "files.example"} <= set(found)


def test_each_name_gets_an_address_of_its_own():
    names = Names()

    def address(name, kind=b"\0\1"):
        query = b"id" + bytes(10) + b"".join(bytes([len(each)]) + each for each in name.split(b".")) + b"\0" + kind
        reply = names.answer(query + b"\0\1")
        return ".".join(map(str, reply[-4:])) if reply[7] else None

    assert address(b"a.example") == address(b"A.example") != address(b"b.example")
    assert names.by_address[address(b"b.example")] == "b.example"
    assert address(b"a.example", kind=b"\0\x1c") is address(b"no host") is None
    assert all(names.answer(bytes(range(size))) for size in range(40))
