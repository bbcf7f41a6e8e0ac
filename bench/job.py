"""A scripted coding job on a real project, which the shell and hook benchmarks replay.

Its steps explore the project, run the tests, fix a bug in two files, run the tests again and commit.
"""

import subprocess
import sys
import tarfile

PROJECT = "cachetools==5.5.2"
PYTEST = ".venv/bin/python -m pytest -q"
# The bug, planted as (file, right text, wrong text).
BUG = (
    ("src/cachetools/keys.py", "key += tuple(type(v) for v in args)", "key += tuple(type(v) for v in args[1:])"),
    ("src/cachetools/func.py", '"typed": typed}', '"typed": False}'),
)


def shell(command):
    return "shell.run", {"command": command}


def read(path):
    return "files.read", {"path": path}


def search(pattern):
    return "files.search", {"pattern": pattern}


def fix(path, right, wrong):
    return "files.edit", {"path": path, "old": wrong, "new": right}


STEPS = (
    ("files.list", {}),
    shell("pwd && ls -la"),
    shell("git status"),
    shell("git log --oneline -5"),
    read("README.rst"),
    read("setup.cfg"),
    read("tox.ini"),
    shell("find src tests -name '*.py' | sort"),
    shell("wc -l src/cachetools/keys.py src/cachetools/func.py"),
    shell(PYTEST),
    shell(f"{PYTEST} tests/test_keys.py -x"),
    read("tests/test_keys.py"),
    search("def typedkey"),
    read("src/cachetools/keys.py"),
    shell("git blame src/cachetools/keys.py | tail -25"),
    shell("grep -rn typedkey src | head"),
    fix(*BUG[0]),
    shell(f"{PYTEST} tests/test_keys.py"),
    shell(f"{PYTEST} tests/test_func.py -x"),
    read("tests/test_func.py"),
    search("cache_parameters"),
    shell("sed -n 1,50p src/cachetools/func.py"),
    read("src/cachetools/func.py"),
    fix(*BUG[1]),
    shell(PYTEST),
    shell("git diff"),
    shell("git diff --stat"),
    shell("git status --short"),
    shell("git add -A && git commit -m 'Keep the first argument in typed keys'"),
    shell("git show --stat HEAD"),
    shell("git status"),
)


def check_out(folder):
    """The project as its developer has it: a git repository with a virtual environment, and the bug committed."""

    def call(*command, cwd=folder):
        subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    folder.mkdir()
    call(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "cachetools", PROJECT)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    project = folder / PROJECT.replace("==", "-")
    for path, right, wrong in BUG:
        text = (project / path).read_text()
        assert text.count(right) == 1, path
        (project / path).write_text(text.replace(right, wrong))
    (project / ".gitignore").write_text(".venv/\n__pycache__/\n.pytest_cache/\n*.egg-info/\n")
    call(sys.executable, "-m", "uv", "venv", "--python", sys.executable, cwd=project)
    call(sys.executable, "-m", "uv", "pip", "install", "--python", ".venv", "pytest", "--editable", ".", cwd=project)
    call("git", "init", cwd=project)
    call("git", "config", "user.name", "Benchmark", cwd=project)
    call("git", "config", "user.email", "benchmark@example.invalid", cwd=project)
    call("git", "add", "-A", cwd=project)
    call("git", "commit", "-m", "Import", cwd=project)
    return project
