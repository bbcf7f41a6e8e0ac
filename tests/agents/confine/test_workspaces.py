import pytest

from agents.confine import workspaces
from agents.errors import Invalid


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    for folder in ("users/me/project", "srv/data/actions"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "file").touch()
    (tmp_path / "to-home").symlink_to("users/me")
    monkeypatch.setenv("HOME", str(tmp_path / "users/me"))
    return tmp_path / "srv/data"


def test_a_project_folder_is_accepted_by_its_real_path(tmp_path, data_folder):
    for path in ("~/project", f"{tmp_path}/to-home/project/"):
        assert workspaces.check(path, data_folder) == tmp_path.resolve() / "users/me/project"


@pytest.mark.parametrize(
    "path",
    [
        "",
        ".",
        "/",
        "~",
        "/\0",
        "{}/users",
        "{}/to-home",
        "{}/no",
        "{}/file",
        "{}/srv",
        "{}/srv/data",
        "{}/srv/data/actions",
    ],
)
def test_home_root_and_the_data_folder_are_never_a_workspace(tmp_path, data_folder, path):
    with pytest.raises(Invalid):
        workspaces.check(path.format(tmp_path), data_folder)
