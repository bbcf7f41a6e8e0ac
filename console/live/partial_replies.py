"""Holds the text that each model has streamed so far for its current reply.

It is kept in memory for display only, and is lost when the process ends.
"""

from agents.core.pubsub import Notice, Topic

_drafts: dict[str, list[str]] = {}


def on_notice(notice: Notice) -> None:
    if notice.topic != Topic.WORDS:
        return
    if notice.text:
        _drafts.setdefault(notice.run, []).append(notice.text)
    else:
        _drafts.pop(notice.run, None)


def of(run_id: str) -> str:
    return "".join(_drafts.get(run_id, ()))
