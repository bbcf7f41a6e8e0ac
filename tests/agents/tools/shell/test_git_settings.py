"""Git in the sandbox is the operator's git: their settings hold, or the card and the result say that they do not."""

import hashlib
import os

import pytest

from agents.confine.reach import Reach
from agents.confine.sandbox.git_remotes import forge_variables
from vault.redactor import Redactor

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
COMMIT = "git add -A && git commit -qm next"
REFUSING_HOOK = "#!/bin/sh\necho refused by the hook; exit 1\n"


@pytest.fixture
def write(operator_home, monkeypatch):
    """Writes a file in the operator's home folder. A script is made executable."""
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(operator_home / "system"))

    def write(name, text):
        path = operator_home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
        return path

    return write


@pytest.fixture
def repository(seat):
    seat.commit("echo 1 > a")
    return seat


def said(rehearsal):
    """What both the agent and the operator are told."""
    assert set(rehearsal["notes"]) <= set(rehearsal.resolve().preview.warnings)
    return rehearsal.notes


def test_lfs_stores_pointers_and_checks_out_content(repository, write, operator_home):
    repository.directly(f"HOME={operator_home} git lfs install; git lfs track '*.bin'; {COMMIT}")
    repository.run(f"echo first > x.bin; {COMMIT}; git switch -qc other; echo second > x.bin; {COMMIT}")
    assert hashlib.sha256(b"second\n").hexdigest() in repository.directly("git cat-file blob HEAD:x.bin")
    repository.run("git switch -q main")
    assert repository.directly("cat x.bin; git lfs fsck; echo third > x.bin") == "first\nGit LFS fsck OK\n"
    assert repository.look("git status --short; git diff >/dev/null") == " M x.bin\n"


@pytest.mark.parametrize("place", ["system", ".gitconfig", ".config/git/config", "repository", "relative", "linked"])
def test_the_operators_hooks_run(repository, write, operator_home, place):
    write("dotfiles/check", '#!/bin/sh\n. "$(dirname "$0")/lib/say"\n' if place != "linked" else REFUSING_HOOK)
    write(".config/git/hooks/lib/say", REFUSING_HOOK)
    (operator_home / ".config/git/hooks/pre-commit").symlink_to(operator_home / "dotfiles/check")
    if place == "repository":
        repository.directly("git config core.hooksPath '~/.config/git/hooks'")
    elif place == "relative":
        repository.directly("git config core.hooksPath ../operator/.config/git/hooks")
    elif place == "linked":
        repository.directly(f"ln -s {operator_home}/dotfiles/check .git/hooks/pre-commit")
    else:
        write(place, "[core]\nhooksPath = ~/.config/git/hooks\n")
    rehearsal = repository.rehearse("git commit --allow-empty -m x")
    assert (rehearsal["exit_code"], rehearsal["output"]) == (1, "refused by the hook\n")


def test_ignore_lists_attributes_merge_drivers_and_templates_hold(repository, write):
    write(".config/git/ignore", "*.swp\n")
    write("attributes", "*.txt text\n*.up filter=upper\na merge=ours\n")
    write("template/hooks/pre-commit", REFUSING_HOOK)
    write(
        ".gitconfig",
        '[core]\nattributesFile = ~/attributes\n[filter "upper"]\nclean = tr a-z A-Z\n[merge "ours"]\ndriver = true\n'
        "[init]\ntemplateDir = ~/template\n[alias]\nbr = branch\n",
    )
    repository.run(rf"git br side; printf 'x\r\n' > b.txt; echo x > c.up; touch d.swp; echo 2 > a; {COMMIT}")
    repository.run(f"git switch -q side; echo 3 > a; {COMMIT}; git switch -q main; git merge -q side")
    assert repository.directly("git ls-files; git show HEAD:c.up HEAD:a; git cat-file -s HEAD:b.txt").split() == [
        *("a", "b.txt", "c.up", "X", "2", "2")
    ]
    assert "refused" in repository.look("git init -q /tmp/new; git -C /tmp/new commit --allow-empty -m x")


def test_conditional_includes_are_decided_where_and_when_git_runs(repository, write, operator_home):
    (operator_home / "work").symlink_to(repository.workspace)
    for name in ("work", "release", "client"):
        write(f"{name}.inc", f"[user]\nemail = {name}@example.com\n")
    write("more", '[includeIf "gitdir:~/work/"]\npath = work.inc\n[includeIf "gitdir:~/client/"]\npath = client.inc\n')
    write(".gitconfig", '[include]\npath = more\n[includeIf "onbranch:release/*"]\npath = ~/release.inc\n')
    ask = "git config user.email"
    rehearsal = repository.rehearse(f"{ask}; git switch -qc release/1; {ask}; grep -r client /etc/gitconfig*")
    assert rehearsal["output"] == "work@example.com\nrelease@example.com\n"


def test_what_the_repository_includes_from_outside_holds_in_its_place(repository, write):
    write("shared", "[user]\nname = Included\nemail = included@example.com\n")
    repository.directly("git config include.path '~/shared'; git config user.name Later")
    assert repository.look("git config user.name; git config user.email") == "Later\nincluded@example.com\n"


def test_a_changed_setting_holds_for_the_next_command(repository, write):
    for value in ("input", "true"):
        write(".gitconfig", f"[core]\nautocrlf = {value}\n")
        assert repository.look("git config core.autocrlf") == f"{value}\n"


def test_a_command_cannot_override_the_operators_settings_for_later_ones(repository, write):
    write(".gitconfig", "[user]\nname = Operator\n")
    rehearsal = repository.rehearse("git config --global user.name Agent; git config user.name")
    assert rehearsal["output"] == "Agent\n"
    assert "git config --global" in rehearsal.notes
    assert repository.look("git config user.name") == "Operator\n"


@pytest.mark.parametrize("toolchain", ["conda", "conda/bin"])
def test_a_git_with_another_prefix_is_offered_and_gets_the_settings(
    repository, write, operator_home, monkeypatch, toolchain
):
    write(".gitconfig", "[user]\nname = Operator\n")
    own = write("conda/etc/gitconfig", "[core]\nautocrlf = input\n[http]\nextraHeader = private\n")
    # As one that was built for another prefix does, it looks there unless it is told otherwise.
    git = write("conda/bin/git", f'#!/bin/sh\nGIT_CONFIG_SYSTEM=${{GIT_CONFIG_SYSTEM:-{own}}} exec /usr/bin/git "$@"\n')
    monkeypatch.delenv("GIT_CONFIG_SYSTEM")
    monkeypatch.setenv("PATH", f"{git.parent}:{os.environ['PATH']}")
    ask = "git config user.name; git config core.autocrlf; git config http.extraHeader"
    reach = Reach(toolchains=(str(operator_home / toolchain),))
    assert repository.look(f"{ask}; unset GIT_CONFIG_SYSTEM; {ask}", reach=reach) == "Operator\ninput\n" * 2
    repository.directly("git config core.repositoryFormatVersion 1; git config extensions.future true")
    assert f"cannot see {git.parent}" in repository.rehearse("git status").notes


def test_an_encrypted_credential_file_is_not_encrypted_twice(seat):
    seat.commit(
        "git config filter.crypt.clean base64; git config filter.crypt.smudge 'base64 -d';"
        "echo '.env filter=crypt' > .gitattributes; echo API_TOKEN=f3a9c1d7e5b2a8c4 > .env; touch -d @1000000000 .env"
    )
    assert seat.run("touch b; git add -A; git status --short")["output"] == "A  b\n"


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_unsigned_commits_and_tags_are_named(repository, write, operator_home, scope):
    for key in ("commit.gpgSign", "tag.gpgSign"):
        repository.directly(f"HOME={operator_home} git config {scope} {key} true")
    assert repository.rehearse("git branch b; echo 2 > a; git stash").notes == ""
    rehearsal = repository.rehearse(f"echo 2 > a; {COMMIT}; git tag -m one v1; git rev-parse --short=7 HEAD")
    assert f"commit.gpgSign is set: {rehearsal['output'].strip()}." in said(rehearsal)
    assert "set to be signed: v1." in said(rehearsal)
    assert "No signing key" in repository.rehearse("git -c gpg.format=ssh commit -S --allow-empty -m x").notes


def test_nothing_is_said_where_the_repository_turns_signing_off(repository, write):
    write(".gitconfig", "[commit]\ngpgSign\n")
    repository.directly("git config commit.gpgSign false")
    assert repository.run(f"echo 2 > a; {COMMIT}").notes == ""


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_a_filter_out_of_sight_stores_nothing_until_its_folder_is_added(repository, write, operator_home, scope):
    program = write("tools/bin/shout", "#!/bin/sh\ntr a-z A-Z\n")
    repository.directly(f"HOME={operator_home} git config {scope} filter.shout.clean '~/tools/bin/shout'")
    line = f"echo 'b filter=shout' > .gitattributes; echo quiet > b; {COMMIT}; git show HEAD:b"
    refused = repository.rehearse(line)
    assert refused["exit_code"] != 0
    assert f"add {program.parent} as a toolchain" in said(refused)
    assert repository.run(line, reach=Reach(toolchains=(str(program.parent),)))["output"] == "QUIET\n"


def test_a_hook_that_would_pass_for_lack_of_a_program_or_setting_is_reported(repository, write, monkeypatch):
    scanner = write("bin/scanner", REFUSING_HOOK)
    monkeypatch.setenv("PATH", f"{scanner.parent}:{os.environ['PATH']}")
    write(
        "hooks/pre-commit",
        "#!/bin/sh\ngit config team.Prefix\n[ -f ~/extra ] && . ~/extra\ncommand -v scanner || exit 0\nscanner\n",
    )
    write(".gitconfig", "[core]\nhooksPath = ~/hooks\n[team]\nprefix = ABC\n")
    write("extra", "exit 1\n")
    notes = said(repository.rehearse(f"echo 2 > a; {COMMIT}"))
    assert "mention ~/extra" in notes
    assert f"run {scanner}, which commands cannot see" in notes
    assert "read team.prefix" in notes


def test_a_hook_that_looks_for_credentials_is_not_taken_for_one(repository, write):
    patterns = "AKIA[0-9A-Z]{16}|https://[^:]+:[^@]+@|-----BEGIN RSA PRIVATE KEY-----"
    write("hooks/pre-commit", f"#!/bin/sh\n# as in https://user:pass@host\n! git grep -E '{patterns}' && echo pass:\n")
    write(".gitconfig", "[core]\nhooksPath = ~/hooks\n")
    assert repository.run(f"echo 2 > a; {COMMIT}")["output"] == "pass:\n"


def test_no_credential_enters(repository, write, operator_home):
    write("hooks/pre-commit", f"#!/bin/sh\ncheck --with {TOKEN}\n")
    write("hooks/.env", "A=hunter2\n")
    write("hooks/words", "the vault holds hunter2-stored\n")
    write(
        ".gitconfig",
        "[core]\nhooksPath = ~/hooks\nsshCommand = hunter2\n[credential]\nhelper = hunter2\n[jenkins]\npw = hunter2\n"
        "[http]\nextraHeader = X: hunter2\n[sendemail]\nsmtpPass = hunter2\n[hooks]\ntoken = hunter2\n"
        '[url "https://hunter2@example.com/"]\ninsteadOf = https://example.com/\n[lfs]\nurl = https://u:hunter2@h/\n'
        f'[alias]\nup = !upload {TOKEN}\n[filter "crypt"]\nclean = openssl enc -k hunter2\n'
        "[user]\nsigningKey = hunter2\n",
    )
    # Counted, since the output is redacted.
    search = f"(git config --list; cat /etc/gitconfig {operator_home}/hooks/{{.env,*}}) | grep -c -e hunter2 -e ghp_"
    redactor = Redactor({"stored": "hunter2-stored"})
    assert repository.look(f"exec 2>/dev/null; {search}", redactor=redactor) == "0\n"
    for line in ("git commit --allow-empty -m x", "git up", "echo 'b filter=crypt' > .gitattributes; >b; git add b"):
        refused = repository.rehearse(line)
        assert refused["exit_code"] != 0
        assert "may hold a credential" in refused["output"]
    assert "lfs.url stays outside" in said(repository.rehearse("git branch b"))


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_a_rewrite_to_ssh_leads_to_the_same_place_by_https(repository, write, operator_home, scope):
    # A remote's name -> its URL, the operator's rule, and where a push must go.
    cases = {
        "always": ("https://a.test/o/r", "git@a.test:.insteadOf https://a.test/", "https://a.test/o/r"),
        "short": ("b:o/r", "ssh://git@ssh.b.test:443/.insteadOf b:", "https://b.test/o/r"),
        "alias": ("git@c.test:o/r", "git@c.test-work:.insteadOf git@c.test:", "https://c.test/o/r"),
        "fork": ("https://d.test/o/r", "git@d.test:me/.pushInsteadOf https://d.test/o/", "https://d.test/me/r"),
        "layout": ("https://e.test/scm/r", "ssh://e.test:7999/.insteadOf https://e.test/scm/", "https://e.test/scm/r"),
        "mirror": ("https://f.test/o/r", "https://m.test/.insteadOf https://f.test/", "https://m.test/o/r"),
    }
    for name, (url, rule, _) in cases.items():
        repository.directly(f"git remote add {name} {url}; HOME={operator_home} git config {scope} url.{rule}")
    reach = Reach(variables=forge_variables({"GH_TOKEN": ["c.test"]}, repository.workspace, {}))
    printed = repository.look("; ".join(f"git remote get-url --push {name}" for name in cases), reach=reach)
    assert printed.split() == [pushed for *_, pushed in cases.values()]


def test_settings_that_git_would_stop_at_stop_it_and_nothing_else(repository, write):
    for broken in ("[core\n", "[include]\npath = .gitconfig\npath = .gitconfig\n"):
        file = write(".gitconfig", broken)
        rehearsal = repository.rehearse("echo works; git status")
        assert (rehearsal["exit_code"], rehearsal["output"][:6]) == (128, "works\n")
        assert f"{file} cannot be read" in rehearsal.notes


def test_global_settings_kept_in_the_workspace_always_ask(repository, write, operator_home):
    repository.directly(f"mkdir checks; touch ignored; ln -s $PWD/settings {operator_home}/.gitconfig")
    settings = f"[core]\nhooksPath = {repository.workspace}/checks\nexcludesFile = {repository.workspace}/ignored\n"
    (repository.workspace / "settings").write_text(settings)
    touches = repository.rehearse("echo >> settings; touch checks/pre-push; ln -sf /x ignored; echo 2 > a").touches()
    assert {path for path, touch in touches.items() if touch.always_ask} == {"settings", "checks/pre-push", "ignored"}


def test_lfs_refuses_to_store_files_where_they_would_be_lost(repository, write, operator_home):
    repository.directly(f"HOME={operator_home} git lfs install; git lfs track '*.bin'; {COMMIT}")
    repository.directly(f"git config lfs.storage {operator_home}/store")
    rehearsal = repository.rehearse(f"echo 1 > x.bin; {COMMIT}")
    assert rehearsal["exit_code"] != 0
    assert "lfs.storage" in said(rehearsal)
