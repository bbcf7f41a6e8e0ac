"""Makes one commit of what a revision has left uncommitted, so that a branch or a bundle holds all of the revision."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from agents.confine.draft import blobs, history
from agents.confine.draft.blobs import LINK, Version
from agents.confine.draft.git_copy import GitFolder, operators_settings
from agents.confine.draft.plumbing import Plumbing, zero_ended
from agents.confine.draft.revisions import Revision
from agents.confine.draft.store import Store
from agents.confine.paths import printable
from agents.errors import Conflict, Invalid

MAX_NAME_LENGTH = 200
# The settings that decide what git stores of a file, apart from filters.
_STORING = ("core.autocrlf", "core.eol", "core.filemode")


@dataclass(frozen=True)
class Authorship:
    message: str = "Add uncommitted work"
    # The author, unless the operator's settings name one.
    seat: str = "agent"


def ref_named(git: Plumbing, branch: str) -> str:
    ref = f"refs/heads/{branch}"
    is_plain = branch.isprintable() and len(branch) <= MAX_NAME_LENGTH and branch != "HEAD" and branch[:1] != "-"
    if not is_plain or git.attempt("check-ref-format", ref).returncode:
        raise Invalid("bad_branch", "branch: git allows no such name. Choose one like `fix/login`.")
    return ref


def commit_rest(git: Plumbing, store: Store, revision: Revision, by: Authorship, target: GitFolder | None) -> str:
    """A commit in the scratch repository `git` with the revision's files, which is its head if that has them all."""
    settings = operators_settings() | dict(target.settings() if target else ())
    options = [word for key in _STORING if key in settings for word in ("-c", f"{key}={settings[key] or 'true'}")]
    if target and (attributes := target.repository.read("info/attributes")):
        (git.own / "info/attributes").write_bytes(attributes)
    git.run("read-tree", revision.head or "--empty")
    files = {path: pair.after for path, pair in revision.files.items()}
    _write(git, store, files)
    # A file that a filter stores, as LFS and git-crypt do, can only be committed where that filter runs.
    answers = os.fsdecode(git.run("check-attr", "-z", "--stdin", "filter", given=zero_ended(files))).split("\0")
    filtered = {
        path for path, value in zip(answers[::3], answers[2::3], strict=False) if value not in ("unspecified", "unset")
    }
    committed = {edit.path for edit in history.difference(git, revision.base_head, revision.head)}
    if unstorable := sorted(path for path in filtered - committed if files[path]):
        raise _uncommittable(unstorable[0], "goes through a git filter")
    staged = [path for path, version in files.items() if path not in filtered or not version]
    git.run(
        "update-index", "--force-remove", "-z", "--stdin", given=zero_ended(path for path in staged if not files[path])
    )
    git.run(
        *options, "update-index", "--add", "--replace", "-z", "--stdin", given=zero_ended(filter(files.get, staged))
    )
    tree = git.text("write-tree", "--missing-ok")
    edits = history.difference(git, revision.head, tree)
    if inner := next((edit.path for edit in edits if edit.old and edit.old.mode == history.SUBMODULE), None):
        raise _uncommittable(inner, "is a submodule with changed files")
    if not edits:
        return revision.head
    name, email = settings.get("user.name") or by.seat, settings.get("user.email") or f"{by.seat}@seatwarden.invalid"
    identity = ("-c", f"user.name={name}", "-c", f"user.email={email}")
    parents = ("-p", revision.head) if revision.head else ()
    message = by.message.replace("\0", "").strip().encode(errors="replace") + b"\n"
    return git.text(*identity, "commit-tree", *parents, tree, given=message)


def _write(git: Plumbing, store: Store, files: Mapping[str, Version | None]) -> None:
    """Links come last, so that nothing is written through one."""
    present = [(path, version) for path, version in files.items() if version]
    for path, _ in present:
        (git.folder / path).parent.mkdir(parents=True, exist_ok=True)
    for path, version in sorted(present, key=lambda pair: pair[1].mode == LINK):
        if version.mode == LINK:
            (git.folder / path).symlink_to(version.content)
        else:
            with open(
                os.open(git.folder / path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, version.mode & 0o700), "wb"
            ) as file:
                file.writelines(blobs.blocks(store.blobs, version))


def _uncommittable(path: str, cause: str) -> Conflict:
    advice = "Have the agent commit it, or land the draft as it is."
    return Conflict("uncommittable", f"{printable(path)} {cause}, so it cannot be put on a branch here. {advice}")
