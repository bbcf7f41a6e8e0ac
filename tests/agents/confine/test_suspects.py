"""Where content and git, not the name, decide what the floor does: for file tools and for commands."""

import base64

import pytest

from agents.confine import floor
from agents.confine.credentials import history
from agents.confine.credentials.values import credential_values
from agents.errors import Refused
from agents.policy import rules
from tests.agents.tools.files.conftest import Files
from tests.support.shells import Seat
from vault.secretfiles import holds_no_secret

TOKEN = "a1Zq8vT2mXw9Lk4RbN7cYd"
BODY = base64.b64encode(bytes(range(48))).decode()
CERTIFICATE = f"-----BEGIN CERTIFICATE-----\n{BODY}\n-----END CERTIFICATE-----\n"
KEY = CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY")


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path.resolve())


@pytest.fixture
def seat(files):
    return Seat(files.root, files.data_folder)


def refusals(rehearsal):
    return {path for path, touch in rehearsal.touches().items() if touch.never}


def asks(rehearsal):
    return {path for path, touch in rehearsal.touches().items() if touch.always_ask}


@pytest.mark.parametrize(
    ("name", "text", "plain"),
    [
        (".npmrc", "save-exact=true\n@a:registry=https://example.com/\n//example.com/:_authToken=${NPM_TOKEN}\n", True),
        (".env", "# Local\nexport PORT=3000\nAPI_KEY=\nDB=postgres://postgres:postgres@localhost/dev\n", True),
        (".env", "<<<<<<< HEAD\nA=1\n=======\nA=2\n>>>>>>> other\n", True),
        ("auth.json", '{\n  "forgotPassword": "Forgot your password?"\n}\n', True),
        ("cert.pem", f"subject=CN = example\n{CERTIFICATE}", True),
        ("cert.pem", CERTIFICATE + KEY, False),
        (".npmrc", f"//example.com/:_authToken={TOKEN}\n", False),
        (".env", "DB_PASSWORD=abc\n", False),
        (".env", "DB=postgres://shop:hunter2@localhost/dev\n", False),
        (".env", f"A=1\n# {TOKEN}\n", False),
        (".env", f"MAILER={TOKEN}\n", False),
        ("credentials.txt", "hunter2\n", False),
        (".htpasswd", "ann:$apr1$x$y\n", False),
        ("a.p12", "0\0\1", False),
    ],
)
def test_only_what_is_understood_counts_as_holding_no_secret(name, text, plain):
    assert holds_no_secret(name, text.encode()) is plain


def test_what_git_tracks_is_source_whatever_its_folder_is_called(files, seat):
    for path in ("org/vendor/A.java", "lib/build/b.py", "lib/build/out.o", "dist/c.js", "lib/build/dist/d.js"):
        files.put(path, "kept")
    seat.commit("printf '*.o\\ndist\\n' > .gitignore")
    files("create", path="lib/build/new.py", text="kept")
    assert files.paths("search", pattern="kept") == ["lib/build/b.py", "lib/build/new.py", "org/vendor/A.java"]
    files("edit", path="org/vendor/A.java", old="kept", new="changed")
    for path in ("dist/c.js", "lib/build/dist/d.js", ".git/description"):
        with pytest.raises(Refused, match="do not write"):
            files("delete", path=path)


def test_a_dependency_folder_is_searched_and_listed_when_named(files):
    files.put("node_modules/a/dist/index.js", "kept")
    files.put("node_modules/a/.env", "kept")
    assert files.paths("search", pattern="kept") == []
    assert files.paths("search", pattern="kept", path="node_modules/a") == ["node_modules/a/dist/index.js"]
    assert files.paths("list", glob="node_modules/**/*.js") == ["node_modules/a/dist/index.js"]


def test_a_tracked_suspect_file_is_ordinary_until_it_holds_a_secret(files, seat):
    seat.commit("mkdir .aws; echo save-exact=true | tee .npmrc .aws/config")
    files.put(".aws/credentials", "save-exact=true\n")
    files("edit", path=".npmrc", old="true", new="false")
    assert files.paths("search", pattern="save") == [".npmrc", ".aws/config"]
    assert seat.look("cat .npmrc; ls .aws") == "save-exact=false\nconfig\n"
    with pytest.raises(Refused, match="plain settings"):
        files("edit", path=".npmrc", old="false", new=f"false\n_authToken={TOKEN}")

    seat.directly(f"echo _authToken={TOKEN} >> .npmrc")
    with pytest.raises(Refused, match="credentials"):
        files("read", path=".npmrc")
    assert seat.look("cat .npmrc") == "save-exact=true\n"
    assert refusals(seat.rehearse("git rm -q .npmrc")) == {".npmrc"}


def test_a_new_env_file_is_ordinary_until_the_operator_changes_it(files, seat):
    files("create", path=".env.development", text="PORT=3000\nAPI_KEY=\n")
    files("edit", path=".env.development", old="3000", new="4000")
    seat.run("echo DEBUG=true >> .env.development; cp .env.development .env.test")
    assert files("read", path=".env.test")["text"] == "PORT=4000\nAPI_KEY=\nDEBUG=true\n"
    with pytest.raises(Refused, match="plain settings"):
        files("create", path=".env", text=f"API_KEY={TOKEN}\n")
    assert refusals(seat.rehearse(f"echo API_KEY={TOKEN} > .env")) == {".env"}

    seat.directly("echo WIFI=horse | tee -a .env.development .env")
    assert files.paths("list") == [".env.test"]
    assert seat.look("ls -A") == ".env.test\n"
    assert refusals(seat.rehearse("echo WIFI=horse > .env")) == {".env"}


def test_moving_between_committed_versions_is_never_denied(files, seat):
    files.put("t/cert.pem", CERTIFICATE)
    files.put("t/key.pem", KEY)
    seat.commit("echo fund=false > .npmrc; git config user.name A; git config user.email a@example.com")
    seat.directly(
        "git switch -qc other; echo audit=false >> .npmrc; echo | tee -a t/*.pem; printf '\\0' > t/a.p12;"
        "mkdir .ssh; cp t/key.pem .ssh/id_rsa; git add -A; git commit -qm second; git switch -q main"
    )
    switched = seat.rehearse("git switch other")
    shown = {file.path: file.note for file in switched.resolve().preview.files}
    assert shown["t/key.pem"] == "contents not shown"
    switched.apply()
    for command in ("git switch main", "git merge other", "git worktree add inner other"):
        seat.run(command)
    assert seat.directly("git status --short; git -C inner status --short") == "?? inner/\n"
    seat.run("git restore --source=HEAD~ t/key.pem")
    seat.directly("git restore t/key.pem")

    with pytest.raises(Refused, match="credentials"):
        files("read", path="t/key.pem")
    for command in ("rm t/key.pem", "echo A=1 > t/key.pem", "echo x >> t/key.pem; git add t"):
        assert refusals(seat.rehearse(command)) == {"t/key.pem"}


def test_a_conflicting_rebase_asks_only_for_an_exec_step(seat):
    seat.commit("echo 1 > a; git config user.name A; git config user.email a@example.com")
    seat.directly("git branch other; echo 2 > a; git commit -qam two; git switch -q other; echo 3 > a")
    seat.directly("git commit -qam three; touch b; git add b; git commit -qm four")
    steps = ".git/rebase-merge/git-rebase-todo"
    assert asks(seat.rehearse("git rebase --exec true main")) == {steps}
    stopped = seat.rehearse("git rebase main")
    assert (stopped["exit_code"], asks(stopped)) == (1, set())
    stopped.apply()
    assert asks(seat.rehearse(f"printf ' x\\ttrue\\n' >> {steps}")) == {steps}
    assert asks(seat.rehearse("echo 4 > a; git add a; GIT_EDITOR=true git rebase --continue")) == set()


def test_a_worktree_beside_an_agents_settings_is_no_setting(files, seat):
    seat.commit("mkdir -p .claude; touch a; git config core.hooksPath scripts")
    seat.directly("git worktree add -q .claude/worktrees/one")

    def asked(path):
        return bool(files.resolve("create", path=f".claude/worktrees/one/{path}", text="").touches[0].always_ask)

    assert not asked("src/b.py")
    assert all(map(asked, (".claude/settings.json", ".envrc", "scripts/pre-commit", "../../settings.json")))
    assert asks(seat.rehearse("cd .claude/worktrees/one; mkdir src; echo x | tee a src/b")) == set()
    assert floor.is_autorun(".claude/worktrees/one/.git")


def test_a_rule_for_a_name_spares_installed_packages_and_is_named_when_it_breaks_a_command(files, seat):
    installed = (".venv/lib/site-packages/pip/token.py", "node_modules/js-tokens/package.json")
    for path in (*installed, "app/tokens.py", ".venv/token.txt"):
        files.put(path, "1\n")

    def hiding(glob):
        return rules.parse(
            f'[[rule]]\nname = "mine"\ndecision = "deny"\ntool = "files.read"\nmatch = ["{glob}"]'
        ).hides("a")

    seat.overrides = {"hidden": hiding("**/*token*")}
    assert seat.look("find * .venv -type f | sort").split() == list(installed)
    assert (
        "The rule mine denies reading paths such as app.tokens"
        in seat.rehearse("python3 -Bc 'import app.tokens'").notes
    )
    assert refusals(seat.rehearse("rm -r node_modules")) == set()
    assert seat.look("find .venv -type f -name '*.py'", hidden=hiding(".venv/lib/site-packages/**/*token*")) == ""


def test_a_history_that_is_not_searched_makes_printing_it_ask_until_it_is(seat, monkeypatch):
    seat.commit(f"echo MAILER_TOKEN={TOKEN} > .env")
    seat.directly("git rm -q .env; git commit -qm second")

    def asked(command):
        return any(
            touch.always_ask
            for touch in seat.tool.resolve(seat.tool.parse({"command": command}), seat.context()).touches
        )

    monkeypatch.setattr(history, "MAX_COMMITS_AT_ONCE", 1)
    with monkeypatch.context() as patch:
        patch.setattr(history, "MAX_SECONDS", -1)
        assert credential_values(seat.workspace).committed
        assert (asked("git log -p"), asked("git status")) == (True, False)
    assert list(credential_values(seat.workspace).by_label.values()) == [TOKEN]
    assert not asked("git log -p")


def test_a_repository_with_no_commit_counts_as_searched(seat):
    seat.directly("git init -q; mkdir -p fixture/.git")
    assert credential_values(seat.workspace).searched
