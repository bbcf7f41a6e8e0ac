import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.comfy import graphs, outputs
from agents.connectors.schemas import Schema
from agents.errors import Invalid, Refused
from tests.support.comfyui import png, workflow

GRAPH = graphs.graph_in(workflow(KSampler={"cfg": 8, "steps": 20, "sampler_name": "euler", "tiled": False}))


def typed(*lines):
    inputs = graphs.inputs_in(list(lines))
    return graphs.typed(GRAPH, {name: graphs.Input(**given) for name, given in inputs.items()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("wrap", [lambda graph: graph, lambda graph: {"prompt": graph, "client_id": "x"}])
def test_a_file_reads_the_same_however_it_was_saved(encoding, wrap):
    graph = workflow(CLIPTextEncode={"text": "café 猫"})
    text = json.dumps(wrap(graph), indent=2, ensure_ascii=False).replace("\n", "\r\n")

    assert graphs.read(text.encode(encoding)) == graphs.graph_in(graph)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'{"last_node_id": 2, "nodes": [{"id": 1}], "links": [], "version": 0.4}', "editor's format.*Export .API."),
        (png(1, 1, 0), "a picture.*Export"),
        (b"", "not valid JSON"),
        (b'{"1": "caf\xe9"}', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "no nodes"),
        (b'{"7": {"inputs": {}, "_meta": {}}}', "node 7 has no class_type. Install"),
        (b'{"1": {"class_type": "SaveImage", "inputs": {"filename_prefix": "../x"}}}', "saves outside"),
        (b" " * (graphs.MAX_FILE_BYTES + 1), "over 2,000,000 bytes"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_pinned_gets_the_cause(data, words):
    with pytest.raises(Invalid, match=words):
        graphs.read(data)


def test_an_input_takes_its_type_from_the_workflow():
    inputs = typed("cfg=3.cfg", "steps=3.steps,max=50", "sampler=3.sampler_name,choices=euler|heun", "tiled=3.tiled")

    assert [each["type"] for each in inputs.values()] == ["number", "integer", "string", "boolean"]
    schema = Schema(graphs.schema(GRAPH, inputs))
    schema.check("tool", {"cfg": 7.5, "steps": 50, "sampler": "heun", "tiled": True})
    for wrong in ({"steps": 51}, {"steps": "5"}, {"steps": True}, {"cfg": ["1", 0]}, {"sampler": "x"}, {"seed": 1}):
        with pytest.raises(Invalid):
            schema.check("tool", wrong)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["prompt"], "NAME=NODE.FIELD"),
        (["a=2.images"], "not a plain value of a node. Pick from 2.filename_prefix"),
        (["a=9.text"], "Pick from 1.width"),
        (["a=1.width", "a=1.height"], "named twice"),
        (["a=1.width", "b=1.width"], "already sets"),
        (["a=1.width,type=string"], "of the type integer"),
        (["a=1.width,min=9,max=1"], "min is above max"),
        (["a b=1.width"], "letters, digits"),
    ],
)
def test_a_wrong_input_gets_the_cause(lines, words):
    with pytest.raises(Invalid, match=words):
        typed(*lines)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["a", "..", ".", "/", "\\", ":", " ", "%", "[input]", "\n"]), max_size=6).map("".join))
def test_a_path_that_an_agent_gives_stays_in_its_folder(path):
    try:
        Schema(graphs.schema(GRAPH, typed("name=2.filename_prefix"))).check("tool", {"name": path})
    except Invalid:
        return
    assert graphs.stays_inside(path)
    assert not set(path) & set("%[\\:")


@pytest.mark.parametrize(
    "wrong",
    [
        *({"filename": name} for name in ("../a.png", "/a.png", "..", "a.png [input]", "blake3:ab", "", 7)),
        *({"subfolder": folder} for folder in ("..", "a/../..", "a\\..\\..", "/etc", "C:\\x", None)),
        {"type": "input"},
    ],
)
def test_an_output_outside_the_output_folder_is_refused(wrong):
    file = {"filename": "a b_00001_.png", "subfolder": "cats", "type": "output"}

    assert outputs.path_of(file) == "output/cats/a b_00001_.png"
    with pytest.raises(Refused):
        outputs.path_of(file | wrong)
