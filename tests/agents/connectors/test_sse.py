import json

from hypothesis import given
from hypothesis import strategies as st

from agents.connectors.sse import Events
from tests.agents.connectors.upstreams import Handler, Site

STREAM = {"Content-Type": "text/event-stream"}


@given(st.sampled_from([b"\n", b"\r", b"\r\n"]), st.integers(1, 40))
def test_events_are_the_same_whatever_the_line_ends_and_however_the_stream_is_cut(end, size):
    lines = [
        b"\xef\xbb\xbfid: 7",
        b"data:",
        b"",
        b": ping",
        b"",
        b"data: a",
        b"data:b",
        b"",
        b"event: other",
        b"data: c",
        b"",
    ]
    stream = end.join([*lines, b"id: 8", b"data: unfinished"])
    chunks = (stream[start : start + size] for start in range(0, len(stream), size))
    events = Events()

    assert list(events.read(chunks)) == [b"a\nb"]
    assert events.last_id == "7"


class Polling(Handler):
    """Ends each call's stream at once, and gives the answer to a client that comes back."""

    def serve(self, message):
        if message.get("method") != "tools/call":
            return super().serve(message)
        (self.site.owed,) = self.site.script.replies(message)
        return self.reply(200, STREAM, "id: first\nretry: 1\ndata:\n\n")

    def do_GET(self):
        if self.headers["Last-Event-ID"] != "first":
            return self.reply(405)
        return self.reply(200, STREAM, f"data: {json.dumps(self.site.owed)}\n\n")


class PollingSite(Site):
    handler = Polling


def test_a_stream_that_ends_early_is_taken_up_without_sending_the_call_again(connect, script, seat):
    site = PollingSite(script)
    try:
        assert seat.act(connect(site.choices).trust().tool())["status"] == "succeeded"
    finally:
        site.stop()
    assert len(script.seen("tools/call")) == 1
