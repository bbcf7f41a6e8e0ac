from agents.crews.models import Role
from agents.loop.engines import translation
from agents.loop.engines.base import Entry, Prompt


def test_the_calls_of_a_reply_that_codex_wrote_are_shown_to_the_model_that_takes_over():
    entries = (
        Entry(1, Role.MODEL, ""),
        Entry(2, Role.TOOL, "one", call_id="first", tool="files_read", args={"path": "a.txt"}),
        Entry(3, Role.MODEL, "Done."),
    )
    _, called, _, said = translation.history(Prompt("", entries, (), 100))
    assert [(part.tool_call_id, part.args) for part in called.parts] == [("first", {"path": "a.txt"})]
    assert [part.content for part in said.parts] == ["Done."]
