"""Names the deny rule that may have made a command fail.

It tests only the names that the command itself printed, so a note tells nothing of which hidden files exist.
"""

import re
from collections.abc import Iterator
from itertools import islice

from agents.confine.rehearsal.hidden import for_commands
from agents.policy.rules import Hiding
from agents.tools.base import Context

MAX_NAMES = 500

_COMPLAINT = re.compile(
    r"(?im)^.*(?:No such file|not found|No module named|cannot (?:find|import|open)|could not (?:find|resolve|read)"
    r"|does not exist|Permission denied|ENOENT|EACCES).*$"
)
_NAME = re.compile(r"[\w@./-]{2,300}")


def hiding_rules(output: str, context: Context) -> Iterator[str]:
    hiding = context.hidden
    if not isinstance(hiding, Hiding):
        return
    denied, named = for_commands(context.workspace, hiding), set()
    words = (word for line in _COMPLAINT.findall(output) for word in _NAME.findall(line))
    for word in islice(dict.fromkeys(words), MAX_NAMES):
        path = word.removeprefix(f"{context.workspace}/").removeprefix("./").rstrip("./")
        # Python names a module, not its file.
        for name in () if path.startswith("/") else (path, f"{path.replace('.', '/')}.py"):
            for rule in hiding.rules(name) if denied and denied(name) else ():
                if rule not in named:
                    named.add(rule)
                    yield (
                        f"{f'The rule {rule}' if rule else 'A rule'} denies reading paths such as {name}, so commands "
                        "cannot see them. If this one needs them, ask the operator to narrow that rule."
                    )
