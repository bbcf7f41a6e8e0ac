"""Names the rules on command text, which do not bind a launched program: its commands never pass the gate."""

from collections.abc import Iterable

from agents.policy.decisions import Verdict
from agents.policy.matching import Rule

MAX_NAMED = 3
NOTE = (
    "Rules on command text do not bind a launched agent, which runs any command in its draft. "
    "Rules on paths, net.connect, web.request and git.push do."
)


def is_command_tool(tool: str) -> bool:
    return tool.startswith("shell.")


def note_on(rules: Iterable[Rule]) -> str:
    """Empty if none of them would hold a command back."""
    holding = (rule for rule in rules if rule.decision is not Verdict.ALLOW)
    names = [f'"{rule.name}"' for rule in holding if any(map(is_command_tool, rule.tools))]
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return f"{NOTE} This concerns {', '.join(names[:MAX_NAMED])}{more}." if names else ""
