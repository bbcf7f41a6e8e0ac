"""What a proposed allow rule covers, in sentences that the operator reads before saving it."""

from collections.abc import Iterable

from agents.policy.bash.command import SHELLS
from agents.policy.bash.launchers import INTERPRETER
from agents.policy.commands import split
from agents.policy.globs import unescape
from agents.policy.matching import Rule

MAX_LISTED = 8
PLAIN_READ = "effect == 'fetch'"


def runs_script(line: str) -> bool:
    """Whether the line hands a file to a shell or an interpreter, or runs one by its path."""
    for command in (command for command in split(line).commands if command.words):
        words = [word.text for word in command.words]
        if "/" in words[0] or words[0] in (".", "source"):
            return True
        if any(word in SHELLS or INTERPRETER.fullmatch(word) for word in words) and "-m" not in words:
            return True
    return False


def describe(rules: Iterable[Rule]) -> list[str]:
    return [f"{_listed(sorted(rule.seats))} may {_allowed(rule)}{_taint(rule)}" for rule in rules]


def _allowed(rule: Rule) -> str:
    tool, targets = unescape(rule.tools[0]), _listed(rule.match)
    if tool == "shell.run":
        return _sending(targets) if rule.when else _running(rule, targets)
    if tool == "net.connect":
        reading = f"read from {targets} in a draft, with the secrets bound there. Sending still asks."
        return reading if rule.when else f"connect to {targets} from a draft, and send anything there."
    if tool == "git.push":
        return f"push any commits to {targets}. A forced push, a deletion and other branches still ask."
    if tool == "web.fetch" and all(glob.endswith("/*") for glob in rule.match):
        return f"fetch any page of {_listed([glob.removesuffix('/*') for glob in rule.match])}. Sending still asks."
    if rule.methods:
        content = "with no body or secret" if rule.when else "with any headers and body, and the secrets bound there"
        return (
            f"send {_listed(sorted(rule.methods))} to exactly {targets}, {content}. Other methods and URLs still ask."
        )
    if not rule.match:
        return f"call {tool} with any arguments."
    content = ", whatever it writes there" if tool in ("files.create", "files.edit") else ""
    return f"use {tool} on exactly {targets}{content}."


def _sending(hosts: str) -> str:
    return (
        f"let this one command reach {hosts}. It can send anything there, also once a script that it runs is rewritten."
    )


def _running(rule: Rule, commands: str) -> str:
    if rule.advised:
        return f"run exactly {commands} with no sandbox. A script that this runs can be rewritten to do anything."
    effects = [
        f"{verb} {_listed(globs)}" for verb, globs in (("write", rule.changes), ("delete", rule.deletes)) if globs
    ]
    return f"run exactly {commands}, and let that {' and '.join(effects)}, with any content. Other changes still ask."


def _taint(rule: Rule) -> str:
    return " This holds even after the run has taken in outside content." if rule.even_if_tainted else ""


def _listed(globs: Iterable[str]) -> str:
    shown = [f"`{unescape(glob)}`" for glob in globs]
    rest = f" and {len(shown) - MAX_LISTED} more" if len(shown) > MAX_LISTED else ""
    return ", ".join(shown[:MAX_LISTED]) + rest
