"""Sorts git's settings by what they mean for the sandbox. One that may hold a credential never enters it."""

import re

from agents.confine.sandbox.gitconfig import Setting
from vault.redactor import Redactor

# Git's own sections, and those of its common extensions, that decide what it stores, ignores, runs or shows.
CARRIED_SECTIONS = frozenset(
    {
        *("add", "advice", "alias", "am", "apply", "attr", "author", "blame", "branch", "checkout", "clean", "clone"),
        *("commit", "commitgraph", "committer", "core", "diff", "fastimport", "feature", "fetch", "filter", "format"),
        *("fsck", "gc", "gpg", "grep", "hook", "i18n", "index", "init", "log", "mailinfo", "mailmap", "merge", "notes"),
        *("pack", "pretty", "protocol", "pull", "push", "rebase", "receive", "reftable", "remote", "remotes", "repack"),
        *("rerere", "reset", "revert", "safe", "sparse", "splitindex", "stash", "status", "submodule", "tag"),
        *("trailer", "transfer", "uploadpack", "url", "user", "versionsort", "worktree"),
        *("gitflow", "hooks", "lfs", "secrets"),
    }
)
# These serve a terminal, a sign-in, a key or a daemon, and the sandbox has none of them.
IRRELEVANT = re.compile(
    r"""
      (color|column|credential|difftool|fsmonitor|gui|help|https?|imap|interactive|maintenance|mergetool|pager)\..*
    | (sendemail|sequence|trace2)\..* | [^.]*
    | core\.(askpass|editor|fsmonitor|gitproxy|pager|sshcommand|untrackedcache) | diff\.external
    | user\.signingkey | gpg\.(.*\.)?(program|defaultkeycommand) | remote\..*\.proxy | lfs\..*\.access
    """,
    re.VERBOSE,
)
INCLUDE = re.compile(r"include\.path|includeif\.(?P<condition>.*)\.path")
SIGNING = frozenset({"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"})
NAMES_FOLDER = frozenset({"core.hookspath", "init.templatedir"})
NAMES_FILE = re.compile(
    r"core\.(attributes|excludes)file|commit\.template|blame\.ignorerevsfile|mailmap\.file|diff\.orderfile"
    r"|format\.signaturefile|gpg\.ssh\.(allowedsigners|revocation)file|(fetch\.|receive\.)?fsck\.skiplist"
)
FILTER = re.compile(r"(?P<filter>filter\..+)\.(?P<part>clean|smudge|process|required)")
RUNS_COMMAND = re.compile(
    r"filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(command|textconv)|hook\..+\.command"
    r"|trailer\..+\.(cmd|command)|lfs\.extension\..+\.(clean|smudge)|alias\..+"
)

_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|\d{1,3}|")
_SECRET_NAME = re.compile(r".*(token|secret|passw(or)?d|passphrase|pass|(api|access|private)-?key)")
# What the redactor leaves alone, since in other text it is too often no credential.
_SECRET_FORM = re.compile(
    r"""https?://(?!user(name)?:pass(word)?@)\w[\w%.~:!+=-]*+@
    | (-pass(in|out)?\s+["']?pass: | \bopenssl\b.*\s-[kK]\s+ | \bsshpass\s+-p\s*+ | --pass(word|phrase)=) ["']?\w""",
    re.VERBOSE,
)
# In a script this is as likely to be a comment.
_PASSWORD_OPTION = re.compile(r"""--pass(word|phrase)\s+["']?\w""")
_REWRITE = re.compile(r"url\.(?P<base>.+)\.(?P<kind>(push)?insteadof)")
_SSH_ADDRESS = re.compile(
    r"(?:(?P<scheme>(?:git\+)?ssh)://)?(?:[^@/:]+@)?(?P<host>[^:/]+)(?(scheme)(?::\d+)?(?:/|$)|:(?!//)/?)(?P<path>.*)"
)
_WEB_ADDRESS = re.compile(r"(?P<origin>https?://(?P<host>[^:/]*)[^/]*)/?(?P<path>.*)")


def is_irrelevant(setting: Setting) -> bool:
    return bool(IRRELEVANT.fullmatch(setting.key)) or without_ssh(setting) is None


def without_ssh(setting: Setting) -> Setting | None:
    """SSH cannot leave the sandbox, so a rule that rewrites addresses to it leads to the same place by HTTPS.

    None for one that only chooses SSH, or an alias from `~/.ssh/config`, for an address that already names the place.
    """
    rule = _REWRITE.fullmatch(setting.key)
    if not (rule and setting.value and (target := _SSH_ADDRESS.fullmatch(rule["base"]))):
        return setting
    origin, path = f"https://{target['host'].removeprefix('ssh.')}", target["path"]
    if web := _WEB_ADDRESS.fullmatch(setting.value):
        # A forge may lay its paths out differently for SSH. Another name at the same depth is a fork.
        is_fork = web["host"] == target["host"] and web["path"] != path and _depth(web["path"]) == _depth(path) > 0
        if not is_fork:
            return None
        origin = web["origin"]
    elif (source := _SSH_ADDRESS.fullmatch(setting.value)) and _is_alias(target["host"], source["host"]):
        if source["path"] == path:
            return None
        origin = f"https://{source['host']}"
    return Setting(f"url.{origin}/{path}.{rule['kind']}", setting.value)


def _is_alias(name: str, host: str) -> bool:
    """Such as `work` or `github.com-work`. A `host` with no dot is itself only a shorthand."""
    return "." in host and (host in name or "." not in name)


def _depth(path: str) -> int:
    return len(list(filter(None, path.split("/"))))


def is_known(setting: Setting) -> bool:
    """Other programs keep their tokens in sections of their own, under any name. A mere switch is no token."""
    return setting.key.partition(".")[0] in CARRIED_SECTIONS or bool(_SWITCH.fullmatch(setting.value or ""))


def holds_credential(setting: Setting, redactor: Redactor) -> bool:
    key, value = setting.key, setting.value or ""
    named_so = _SECRET_NAME.fullmatch(key) and not key.startswith("alias.") and not _SWITCH.fullmatch(value)
    return bool(named_so or _PASSWORD_OPTION.search(value)) or shows_credential(f"{key}\n{value}", redactor)


def shows_credential(text: str, redactor: Redactor) -> bool:
    return bool(_SECRET_FORM.search(text)) or redactor.text(text) != text
