import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine import paths
from agents.errors import Refused
from tests.support.generated import mostly_refused, unless_refused


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("paths").resolve() / "root"
    (root / "d").mkdir(parents=True)
    (root / "d/f").touch()
    for name, target in {"in": "d", "out": "..", "d/up": "..", "d/abs": root / "d/f", "e\u0301": ".."}.items():
        (root / name).symlink_to(target)
    return root


@mostly_refused
@given(st.lists(st.sampled_from(["d", "f", "in", "out", "up", "abs", "root", "new", "..", ".", "\u00e9"]), max_size=6))
def test_a_located_path_is_inside_and_has_no_link(root, names):
    with unless_refused(Refused):
        located = root / paths.locate(root, "/".join(names))
    assert located == located.resolve()
    assert located.is_relative_to(root)


def test_a_link_reached_by_its_composed_name_cannot_lead_out(root):
    with pytest.raises(Refused):
        paths.locate(root, "\u00e9/x")


@pytest.mark.parametrize("path", ["in/f", "d/abs", "d/up/d/f"])
def test_opening_follows_no_link(root, path):
    os.close(paths.open_file(root, paths.locate(root, path)))
    with pytest.raises(OSError):
        paths.open_file(root, path)


@pytest.mark.parametrize("path", ["../root/d/f", "/d/f"])
def test_a_path_that_was_not_located_is_not_opened(root, path):
    with pytest.raises(ValueError, match="not been located"):
        paths.open_file(root, path)
