"""What the proxy makes of the requests that a real git sends, without the gate."""

import gzip
import hashlib
import struct
import subprocess
import tempfile
import zlib
from contextlib import ExitStack, contextmanager
from io import BytesIO
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.egress.messages import Body, Request
from agents.confine.egress.urls import parse_url
from agents.confine.push import protocol, quarantine, receiving
from agents.errors import Refused, Uncertain
from agents.policy import judge, rules
from agents.policy.decisions import Preset
from agents.policy.decisions import Request as PolicyRequest
from agents.tools.git import intercept
from agents.tools.git.push import TOOL
from agents.tools.proxied import HANDLERS
from tests.support.contexts import make_context
from tests.support.forges import ENVIRONMENT, forge, sh
from tests.support.sites import Reply
from vault.redactor import Redactor

SECRET = "k7Qw-plum-9Xv2-orbit-Zt41"
URL = "https://forge.test/team/app.git"
ZERO = "0" * 40


@contextmanager
def request_of(body, path="/git-receive-pack", headers=()):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(body)
        yield Request("POST", parse_url(URL + path), tuple(headers), Body(file, len(body)))


class Clone:
    """A clone of the forge's repository, whose pushes are caught and not carried out."""

    def __init__(self, server, folder):
        self.server, self.folder, self.path = server, folder, folder / "clone"
        sh(folder, f"git clone -q --template= {server.url} clone")
        self.origin = SimpleNamespace(workspace=self.path, data_folder=folder, memory={}, connect=lambda: None)
        self.origin.seat = "builder"
        self.origin.redactor, self.origin.read = Redactor({"DEPLOY_KEY": SECRET}), self.read

    def read(self, request, receive):
        seen = SimpleNamespace(method=request.method, headers={}, body=request.body.read(1 << 20))
        receive(self.server.serve(seen, "upload-pack").body)

    def sh(self, line):
        return sh(self.path, line)

    def caught(self, line):
        """The body of the push that the line makes."""
        self.server.on_push = lambda seen, carry_out: Reply(status=403)
        before = len(self.server.pushes)
        printed = sh(self.path, line, check=False)
        self.server.on_push = lambda seen, carry_out: carry_out()
        assert len(self.server.pushes) == before + 1, printed
        return self.server.pushes[-1].body

    def claim(self, body, **choices):
        with request_of(body, **choices) as request:
            return intercept.claim(request, self.origin)

    def resolved(self, body, **choices):
        claim = self.claim(body, **choices)
        return TOOL.resolve(TOOL.parse(claim.args), make_context(self.path, self.folder))

    def refusal(self, body, **choices):
        with pytest.raises(Refused) as caught:
            self.claim(body, **choices)
        return caught.value

    def push(self, line):
        return self.resolved(self.caught(line))

    def pack(self, objects):
        command = ["git", "pack-objects", "-q", "--stdout"]
        return subprocess.check_output(command, input=objects.encode() + b"\n", cwd=self.path, env=ENVIRONMENT)


@pytest.fixture
def clone(request, tmp_path):
    with ExitStack() as stack:
        yield Clone(stack.enter_context(forge(tmp_path, object_format=getattr(request, "param", "sha1"))), tmp_path)


def packets(*lines):
    return b"".join(b"%04x%b" % (len(line) + 4, line.encode()) for line in lines) + b"0000"


def creating(name):
    return packets(f"{ZERO} {name} refs/heads/new\0report-status")


def diffs(resolution):
    return {(file.path, file.kind): file.diff for file in resolution.preview.files}


def passages(resolution):
    return {passage.label: passage.text for passage in resolution.preview.passages}


def targets(resolution):
    return {touch.target.replace(f"{URL} ", ""): touch.scope for touch in resolution.touches}


@pytest.mark.parametrize("clone", ["sha1", "sha256"], indirect=True)
def test_the_card_shows_the_commits_their_diff_and_what_was_added_and_then_removed(clone):
    body = clone.caught(
        """git switch -qc fix; sed -i 's/^500$/five hundred/' numbers.txt; echo aside >>README.md; echo draft >notes.txt
        git add .; git commit -qm 'Spell a number' -m 'With a body.'
        git rm -q notes.txt; echo '# The app' >README.md; git commit -qam Tidy; git tag -am Released v1
        git push origin fix v1"""
    )
    shown = clone.resolved(body)
    assert shown.preview.summary == "push fix, refs/tags/v1 to forge.test/team/app.git"
    assert targets(shown) == {"refs/heads/fix": f"push:{URL} refs/heads/fix", "refs/tags/v1": ""}
    assert [line[13:].partition("  (")[0] for line in passages(shown)["Commits for fix"].split("\n")[:2]] == [
        "Tidy",
        "Spell a number",
    ]
    assert "Released" in passages(shown)["Tags"]
    assert "-500\n+five hundred\n" in diffs(shown)["numbers.txt", "changed"]
    assert diffs(shown)["notes.txt", "created"] == "@@ -0,0 +1,1 @@\n+draft\n"
    assert diffs(shown)["README.md", "created"] == "@@ -0,0 +1,1 @@\n+aside\n"
    assert shown.preview.warnings == (
        "Content that was added and then removed is pushed too, in README.md, notes.txt.",
    )

    # The same push is the same card, also when it is compressed and its repository is nowhere to be found.
    clone.origin.workspace = clone.folder / "elsewhere"
    assert clone.resolved(gzip.compress(body), headers=[("Content-Encoding", "gzip")]) == shown
    assert not list((clone.folder / receiving.FOLDER).iterdir())


def test_a_forced_push_a_deletion_the_default_branch_and_options_are_flagged_and_get_no_grant(clone):
    clone.sh("git switch -qc fix; echo one >a.txt; git add .; git commit -qm One; git push -q origin fix")
    ahead = clone.push("echo two >a.txt; git commit -qam Two; git push --force origin fix")
    assert targets(ahead) == {"refs/heads/fix": f"push:{URL} refs/heads/fix"}
    assert diffs(ahead) == {("a.txt", "changed"): "@@ -1,1 +1,1 @@\n-one\n+two\n"}

    # The pack is empty, since the remote has the commit on another branch.
    default = clone.push("git push origin fix~:main")
    assert targets(default) == {"default refs/heads/main": ""}
    assert "One" in passages(default)["Commits for main"] and "+one" in diffs(default)["a.txt", "created"]

    forced = clone.push("git reset -q --soft main; git commit -qm Squashed; git push -f -o ci.skip origin fix")
    assert targets(forced) == {"force refs/heads/fix": "", "options refs/heads/fix": ""}
    assert "forced push" in forced.preview.warnings[0] and "One" in passages(forced)["Commits that fix loses"]
    assert ("Push option", "ci.skip") in [(fact.label, fact.text) for fact in forced.preview.facts]

    deletion = clone.push("git push origin :fix")
    assert targets(deletion) == {"delete refs/heads/fix": ""}

    def verdicts(decision, match):
        policy = rules.parse(f'[[rule]]\ndecision = "{decision}"\ntool = "git.push"\nmatch = "{match}"')
        asked = (
            PolicyRequest("s", Preset.DRAFT, "git.push", {}, e.touches) for e in (ahead, default, forced, deletion)
        )
        return " ".join(judge.decide(policy, each).verdict for each in asked)

    assert verdicts("allow", "https://forge.test/*") == "allow ask ask ask"
    assert verdicts("allow", f"delete {URL} refs/heads/f*") == "ask ask ask allow"
    assert verdicts("deny", "force *") == "ask ask deny ask"
    assert verdicts("deny", "main") == verdicts("deny", "default *") == "ask deny ask ask"
    assert verdicts("deny", "forge.test/team/app") == "deny deny deny deny"


def test_a_rebased_push_may_leave_out_folders_that_the_remote_has_in_another_commit(clone):
    clone.sh("git switch -qc fix; mkdir docs; echo new >docs/a.txt; git add .; git commit -qm Fix; git push origin fix")
    clone.sh("git switch -q main; echo more >>README.md; git commit -qam More; git push; git rebase main fix")
    # From a shallow clone, git leaves out whatever is in any commit that the remote names.
    clone.sh("git rev-list --max-parents=0 HEAD >.git/shallow")
    shown = diffs(clone.push("git push --force origin fix"))
    assert list(shown) == [("docs/a.txt", "created")] and "+new" in shown["docs/a.txt", "created"]


def test_a_secret_anywhere_in_a_push_denies_it(clone):
    straddling = f"head -c {receiving.BLOCK_BYTES * 2 - 10} /dev/zero | tr '\\0' x; echo {SECRET}"
    for line, place in {
        f"({straddling}) >big; git add .; git commit -qm A; git rm -q big; git commit -qm B": "a version of 'big'",
        f"echo {SECRET} | iconv -t utf-16 >wide; git add .; git commit -qm A": "a version of 'wide'",
        f"git commit -q --allow-empty -m $(echo {SECRET} | base64)": "the commit",
        f"touch {SECRET}; git add .; git commit -qm A": "a file's name",
    }.items():
        denied = clone.push(f"git reset -q --hard origin/main; {line}; git push origin HEAD:refs/heads/new")
        assert f"the secret DEPLOY_KEY, in {place}" in denied.touches[0].never
        assert SECRET not in repr(denied)
    assert "DEPLOY_KEY" in clone.push(f"git push -o {SECRET} origin origin/main:refs/heads/new").touches[0].never


def test_a_forged_object_in_the_agents_repository_hides_nothing(clone):
    body = clone.caught("git switch -qc fix; git rm -q README.md; git commit -qm Innocent; git push origin fix")
    old, new = (
        f".git/objects/{name[:2]}/{name[2:]}" for name in clone.sh("git rev-parse main^{tree} fix^{tree}").split()
    )
    clone.sh(f"mv .git/objects/pack .; git unpack-objects -q <pack/*.pack; test -f {old}; cp -f {new} {old}")
    assert diffs(clone.resolved(body)) == {("README.md", "deleted"): "@@ -1,1 +0,0 @@\n-# App\n"}


def test_a_malformed_or_huge_pack_is_refused(clone, monkeypatch):
    clone.sh("echo new >a.txt; git add .; git commit -qm A")
    head, objects = clone.sh("git rev-parse HEAD"), clone.sh("git rev-parse HEAD HEAD^{tree} HEAD:a.txt")
    whole, stray = clone.pack(objects), clone.sh("echo stray | git hash-object -w --stdin")
    assert clone.claim(creating(head) + whole).tool == "git.push"

    # One object that says that it is a delta with a result of a terabyte.
    delta = b"\x04" + b"\x80" * 5 + b"\x20" + b"\x90\x04"
    base = bytes.fromhex(objects.split()[2])
    bomb = b"PACK" + struct.pack(">II", 2, 1) + bytes([0x70 | len(delta)]) + base + zlib.compress(delta)
    for pack, cause in {
        b"": "it has no pack",
        whole[:-30]: "damaged",
        whole + b"more": "damaged",
        clone.pack(f"{objects}\n{stray}"): "none of its refs leads to",
        b"PACK" + struct.pack(">II", 2, 1 << 31): "objects, which is too much",
        bomb + hashlib.sha1(bomb).digest(): "too large to check",
    }.items():
        assert cause in clone.refusal(creating(head) + pack).message

    # Twelve trees that describe a trillion files.
    nested = clone.sh(
        """name=$(git rev-parse HEAD^{tree}); echo $name $(git rev-parse HEAD:a.txt)
        for level in $(seq 12); do name=$(printf "040000 tree $name\\t%s\\n" $(seq 10) | git mktree); echo $name; done
        git commit-tree -m Bomb $name"""
    ).split()
    monkeypatch.setattr(quarantine, "MAX_MEMORY_BYTES", 64 << 20)
    assert clone.refusal(creating(nested[-1]) + clone.pack("\n".join(nested))).code == "push_too_large"
    monkeypatch.setattr(receiving, "MAX_PACK_BYTES", 1 << 20)
    inflating = gzip.compress(creating(head) + whole + bytes(8 << 20))
    assert clone.refusal(inflating, headers=[("Content-Encoding", "gzip")]).code == "push_too_large"


@pytest.mark.parametrize(
    ("body", "path", "outcome"),
    [
        (b"0000", "/git-receive-pack", "read"),
        (b"0000PACK", "/git-receive-pack", "refused"),
        (b"0000", "/git-receive-pack?x", "refused"),
        (b"0000", "/GIT-receive-pack/", "refused"),
        (packets("push-cert\0report-status"), "/git-receive-pack", "refused"),
        (packets(f"{'1' * 40} {ZERO} refs/heads/a/../main"), "/git-receive-pack", "refused"),
        (
            packets(f"{'1' * 40} {ZERO} refs/heads/a", f"{'1' * 40} {ZERO} refs/heads/main\0x"),
            "/git-receive-pack",
            "refused",
        ),
        (packets(f"want {'1' * 40}") + b"0009done\n", "/git-upload-pack", "read"),
        (b"0014command=ls-refs\n00010000", "/git-upload-pack", "read"),
        (b'{"title": "x"}', "/git-upload-pack", "other"),
        (b'{"ref": {"name": "refs/heads/a"}}', "/info/lfs/locks/verify", "read"),
        (b'{"path": "a.bin"}', "/info/lfs/locks", "other"),
    ],
)
def test_only_a_fetch_or_a_probe_is_a_read(body, path, outcome):
    origin = SimpleNamespace(memory={}, redactor=Redactor())
    kind = "application/vnd.git-lfs+json" if "lfs" in path else f"application/x-{path[1:]}-request"
    with request_of(body, path, [("Content-Type", kind)]) as request:
        try:
            claim = next(filter(None, (handler(request, origin) for handler in HANDLERS)), None)
        except Refused:
            assert outcome == "refused"
        else:
            assert outcome == ("other" if claim is None else claim.tool or "read")


@given(st.binary(max_size=20), st.integers(0, 120), st.booleans())
def test_a_damaged_header_is_read_or_refused_and_a_cut_report_is_unknown(noise, place, has_bands):
    body = packets(f"{ZERO} {'1' * 40} refs/heads/new\0report-status" + " side-band-64k" * has_bands)
    try:
        commands = protocol.read_header(BytesIO(body[:place] + noise + body[place + 1 :])).commands
        assert all(command.ref.startswith("refs/") and " " not in command.ref for command in commands)
    except Refused as problem:
        assert problem.code == "bad_push"

    header = protocol.read_header(BytesIO(body))
    reply = protocol.rejection(header, "No. " * 400)
    whole, cut = intercept.Report(header), intercept.Report(header)
    for report, part in ((whole, reply), (cut, reply[:place])):
        report.head(200, ())
        report.data(part)
    assert "rejected refs/heads/new (No. No." in whole.end(True).error
    with pytest.raises(Uncertain):
        cut.end(False)
