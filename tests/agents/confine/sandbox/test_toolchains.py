import pytest

from agents.confine.sandbox.toolchains import discover, validate_folder, validate_variables
from agents.errors import Invalid


@pytest.fixture
def operator(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    monkeypatch.setenv("PATH", "/usr/bin")
    return make(tmp_path / "operator")


def make(folder, *programs):
    folder.mkdir(parents=True, exist_ok=True)
    for program in programs:
        (folder / program).touch(0o755)
    return folder


def test_a_venv_needs_each_installation_that_its_python_passes_through(operator):
    real = make(operator / "pythons/3.12.4/bin", "python").parent
    make(real / "lib")
    (make(operator / ".local/bin") / "python").symlink_to(real / "bin/python")
    make(operator / ".local/lib")
    (make(operator / "app/.venv/bin") / "python").symlink_to(operator / ".local/bin/python")
    assert discover(operator / "app") == [f"{operator}/.local/bin", str(real)]


def test_a_venv_that_is_a_link_is_offered_and_stored_by_where_it_leads(operator):
    venv = make(operator / "venvs/app/bin", "python").parent
    make(venv / "lib")
    (link := make(operator / "app") / ".venv").symlink_to(venv)
    assert discover(operator / "app") == [str(venv)]
    assert validate_folder(str(link), [operator / "app"]) == str(venv)


def test_cargo_is_offered_without_its_credentials(operator, monkeypatch):
    monkeypatch.setenv("PATH", str(make(operator / ".cargo/bin", "cargo")))
    make(operator / ".cargo", "credentials.toml")
    make(operator / ".rustup")
    assert discover(make(operator / "app", "Cargo.toml")) == [f"{operator}/.cargo/bin", f"{operator}/.rustup"]


def test_node_is_offered_only_to_a_project_that_uses_it(operator, monkeypatch):
    monkeypatch.setenv("PATH", str(make(operator / "node/bin", "node")))
    make(operator / "node/lib")
    assert discover(make(operator / "app")) == []
    assert discover(make(operator / "app", "package.json")) == [f"{operator}/node"]


def test_a_crafted_venv_cannot_get_the_home_folder_offered(operator):
    make(operator / "lib")
    (make(operator / "app/.venv/bin") / "python").symlink_to(make(operator / "bin", "python") / "python")
    assert discover(operator / "app") == []


@pytest.mark.parametrize(
    "folder",
    [
        *("~", "~/..", "/", "/etc", "/proc", "/tmp", "~/link", "~/state", "~/state/data/seats"),
        *("~/.ssh", "~/.ssh/sub", "~/.config/gh", "~/.local", "~/.cargo", "~/missing", "relative", "/a\0b"),
    ],
)
def test_a_folder_that_would_show_too_much_is_refused(operator, folder):
    for name in (".ssh/sub", ".config/gh", ".local", "state/data/seats"):
        make(operator / name)
    make(operator / ".cargo", "credentials.toml")
    (operator / "link").symlink_to(operator)
    with pytest.raises(Invalid):
        validate_folder(folder, [operator / "state/data"])


def test_a_folder_is_stored_by_its_full_path(operator):
    make(operator / "kit")
    assert validate_folder("~/kit/", []) == f"{operator}/kit"


@pytest.mark.parametrize(
    "variables",
    [{"1A": ""}, {"A=B": ""}, {"HOME": "/"}, {"BASH_ENV": "a"}, {"https_proxy": ""}, {"NPM_TOKEN": "a"}, {"A": "a\0"}],
)
def test_only_plain_variables_are_accepted(variables):
    with pytest.raises(Invalid):
        validate_variables(variables)
    assert validate_variables({"TOKENIZERS_PARALLELISM": "false"})
