"""Says where the sandbox's git did not do what the operator's would have. The card and the result both show this."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.git import Git, GitFailed, own_folder
from agents.confine.sandbox.git_setup import OUTSIDE, UNSIGNED, GitSetup
from agents.confine.sandbox.view import HOME

MAX_REPOSITORIES = 10
MAX_NAMED = 10
# Git writes one of these beside HEAD whenever it makes a commit.
LEFT_BY_COMMIT = ("index", "COMMIT_EDITMSG", "ORIG_HEAD")
NO_KEY = "No signing key enters the sandbox."
GLOBAL_FORGOTTEN = "What `git config --global` sets lasts for one command. Git otherwise has the operator's settings."
NOT_FOUND = re.compile(r"(?<![^\s:'\"])([^\s:'\"]++)'?: (?:command not found|not found|No such file)")
LOOKED_FOR = re.compile(r"(?:\b(?:command -v|which|type|hash|test -x)|\[ -x) \"?([\w./-]+)")
IN_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\})\"?/([\w./-]+)")
NOT_SIGNED = re.compile(r"failed to sign|unable to sign|user\.signingkey|signed push")
NOT_VERIFIED = re.compile(r"(bad|untrusted) GPG signature|check signature: No public key")


def notes_on_changes(setup: GitSetup, change_set: ChangeSet) -> Iterator[str]:
    in_git = [change for change in change_set.changes if "/.git/" in f"/{change_set.name(change)}"]
    if not in_git:
        return
    yield from setup.withheld[:MAX_NAMED]
    scripts = "\n".join(setup.scripts)
    for key in sorted(key for key in setup.unknown if key.lower() in scripts.lower()):
        yield f"The operator's git hooks or commands read {key}, which stays outside. Set it in the repository."
    yield from _out_of_sight(setup, set(LOOKED_FOR.findall(scripts)))
    yield from _in_home(scripts)
    if setup.signs:
        paths = (change.root / change.path for change in in_git if change.after)
        folders = [own_folder(change_set.workspace), *(path.parent for path in paths if path.name in LEFT_BY_COMMIT)]
        for folder in list(dict.fromkeys(folders))[:MAX_REPOSITORIES]:
            yield from _unsigned(setup, folder, change_set.workspace)


def notes_on_output(setup: GitSetup, output: str) -> Iterator[str]:
    if "include.path" in output:
        yield from setup.withheld[:MAX_NAMED]
    if setup.scripts and ("not found" in output or "No such file" in output):
        scripts = "\n".join(setup.scripts)
        yield from _out_of_sight(setup, {name for name in NOT_FOUND.findall(output) if name in scripts})
        if f"{HOME}/" in output:
            yield from _in_home(scripts)
    if NOT_SIGNED.search(output):
        yield f"{NO_KEY} Leave out the option to sign, and ask the operator to sign afterwards."
    if NOT_VERIFIED.search(output):
        yield "The operator's GPG keyring is not in the sandbox, so git cannot verify signatures. Ask the operator to."
    if OUTSIDE in output:
        yield "Git LFS keeps its files outside the workspace (`lfs.storage`), so the operator must run this command."


def _out_of_sight(setup: GitSetup, programs: set[str]) -> Iterator[str]:
    view = setup.view
    for name in sorted(programs):
        if "/" not in name and shutil.which(name, path=view.environment["PATH"]):
            continue
        path = name if name.startswith("/") else None if "/" in name else shutil.which(name)
        if path and path not in view.files and os.path.isfile(path) and not view.shows(Path(path)):
            advice = f"Ask the operator to add {os.path.dirname(path)} as a toolchain."
            yield f"The operator's git settings or hooks run {path}, which commands cannot see. {advice}"


def _in_home(scripts: str) -> Iterator[str]:
    for name in sorted(set(IN_HOME.findall(scripts)))[:MAX_NAMED]:
        if os.path.exists(Path.home() / name):
            yield f"The operator's git hooks mention ~/{name}, which they cannot find here, since $HOME is the seat's."


def _unsigned(setup: GitSetup, folder: Path, workspace: Path) -> Iterator[str]:
    before, after = Git.before(setup.view), Git.after(setup.view)
    try:
        wishes = after.with_settings(setup.view).switches(folder, f"{UNSIGNED}.")
        if not wishes:
            return
        old, new = before.refs(folder) if (folder / "HEAD").exists() else {}, after.refs(folder)
        moved = {name: target for name, target in new.items() if old.get(name) != target and target.isalnum()}
        tips = [target for name, target in moved.items() if name == "HEAD" or name.startswith("refs/heads/")]
        known = filter(str.isalnum, old.values())
        commits = after.unsigned_commits(folder, tips, known) if tips and "commit.gpgsign" in wishes else []
        tags = [name for name in moved if name.startswith("refs/tags/")] if wishes - {"commit.gpgsign"} else []
        tags = after.unsigned_tags(folder, tags, lightweight="tag.gpgsign" in wishes) if tags else []
    except GitFailed:
        yield f"The operator's settings ask for signatures, but any new commit or tag is unsigned. {NO_KEY}"
        return
    where = "" if folder == own_folder(workspace) else f" in {folder}"
    if commits:
        names = ", ".join(commit[:7] for commit in commits[:MAX_NAMED])
        one = "git commit --amend --no-edit -S"
        fix = one if len(commits) == 1 else f"git rebase --rebase-merges --force-rebase -S {commits[-1][:7]}^"
        yield f"Unsigned commits{where}, though commit.gpgSign is set: {names}. {NO_KEY} The operator can run `{fix}`."
    if tags:
        names = ", ".join(tags[:MAX_NAMED])
        fix = "git tag -sf NAME 'NAME^{}'"
        yield f"Unsigned tags{where}, though tags are set to be signed: {names}. {NO_KEY} The operator can run `{fix}`."
