"""A picture that `files.read` returns reaches a REST caller, an MCP client and a built-in run's model as a picture."""

import base64

from agents.loop import tool_results
from agents.models import Action
from console.mcp import results

PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def test_a_picture_is_passed_on_as_one_and_never_as_text(seat):
    (seat.workspace / "dot.gif").write_bytes(base64.b64decode(PIXEL))
    reply = seat.act("files.read", path="dot.gif")
    block = {"type": "image", "mimeType": "image/gif", "data": PIXEL}
    assert reply["result"]["image"] == block

    action = Action(id=reply["id"], tool="files.read", status=reply["status"], result=reply["result"])
    assert results.of_action(action, stateless=True, typed=False, repeated=False)["content"][1:] == [block]
    assert [picture.data for picture in tool_results.pictures(action)] == [base64.b64decode(PIXEL)]
    assert PIXEL not in tool_results.words(action)
