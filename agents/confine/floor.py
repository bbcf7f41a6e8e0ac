"""The floor for paths: the built-in checks that deny a path, or always ask about it, whatever the rules say.

They cover credential files, dependency and build folders, and files that other programs run automatically. This
module knows only names, in any letter case. Its callers say where `suspects` or `tracking` found a name misleading.
"""

import re
from dataclasses import replace
from itertools import takewhile

from agents.policy.tool_folders import DEPENDENCY_FOLDERS, skipped_folder
from agents.policy.touches import WORKSPACE, Effect, Kind, Touch

CREDENTIAL_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".azure", ".kube", ".envs", ".password-store"})

_CREDENTIAL_NAMES = frozenset(
    {
        *(".npmrc", ".netrc", "_netrc", ".pypirc", ".pgpass", ".htpasswd", ".my.cnf", ".s3cfg", ".dockercfg"),
        *(".git-credentials", ".vault-token", ".flaskenv", ".dev.vars", "kubeconfig"),
    }
)
_CREDENTIAL_ENDINGS = (".env", ".pem", ".key", ".ppk", ".p8", ".p12", ".pfx", ".pkcs12", ".jks", ".keystore", ".kdbx")
# Common names, which hold credentials only in these folders.
_CREDENTIAL_PLACES = {"config.json": "/.docker/", "hosts.yml": "/.config/gh/"}
# Only data formats count, so that `auth.py` and `credentials.ts` stay ordinary source files.
_CREDENTIAL_PATTERN = re.compile(
    r"""
      \.env[._-].*
    | id_(rsa|dsa|ecdsa|ed25519).* | ssh_host_\w+_key
    | \.?credentials
    | \.?(auth|credentials?|secrets?|oauth_creds)\.(json|ya?ml|toml|ini|cfg|conf|xml|csv|txt)
    | (client_secret|service[-_]account).*\.json | .*[-_.]credentials\.json | credentials\.tfrc\.json
    """,
    re.VERBOSE | re.DOTALL,
)
_HARMLESS_PATTERN = re.compile(r"([._-](example|sample|template|tmpl|dist)|^\.?(example|sample)\.env|^[^.]+\.pub)\Z")

_GIT_SETTINGS = frozenset({"hooks", "config", "config.worktree", "commondir", "alternates", "git-rebase-todo"})
_SELF_RUNNING_FOLDERS = frozenset(
    {".husky", ".githooks", ".claude", ".codex", ".gemini", ".cursor", ".vscode", ".devcontainer"}
)
_SELF_RUNNING_NAMES = frozenset(
    {
        *(".git", ".gitconfig", "hgrc", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml"),
        *("lefthook.yaml", "lefthook.toml", "lefthook.json", "lefthook-local.yml", ".lefthook-local.yml"),
        *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases"),
        *(".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".cshrc", ".tcshrc", ".kshrc", "config.fish"),
        *(".envrc", ".mcp.json", "mcp.json", ".claude.json", "opencode.json"),
    }
)
# Agent programs keep whole checkouts beside their settings.
_AGENT_WORKTREE = re.compile(r"(?<![^/])\.(?:claude|codex|gemini|cursor)/worktrees/(?!\.git(?:/|\Z))[^/]+(?:/|\Z)")
_REBASE_STEPS = re.compile(r"(.*/)?\.git/(.+/)?rebase-merge/git-rebase-todo")
_EXEC_STEP = re.compile(rb"(?i)(?:\A|[\0\n\r])[^\S\n\r]*+(?:x|exec)\b")
WOULD_HOLD_SECRET = (
    "{} is named like a file of credentials, so it may be written only with plain settings and placeholders. "
    "Leave secret values blank for the operator to fill in."
)
_OBEYED = "{} is later run or obeyed outside the sandbox."


def is_credential_name(name: str) -> bool:
    """Whether a file of this name holds credentials, wherever it lies."""
    name = name.casefold()
    if name in _CREDENTIAL_NAMES or name.endswith(_CREDENTIAL_ENDINGS) or _CREDENTIAL_PATTERN.fullmatch(name):
        return not _HARMLESS_PATTERN.search(name)
    return False


def is_credential(path: str) -> bool:
    name = path.rpartition("/")[2]
    in_credential_folder = not CREDENTIAL_FOLDERS.isdisjoint(path.casefold().split("/"))
    return in_credential_folder or is_credential_in(path.removesuffix(name), name, is_folder=False)


def is_credential_in(prefix: str, name: str, *, is_folder: bool) -> bool:
    """Whether `prefix + name` holds credentials, for a walk that does not enter the folders that do."""
    if name.casefold() in CREDENTIAL_FOLDERS:
        return True
    if is_folder:
        return False
    place = _CREDENTIAL_PLACES.get(name.casefold())
    return f"/{prefix}".casefold().endswith(place) if place else is_credential_name(name)


def is_git_setting(name: str) -> bool:
    """Whether git runs or obeys what has this name in a repository's own folder."""
    return name.casefold() in _GIT_SETTINGS


def is_autorun(path: str) -> bool:
    """Whether some program outside the sandbox will later run or obey the file, with nobody asking it to."""
    parts = path.casefold().split("/")
    if ".git" not in parts[:-1]:
        parts = outside_agent_worktrees(path).split("/")
    else:
        inside = parts[parts.index(".git") + 1 :]
        if inside[0] in ("refs", "logs"):
            # A branch may well be called "config" or "hooks". A repository hidden among them needs one of these.
            return "objects" in inside or "commondir" in inside
        return any(map(is_git_setting, inside))
    return parts[-1] in _SELF_RUNNING_NAMES or not _SELF_RUNNING_FOLDERS.isdisjoint(parts)


def outside_agent_worktrees(path: str) -> str:
    """The path in lower case, as it would be in the main checkout if it lies in one such as `.claude/worktrees/a`."""
    return _AGENT_WORKTREE.sub("", path.casefold())


def is_rebase_steps(path: str) -> bool:
    """Whether it is git's to-do file for a rebase, and is obeyed for no other reason."""
    return bool(_REBASE_STEPS.fullmatch(path)) and not is_autorun(path.rpartition("/")[0])


def has_exec_step(steps: bytes) -> bool:
    return bool(_EXEC_STEP.search(steps))


def touch(
    tool: str,
    path: str,
    effect: Effect,
    *,
    aliases: tuple[str, ...] = (),
    by_command: bool = False,
    cleared: bool = False,
    source: bool = False,
) -> Touch:
    """The touch of reading or changing a real path. `aliases` are the names of links that led to it.

    A command, unlike a file tool, may write to the skipped folders: that is how commits, installs and builds work.
    A path is `cleared` if its content lifts the suspicion of its name, and `source` if git tracks its skipped folder.
    """
    changes = effect is Effect.CHANGE
    never = always_ask = ""
    for name in (path, *aliases):
        parts = name.casefold().split("/")
        installed = by_command and not DEPENDENCY_FOLDERS.isdisjoint(parts[:-1])
        exempt = installed or (by_command and ".git" in parts[:-1]) or (cleared and name == path)
        guarded = changes and not by_command and not (source and name == path)
        if is_credential(name) and not exempt:
            never = f"{name} may hold credentials, so no tool reads or writes it. Ask the operator for what you need."
        elif guarded and (folder := ".git" if parts[-1] == ".git" else skipped_folder(name)):
            never = f"File tools do not write to {folder}. Change the source, or run the command that maintains it."
        elif changes and parts[-1] == "head" and ".git" not in parts:
            always_ask = f"With {name}, git may take its folder for a repository, and run what the files beside it say."
        elif changes and is_autorun(_above_dependencies(parts) if installed and ".git" not in parts else name):
            always_ask = _OBEYED.format(name)
    scope = WORKSPACE if not (never or always_ask) else ""
    return Touch(tool, Kind.PATH, path, effect, scope, aliases, never=never, always_ask=always_ask)


def folder_touch(
    tool: str,
    path: str,
    effect: Effect,
    *,
    aliases: tuple[str, ...] = (),
    by_command: bool = False,
    cleared: bool = False,
) -> Touch:
    """The floor's names for files do not hold for folders: a package may be `credentials`, and a venv `.env`."""
    others = tuple(f"{name}/" for name in aliases)
    within = touch(tool, f"{path}/", effect, aliases=others, by_command=by_command, cleared=cleared)
    return replace(within, target=path, aliases=aliases)


def autorun_touch(change: Touch) -> Touch:
    """The touch of a path that runs by itself, though its name does not say so."""
    return replace(change, scope="", always_ask=_OBEYED.format(change.target))


def _above_dependencies(parts: list[str]) -> str:
    """Nothing looks for settings inside a package. Git does, once a repository there is staged as a submodule."""
    return "/".join([*takewhile(lambda name: name not in DEPENDENCY_FOLDERS, parts), ""])
