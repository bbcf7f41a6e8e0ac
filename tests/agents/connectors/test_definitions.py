import pytest
from mcp.types import Tool

from agents.connectors import definitions


def test_nulls_are_left_out_and_arguments_get_their_type():
    schema = {"properties": {"a": {"default": None}}, "required": None}
    item = {
        "name": "a",
        "description": None,
        "inputSchema": schema,
        "outputSchema": None,
        "annotations": {"title": None},
    }

    definition = definitions.of(item)

    arguments = {"type": "object", "properties": {"a": {"default": None}}}
    assert definition == {"name": "a", "inputSchema": arguments, "annotations": {}}
    assert Tool.model_validate(definition).name == "a"


@pytest.mark.parametrize(
    "slip",
    [
        {"description": 5},
        {"inputSchema": {"type": "array"}},
        {"inputSchema": None},
        {"outputSchema": []},
        {"annotations": {"destructiveHint": "maybe"}},
        {"icons": ["a.png"]},
        {"_meta": "x"},
    ],
)
def test_an_item_for_which_a_client_would_refuse_the_list_is_no_tool(slip):
    assert definitions.of({"name": "a", "inputSchema": {}} | slip) is None
