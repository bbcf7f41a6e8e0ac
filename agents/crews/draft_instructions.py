"""The paragraph of a built-in run's system prompt that says that it works in a draft, and what becomes of its work."""

from agents.core.lineage import Lineage

FOR_REVIEW = """\
You work in a draft: a private copy of the workspace with its own processes and ports. You may change files and commit \
freely, and nothing reaches the real workspace until the operator has reviewed the draft. When your changes are ready, \
call draft_submit with a title and a summary of what you did and how you checked it. If you end without that, your \
last reply is submitted as the summary. The changes of the agents that you delegate to land in your draft."""
FOR_PARENT = """\
You work in a draft: a private copy of the draft of the agent that gave you this task, with its own processes and \
ports. Your changes and commits land in that agent's draft when you give your last reply, so you need not submit them. \
If they conflict with another agent's, you are told and can resolve that."""
READ_ONLY = """\
You see a draft, which is a private copy of the workspace with the work so far. You may read it and run commands. \
Whatever your commands change is thrown away."""


def of(line: Lineage) -> str:
    """Empty for a run that works in no draft."""
    if not line.in_draft:
        return ""
    return READ_ONLY if line.runs[0].read_only else FOR_PARENT if line.draft_source else FOR_REVIEW
