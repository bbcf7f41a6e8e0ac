import pytest

from agents.confine.sandbox.discovery import discover
from agents.confine.sandbox.toolchains import validate_folder, validate_variables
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


@pytest.mark.parametrize(
    ("manager", "installs", "program", "marker", "pin"),
    [
        (".pyenv", "versions", "python3", "pyproject.toml", (".python-version", "3.1")),
        (".asdf", "installs/nodejs", "node", "package.json", (".tool-versions", "nodejs 3.1.4")),
        (".local/share/mise", "installs/go", "go", "go.mod", ("mise.toml", '[tools]\ngo = "3.1"')),
    ],
)
def test_a_shim_is_followed_to_the_version_that_the_project_pins(
    operator, monkeypatch, manager, installs, program, marker, pin
):
    monkeypatch.setenv("PATH", str(make(operator / manager / "shims", program)))
    for version in ("3.1.4", "3.12.0"):
        make(make(operator / manager / installs / version / "bin", program).with_name("lib"))
    (make(operator / "app", marker) / pin[0]).write_text(pin[1])
    assert discover(operator / "app") == [f"{operator}/{manager}/{installs}/3.1.4"]


def test_a_tool_comes_with_its_package_its_interpreter_and_its_cache(operator):
    script = make(operator / ".local/lib/node_modules/pnpm/bin", "pnpm.cjs") / "pnpm.cjs"
    script.write_text(f"#!{make(operator / 'node/bin', 'node')}/node\n")
    (make(operator / ".local/bin") / "pnpm").symlink_to(script)
    make(operator / ".local/share/pnpm/store")
    make(operator / "app/frontend", "package.json")
    expected = (".local/bin", ".local/lib/node_modules", "node/bin", ".local/share/pnpm/store")
    assert discover(operator / "app", path=f"{operator}/.local/bin") == [f"{operator}/{name}" for name in expected]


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
