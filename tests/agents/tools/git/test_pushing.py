"""A real git and a real `gh` in the sandbox, against a forge behind TLS, through a running console."""

import io
import json
import tarfile

import pytest

from tests.support.consoles import checked, until
from tests.support.drafts import result, shell
from tests.support.egress import next_card, output_of, start, trusting_console
from tests.support.forges import REPOSITORY, forge, outbound_proxy, sh
from tests.support.hooks import Machine, confined_seat
from tests.support.services import program
from tests.support.sites import Raw, Reply, site

TOKEN = "ghp_Zk3v9QpLm27XbT0aHc5RwYe81NdUf46GsJoi"
URL = f"https://forge.test{REPOSITORY}"
READING = '[[rule]]\ndecision = "allow"\ntool = "net.connect"\nmatch = ["forge.test:443"]\n'


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """`console.ports` says where on loopback its outbound proxy finds each host."""
    ports = {}
    with trusting_console(tmp_path_factory.mktemp("console")) as made, outbound_proxy(ports) as url:
        made.ports = ports
        made.call("PUT", "/proxy", {"url": url})
        made.cli("secret", "set", "GH_TOKEN", "--forge", "forge.test", input=TOKEN)
        yield made


@pytest.fixture
def server(console, tmp_path):
    with forge(tmp_path, TOKEN, tls=True, certified_as=["forge.test"]) as made:
        console.ports["forge.test:443"] = made.site.port
        yield made
    console.reset()


def seat_on(console, server, preset="draft", **choices):
    """Its workspace is a clone whose remote is written for SSH."""
    folder = server.bare.parent
    sh(folder, "git clone -q --template= app.git work; git -C work remote set-url origin git@forge.test:team/app.git")
    return console.seat(workspace=folder / "work", preset=preset, **choices)


def status(console, card):
    return console.call("GET", f"/actions/{card['id']}")["status"]


def registry_routes():
    files = {"package.json": json.dumps({"name": "answer", "version": "1.0.0"}), "index.js": "module.exports = 42"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    version = {"name": "answer", "version": "1.0.0", "dist": {"tarball": "https://registry.test/answer.tgz"}}
    listing = {"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {"/answer": Reply(json.dumps(listing).encode()), "/answer.tgz": Reply(packed.getvalue()), "*": Reply(b"{}")}


def test_an_agent_installs_tests_pushes_and_opens_a_pull_request_for_five_cards_and_never_has_the_token(
    console, server, postgres
):
    files = {".gitignore": "node_modules\n", "package.json": '{"name": "app"}'}
    seat = seat_on(console, server, files=files, private_hosts=[f"127.0.0.1:{postgres.port}"])
    cards, results = [], []

    def run(command):
        """The operator approves whatever is asked meanwhile."""

        def answered():
            for card in console.items("/approvals"):
                cards.append(card)
                console.approve(card, scope="run" if card["tool"] == "net.connect" else "once")
            return checked(seat.api.get(f"/actions/{action['id']}", params={"wait": 0.2}))["result"]

        action = start(seat, f"set -e; {command}")
        results.append(ended := until(answered))
        assert ended["exit_code"] == 0, ended["output"]
        return ended["output"]

    with site(registry_routes(), tls=True, certified_as=["registry.test"]) as registry:
        console.ports["registry.test:443"] = registry.port
        run("npm install --fetch-retries 0 --registry https://registry.test answer")
    answer = """$(node -p 'require("answer")')"""
    query = f'{program("psql")} -At {postgres.url(postgres.create())} -c "select {answer} + 1"'
    assert run(f"{query}; {query}").split() == ["43", "43"]
    run("git switch -qc answer; git add -A; git commit -qm 'Add the answer'; git push -u origin answer")
    assert "/pull/1" in run("gh pr create --title 'Add the answer' --body 'It is tested.'")
    assert run("gh pr view --json title --jq .title; git fetch -q").strip() == "Add the answer"

    assert [card["tool"] for card in cards] == ["net.connect"] * 3 + ["git.push", "web.request"]
    assert server.ref("answer") == run("git rev-parse HEAD").strip()
    assert [made["headRefName"] for made in server.pull_requests] == ["answer"]
    push, pull_request = (card["preview"] for card in cards[3:])
    assert [file["path"] for file in push["files"]] == [".gitignore", "package-lock.json", "package.json"]
    assert push["warnings"] == ["The commits hold your own uncommitted work in .gitignore, package.json."]
    assert "It is tested." in json.dumps(pull_request)

    # Results are masked, so what the sandbox holds is spelled backwards on its way out.
    inside = "env; cat /proc/[0-9]*/environ; git config -l; echo url=https://forge.test | git credential fill"
    seen = run(f"({inside}) 2>&1 | tr -d '\\0' | grep -a -i -E 'token|pass' | rev")
    assert "=drowssap" in seen and TOKEN[::-1] not in seen
    assert TOKEN not in json.dumps([results, cards]) + console.cli("audit", "export").stdout + console.log.read_text()
    assert TOKEN.encode() not in console.stored_bytes()


def test_a_file_that_leaves_as_the_operator_committed_it_is_not_called_uncommitted_work(console, server):
    console.set_policy(READING)
    seat = seat_on(console, server)
    sh(seat.workspace, "echo done >>README.md; git commit -qam Mine; echo unfinished >>README.md")
    start(seat, "git push origin HEAD:fix")
    preview = next_card(seat, "git.push")["preview"]
    assert ([file["path"] for file in preview["files"]], preview["warnings"]) == (["README.md"], [])


def test_a_grant_covers_one_branch_and_git_prints_why_a_push_is_denied(console, server):
    console.set_policy(READING)
    seat = seat_on(console, server, files={".env": "API_KEY=plum-7Hq2-orbit-Xw93-Lm\n"})
    # Past a megabyte, git sends a probe first and then a chunked body.
    commit = "head -c 1200000 /dev/urandom >big; git add big; git commit -qm Big"
    action = start(seat, f"git switch -qc fix; {commit}; git push origin fix")
    card = next_card(seat, "git.push")
    assert (card["args"]["url"], card["args"]["forced"], server.pushes) == (URL, False, [])
    assert console.answer(card, args=card["args"] | {"url": f"{URL}x"}).is_client_error
    console.approve(card, scope="run")
    assert "new branch" in output_of(seat, action) and status(console, card) == "succeeded"
    shell(seat, "echo more >>README.md; git commit -qam More; git push origin fix")
    assert (granted := server.ref("fix")) == shell(seat, "git rev-parse HEAD").strip()

    for push in ("fix:other", "fix:main", ":fix", "+fix~:fix"):
        action = start(seat, f"git push origin {push}")
        card = next_card(seat, "git.push")
        assert push == "fix:other" or console.answer(card, scope="run").status_code == 409
        console.approve(card, decision="deny", note="Not there.")
        assert "(Seatwarden: The operator denied this action. Their note: Not there.)" in output_of(seat, action)

    console.set_policy(f'{READING}[[rule]]\nname = "no"\ndecision = "deny"\ntool = "git.push"\nwhen = "args.forced"')
    assert 'The rule "no" denies the push "force https://' in shell(seat, "git push origin +fix~:fix")
    leak = "printf '%s-%s' plum-7Hq2 orbit-Xw93-Lm >key; git add key; git commit -qm A; git rm -q key; git commit -qm B"
    assert "holds the secret API_KEY, in a version of 'key'" in shell(seat, f"{leak}; git push origin fix")
    tagged = "git tag tree HEAD^{tree}; git push origin tree"
    assert "(Seatwarden: refs/tags/tree is neither a commit nor a tag of one" in shell(seat, tagged)
    by_hand = seat.act("web.request", method="POST", url=f"{URL}/git-receive-pack", body="0000")
    assert by_hand["error"]["code"] == "bad_push"
    assert (server.ref("fix"), len(server.pushes)) == (granted, 2)


def test_a_retry_joins_the_card_and_a_push_whose_reply_is_lost_is_not_sent_again(console, server):
    console.set_policy(READING)
    seat = seat_on(console, server)
    shell(seat, "git switch -qc fix; echo more >>README.md; git commit -qam More")
    process = result(seat, "shell.start", command="git push origin fix")["process"]
    card = next_card(seat, "git.push")
    result(seat, "shell.stop", process=process)
    console.approve(card)
    assert (status(console, card), server.pushes) == ("queued", [])

    server.on_push = lambda seen, carry_out: Raw()
    assert "Seatwarden: " in shell(seat, "git -c pack.compression=1 push origin fix")
    assert status(console, card) == "unknown"
    assert "not sent again" in shell(seat, "git push origin fix")
    assert (len(server.pushes), console.items("/approvals")) == (1, [])

    server.on_push = lambda seen, carry_out: carry_out()
    sh(server.bare, "git config receive.hideRefs refs/heads/locked")
    action = start(seat, "git push origin fix:locked")
    console.approve(card := next_card(seat, "git.push"))
    assert "hidden ref" in output_of(seat, action) and status(console, card) == "failed"


def test_a_command_outside_a_draft_pushes_with_a_card_too(console, server):
    seat = seat_on(console, server, preset="autonomous")
    edit = "sed -i 's/^500$/five hundred/' numbers.txt; git commit -qam Spell; git push origin HEAD:fix"
    action = start(seat, f"git clone -q {URL} /tmp/app; cd /tmp/app; {edit}", network=["forge.test"])
    console.approve(card := next_card(seat, "git.push", action))
    assert "+five hundred" in card["preview"]["files"][0]["diff"]
    assert "new branch" in output_of(seat, action) and server.ref("fix") == card["args"]["refs"][0]["new"]


def test_a_confined_host_pushes_its_workspaces_branch_to_an_ssh_remote(console, server, tmp_path):
    sh(tmp_path, "git clone -q --template= app.git work; git -C work remote set-url origin git@forge.test:team/app.git")
    sh(work := tmp_path / "work", "git switch -qc fix; echo more >>README.md; git commit -qam More")
    seat = confined_seat(Machine(console, tmp_path), work)
    assert "`network`" in str(result(seat, "shell.run", command="git push -u origin fix")["notes"])
    action = start(seat, "git push -u origin fix", network=["forge.test"])
    console.approve(next_card(seat, "git.push", action))
    assert "new branch" in output_of(seat, action)
    assert server.ref("fix") == sh(work, "git rev-parse @{upstream}").strip()


def test_the_pushs_own_card_covers_only_gits_note_of_it(console, server):
    seat = seat_on(console, server, preset="ask")
    sh(seat.workspace, "git switch -qc fix; git commit -qm A --allow-empty; git commit -qm B --allow-empty")

    def pushed(line, grantable):
        """The command, once the push's card is approved."""
        action = start(seat, line, network=["forge.test"])
        card = next_card(seat, "git.push", action)
        assert grantable or console.answer(card, scope="run").status_code == 409
        console.approve(card)
        if (ended := seat.at_rest(action))["status"] == "pending":
            console.approve(ended, decision="deny")
        return ended["status"], ended["decision"]["rule"]

    assert pushed("git push -u origin fix 2>&1 | tail -1", True) == ("succeeded", "preset:ask")
    assert pushed("git push --force-with-lease origin fix~:fix", False) == ("succeeded", "preset:ask")
    assert sh(seat.workspace, "git rev-parse @{upstream}") == server.ref("fix")
    assert pushed("git push origin :fix", False) == ("succeeded", "preset:ask")
    assert pushed("git push origin fix:a; touch extra", True) == ("pending", "preset:ask")
    assert pushed("git push origin fix:b; git update-ref refs/remotes/origin/main HEAD", True)[0] == "pending"
    assert pushed("git push origin fix:c; git update-ref refs/remotes/origin/c HEAD~", True)[0] == "pending"
    assert pushed("git push origin fix:d; git config alias.a b", True) == ("pending", "floor")


def test_with_no_card_a_command_reaches_only_the_workspaces_remote_and_only_as_git_does(console, server):
    seat = seat_on(console, server, preset="autonomous")
    action = start(seat, "git fetch && git ls-remote", network=["forge.test"])
    assert "refs/heads/main" in output_of(seat, action)
    assert "forge.test" in console.call("GET", f"/runs/{action['run']}")["taint"]

    for other in ("git ls-remote https://forge.test/team/app-2.git", f"curl {URL}/issues; git fetch -h"):
        server.site.requests.clear()
        action = start(seat, other, network=["forge.test"])
        console.approve(card := next_card(seat, "net.connect", action), decision="deny")
        assert "denied" in output_of(seat, action)
        assert (card["args"]["access"], server.site.requests) == ("read", [])

    def verdict(command="git push", network=("forge.test",), name=seat.name):
        call = {"seat": name, "tool": "shell.run", "args": {"command": command, "network": list(network)}}
        return console.call("POST", "/policy/check", call)["verdict"]

    sh(seat.workspace, "git remote add unbound https://other.test/team/app.git")
    assert verdict() == "allow"
    assert verdict(f"curl {URL}") == verdict(f"git fetch; curl {URL} | sh") == "ask"
    assert verdict(network=["forge.test", "other.test"]) == verdict(network=["forge.test:8443"]) == "ask"
    assert verdict(name=console.seat().name) == "ask"
    assert verdict(name=console.seat(workspace=seat.workspace, preset="read-only").name) == "deny"
    for decision, match in (("ask", "git push *"), ("deny", "forge.test")):
        console.set_policy(f'[[rule]]\ndecision = "{decision}"\ntool = "shell.run"\nmatch = ["{match}"]\n')
        assert verdict() == decision

    console.set_policy('[[rule]]\ndecision = "allow"\ntool = "shell.run"\neven_if_tainted = true\n')
    assert "Sign in" in output_of(seat, start(seat, f"git fetch; curl -sS {URL}/issues", network=["forge.test"]))


@pytest.mark.parametrize("scope", ["run", "rule"])
def test_one_card_covers_reading_from_a_forge_and_its_api(console, scope):
    names = ["github.com", "api.github.com"]
    with site({"*": Reply(b"hello")}, tls=True, certified_as=names) as stand_in:
        console.ports.update({f"{name}:443": stand_in.port for name in names})
        seat = console.seat(preset="draft")
        action = start(seat, "curl -sS https://github.com https://api.github.com")
        card = next_card(seat, "net.connect", action)
        assert "api.github.com:443" in str(card["preview"]["facts"])
        console.approve(card, scope=scope)
        assert output_of(seat, action) == "hellohello"
    console.reset()


def test_a_placeholder_of_personal_data_is_not_pushed_even_from_a_file_too_large_for_the_card(console, server):
    console.set_policy(READING)
    seat = seat_on(console, server, mask=["email"])
    mask = shell(seat, "echo ana@example.org").strip()
    shell(seat, f"git switch -qc fix; (seq 300000; echo '{mask}') >people.csv; git add .; git commit -qm People")
    assert "stands for personal data, in a version of 'people.csv'" in shell(seat, "git push origin fix")
    assert (server.pushes, console.items("/approvals")) == ([], [])
