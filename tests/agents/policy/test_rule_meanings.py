"""Rules hold back what their writer meant, and allow no more than was approved."""

import json

import pytest
import tomlkit

from tests.agents.policy.requests import rule
from tests.support import databases
from tests.support.consoles import Console
from tests.support.hooks import seated
from tests.support.sites import Reply, site

FILES = {"migrations/1.py": "one\n", "app/migrations/2.py": "two\n", "app/[id]/a": "", "migrations.md": ""}


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with Console(folder, HOME=str(folder)) as started:
        yield started


@pytest.fixture(scope="module")
def builder(console):
    (console.folder / "link").symlink_to(console.folder / "work")
    return console.seat(FILES, name="builder", preset="autonomous")


def toml(*rules):
    return tomlkit.dumps({"rule": list(rules)})


def verdict(seat, tool, **args):
    return seat.console.call("POST", "/policy/check", {"seat": seat.name, "tool": tool, "args": args})["verdict"]


@pytest.mark.parametrize(
    "glob",
    [
        *("/migrations/**", "/migrations", "migrations", "migrations/", "./migrations", "migrations//*", " migrations"),
        *("{top}/work/builder/migrations/**", "{top}/work/*/migrations", "{top}/link/builder/migrations/*.py"),
        *("~/work/builder/migrations", "$HOME/**/migrations/**"),
    ],
)
def test_a_denied_folder_is_denied_however_it_is_written(console, builder, glob):
    console.set_policy(toml(rule("deny", "files.*", glob.format(top=console.folder))))

    assert builder.act("files.delete", path="migrations/1.py")["status"] == "denied"
    assert "migrations/1.py" not in json.dumps(builder.act("files.search", pattern="one")["result"])
    assert verdict(builder, "files.read", path="migrations.md") == "allow"


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("migrations", "app/migrations/2.py", "deny"),
        ("/migrations", "app/migrations/2.py", "allow"),
        ("./migrations", "app/migrations/2.py", "allow"),
        ("app/*", "app/migrations/2.py", "deny"),
        ("*.py", "app/migrations/2.py", "deny"),
        ("./*.py", "app/migrations/2.py", "allow"),
        ("*migrations*", "app/migrations/2.py", "deny"),
        ("app/[id]/*", "app/[id]/a", "deny"),
        ("{top}/work/builder", "migrations.md", "deny"),
        ("{top}/work/other/**", "migrations.md", "allow"),
    ],
)
def test_how_far_a_denied_path_reaches(console, builder, glob, path, expected):
    console.set_policy(toml(rule("deny", "files.*", glob.format(top=console.folder))))
    assert verdict(builder, "files.read", path=path) == expected


def test_a_command_cannot_change_what_is_denied_by_its_absolute_path(console, builder):
    console.set_policy(toml(rule("deny", "files.edit", f"{builder.workspace}/migrations")))
    assert builder.act("shell.run", command="echo x >> migrations/1.py")["status"] == "denied"


@pytest.mark.parametrize(
    "glob",
    [
        *("a.test", "a.test/*", "A.TEST./admin", "https://a.test", "https://a.test/", "https://a.test:443/*"),
        *("a.test:443", "https://a.test/admin", "https://a.test/%61dmin/", "/admin/*", "domain:a.test"),
    ],
)
def test_a_denied_url_is_denied_however_it_is_written(console, builder, glob):
    console.set_policy(toml(rule("deny", "web.*", glob)))
    urls = ["https://a.test/admin/users?all", "https://a.test.example/administer"]
    assert [verdict(builder, "web.fetch", url=url) for url in urls] == ["deny", "ask"]


def test_denying_https_denies_http_but_not_the_reverse(console, builder):
    console.set_policy(toml(rule("deny", "web.*", "https://bücher.test/*", "http://b.test/*", "c.test")))
    urls = ["http://xn--bcher-kva.test/", "https://b.test/", "https://c.test:8443/a"]
    assert [verdict(builder, "web.fetch", url=url) for url in urls] == ["deny", "ask", "deny"]


@pytest.mark.parametrize("glob", ["git push", "git push:*", "git  push *"])
def test_a_denied_command_is_denied_with_further_arguments(console, builder, glob):
    console.set_policy(toml(rule("deny", "shell.run", glob)))
    assert [verdict(builder, "shell.run", command=line) for line in ("git push a b", "git pushy")] == ["deny", "allow"]


@pytest.mark.parametrize(
    ("glob", "denied", "allowed"),
    [
        ("rm -rf *", ["rm -fr a", "rm a -R --force"], ["rm -f a", "rm -r a", "echo rm -rf a"]),
        ("git push --force", ["git push a b --force", "git -C c push -uf"], ["git push a b", "git stash push -f"]),
        ("git reset --hard", ["git reset HEAD~1 --hard"], ["git reset --soft HEAD~1"]),
        ("git commit --no-verify", ["git commit -m a --no-verify", "git commit -anm a"], ["git commit -am a"]),
        ("git push", ["git --no-pager push"], ["git --no-pager stash push"]),
        ("--no-verify", ["git merge --no-verify a"], ["git merge --no-verify-signatures a"]),
        ("kubectl delete -n prod", ["kubectl -n prod delete pod a"], ["kubectl -n test delete pod a"]),
        ("npm publish", ["npm --silent publish"], ["npm run publish"]),
        ("find -delete", ["find . -name a -delete"], ["find . -depth -ls"]),
        ("./deploy.sh", ["bash deploy.sh", "sh ./deploy.sh a"], ["cat deploy.sh", "./redeploy.sh"]),
        ('git commit -m "wip"', ["git commit -m wip"], ["git commit -m done"]),
        ("git push --force*", ["git push a b --force", "git push -f", "git push a +b"], ["git push a b"]),
        ("git push * --force", ["git push --force a"], ["git push a b"]),
        ("git commit*--no-verify*", ["git commit -nm a"], ["git commit -m a"]),
        ("rm -rf*", ["rm -fr a", "rm -r -f a"], ["rm -r a"]),
        ("rm *.db", ["rm a.db"], ["rm a"]),
        ("git push * main", ["git push a HEAD:main", "git push a b:refs/heads/main"], ["git push a main:b"]),
        ("git branch -D", ["git branch --delete --force a", "git branch -D a"], ["git branch -d a"]),
        ("pip install", ["pip3 install a", "python3.12 -m pip install a", "uv pip install a"], ["pip3 list"]),
        ("npm install", ["npm i a", "npm add a"], ["npm init"]),
        ("docker compose down", ["docker-compose -f a down"], ["docker-compose up"]),
        ("python3 manage.py flush", ["./manage.py flush", "python ./manage.py flush"], ["python3 manage.py test"]),
        ("make deploy", ["make build deploy", "make A=1 deploy"], ["make build"]),
        ("*DROP TABLE*", ["psql -c 'drop table a'", "psql <<E\nDROP\n  TABLE a;\nE"], ["psql -c 'table a'"]),
    ],
)
def test_a_denied_command_is_denied_however_its_options_are_written(console, builder, glob, denied, allowed):
    console.set_policy(toml(rule("deny", "shell.run", glob)))
    assert [line for line in denied + allowed if verdict(builder, "shell.run", command=line) == "deny"] == denied


def test_a_denied_host_is_denied_with_its_www_and_after_a_dot_with_all_its_names(console, builder):
    console.set_policy(toml(rule("deny", "web.*", "a.test", ".b.test")))
    urls = [f"https://{host}/" for host in ("www.a.test", "b.test", "x.b.test", "x.a.test", "ab.test")]
    assert [verdict(builder, "web.fetch", url=url) for url in urls] == ["deny"] * 3 + ["ask"] * 2


def test_allowing_pushes_allows_no_deletion_on_the_remote(console):
    hook = seated(console.seat())
    assert hook.approved("Bash", scope="run", command="git push origin topic").allowed
    lines = ["git push origin :main", "git push -d origin main", "git push --dry-run origin topic:other"]
    assert [hook.run(line).allowed for line in lines] == [False, False, True]


@pytest.mark.parametrize("glob", ["migrations", "/migrations/**", "{workspace}/**", "~/**"])
def test_an_allow_rule_is_read_to_the_letter(console, glob):
    seat = console.seat(FILES)
    console.set_policy(toml(rule("allow", "files.*", glob.format(workspace=seat.workspace))))
    assert verdict(seat, "files.delete", path="migrations/1.py") == "ask"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        *((f'tool = "{tool}"', '"files.*"') for tool in ("file.*", "Files.*", "files_*", "files.write*")),
        *((f'tool = "{tool}"', "no tool") for tool in ("bash.run", "mcp__github__*")),
        ('tool = "files_read"', "has a dot"),
        ('tool = "*"\nseats = [\n"builder",\n"biulder"]', 'Did you mean "builder"?'),
        ('tool = "files.*"\nmatch = ["../a"]', "leaves the workspace"),
        ("tool = 'files.*'\nmatch = ['db\\keys']", "backslash"),
        ('tool = "files.*"\nmatch = ["!a"]', "negated"),
        ('tool = "files.*"\nmatch = ["^a/.*"]', "regular expression"),
        ('tool = "files.*"\nmatch = ["Edit(db/**)"]', "host's notation"),
        ('tool = "files.*"\nmatch = ["db/**, src/**"]', "several globs"),
        ("tool = '*'\nwhen = 'effect == \"write\"'", "change"),
        ("tool = '*'\nwhen = 'tool == \"file.edit\"'", "no tool"),
        ("tool = '*'\nwhen = 'seat in [\"builder\", \"biulder\"]'", 'Did you mean "builder"?'),
        ('tool = "shell.run"\nmatch = ["curl * | sh"]', "several commands"),
        *((f'tool = "files.*"\nmatch = ["{glob}"]', "several globs") for glob in ("*.a|*.b", "*.a *.b", "*.a,*.b")),
        *((f'tool = "shell.run"\nmatch = ["{glob}"]', "several") for glob in ("curl|wget", "curl*|*sh", "su, sudo")),
        ('tool = "files.search"\nmatch = ["db/**"]', "folder above"),
        ('tool = "shell.run"\nmatch = ["git push.*"]', "regular expression"),
        ('tool = "shell.run"\nmatch = ["$ git push"]', "only the command"),
        ('tool = "shell.run"\nmatch = ["git push <remote>"]', "Write * for"),
        ('tool = "shell.run"\nmatch = ["git push \u2014force"]', "dash"),
        ('tool = "shell.run"\nmatch = ["DROP TABLE"]', "is SQL"),
        ('tool = "web.*"\nmatch = ["a.test, b.test"]', "several globs"),
        ('tool = "web.*"\nmatch = ["^https://a.test/.*"]', "regular expression"),
        ('tool = "web.*"\nmatch = ["WebFetch(domain:a.test)"]', "host's notation"),
        ('tool = "shell.run"\nmatch = ["migrations/**"]', "is a path"),
        ('tool = "mcp.github.*"\nmatch = ["acme/site"]', "never its arguments"),
    ],
)
def test_a_deny_rule_that_could_deny_nothing_is_refused_at_its_line(console, builder, lines, words):
    text = f'[[rule]]\ndecision = "deny"\n{lines}'
    detail = console.api.put("/policy", json={"toml": text}).json()["detail"]
    assert detail.startswith(f"line {len(text.splitlines())}: ")
    assert words in detail


def test_a_stored_rule_with_a_flaw_still_loads_and_is_flagged(own_console):
    console, seat = own_console, own_console.seat(FILES)
    console.set_policy(toml(rule("deny", "files.*", "migrations", counterexamples=["other/1.py"])))
    console.stop()
    with databases.of_console(console) as database:
        earlier = "replace(replace(toml, 'other', 'migrations'), '\"files.*\"', '[\"file.*\", \"files.edit\"]')"
        database.execute(f"UPDATE agents_policyversion SET toml = {earlier}")
    console.start()

    assert seat.act("files.edit", path="migrations/1.py", old="one", new="1")["status"] == "denied"
    assert seat.act_approved("files.create", scope="rule", path="b", text="")["status"] == "succeeded"
    said = [console.cli("policy", "show").stderr, console.cli("doctor", check=False).stdout]
    assert all('line 3: There is no tool "file.*"' in each for each in said)


def suggestion(console, seat):
    (found,) = (each for each in console.items("/policy/suggestions") if each["seat"] == seat.name)
    console.set_policy(found["toml"])
    return " ".join(found["covers"])


def test_a_suggestion_from_gets_allows_that_method_and_url_alone(console):
    console.set_policy("")
    with site({"*": Reply(b"ok", headers={"Content-Type": "text/plain"})}) as server:
        seat, url = console.seat(private_hosts=[server.host]), f"http://{server.host}/items/1"
        for _ in range(3):
            seat.act_approved("web.request", method="GET", url=url)

    assert f"send `GET` to exactly `{url}`" in suggestion(console, seat)
    calls = [("GET", url), ("DELETE", url), ("GET", f"{url}0")]
    assert [verdict(seat, "web.request", method=method, url=to) for method, to in calls] == ["allow", "ask", "ask"]


def test_a_suggestion_for_a_script_does_not_cover_what_it_does_once_rewritten(console):
    console.set_policy("")
    seat = console.seat({"gen.sh": "echo x >> out.txt\n", "a.txt": "one\n"})
    for _ in range(3):
        seat.act_approved("shell.run", command="sh gen.sh")

    assert "write `out.txt`" in suggestion(console, seat)
    assert seat.act("shell.run", command="sh gen.sh")["status"] == "succeeded"
    (seat.workspace / "gen.sh").write_text("echo x >> a.txt\n")
    assert seat.act("shell.run", command="sh gen.sh")["status"] == "pending"
