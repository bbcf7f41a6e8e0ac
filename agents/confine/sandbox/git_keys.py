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
_OVER_SSH = re.compile(r"url\.(ssh://|[^/:]+:(?!//)).*\.(push)?insteadof")


def is_irrelevant(setting: Setting) -> bool:
    """SSH cannot leave the sandbox, so an HTTP address is not rewritten to it."""
    return bool(
        IRRELEVANT.fullmatch(setting.key)
        or (_OVER_SSH.fullmatch(setting.key) and (setting.value or "").startswith(("http://", "https://")))
    )


def is_known(setting: Setting) -> bool:
    """Other programs keep their tokens in sections of their own, under any name. A mere switch is no token."""
    return setting.key.partition(".")[0] in CARRIED_SECTIONS or bool(_SWITCH.fullmatch(setting.value or ""))


def holds_credential(setting: Setting, redactor: Redactor) -> bool:
    key, value = setting.key, setting.value or ""
    named_so = _SECRET_NAME.fullmatch(key) and not key.startswith("alias.") and not _SWITCH.fullmatch(value)
    return bool(named_so or _PASSWORD_OPTION.search(value)) or shows_credential(f"{key}\n{value}", redactor)


def shows_credential(text: str, redactor: Redactor) -> bool:
    return bool(_SECRET_FORM.search(text)) or redactor.text(text) != text
