import pytest

from agents.errors import Refused
from agents.tools.files import create, delete, edit, listing, move, read, search
from tests.support.contexts import make_context

TOOLS = {module.TOOL.name: module.TOOL for module in (read, listing, search, create, edit, move, delete)}


class Files:
    """The file tools on a workspace of their own, called in the order in which the gate calls them."""

    def __init__(self, folder):
        self.root = folder / "workspace"
        self.root.mkdir()
        self.data_folder = folder / "data"
        self.overrides = {}

    def put(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def prepare(self, name, **args):
        """The resolution, and a function that acts on it."""
        tool = TOOLS[f"files.{name}"]
        parsed = tool.parse(args)
        self.context = context = make_context(self.root, self.data_folder, **self.overrides)
        resolution = tool.resolve(parsed, context)
        return resolution, lambda: tool.act(parsed, resolution, context)

    def resolve(self, name, **args):
        return self.prepare(name, **args)[0]

    def __call__(self, name, **args):
        resolution, act = self.prepare(name, **args)
        for touch in resolution.touches:
            if touch.never:
                raise Refused("floor", touch.never)
        if resolution.failure:
            raise resolution.failure
        return act().result

    def paths(self, name, **args):
        return [item["path"] for item in self(name, **args)["items"]]


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path.resolve())


@pytest.fixture(scope="session")
def new_files(tmp_path_factory):
    """For property tests, which need a workspace for each example."""
    return lambda: Files(tmp_path_factory.mktemp("files").resolve())
