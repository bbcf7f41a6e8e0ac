"""A real Python project with its virtual environment, on which the shell and hook benchmarks take their times."""

import subprocess
import sys
import tarfile

PROJECT = "cachetools==5.5.2"
PYTEST = ".venv/bin/python -m pytest -q"


def check_out(folder):
    """The project as its developer has it: a git repository with a virtual environment."""

    def call(*command, cwd=folder):
        subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    folder.mkdir()
    call(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "cachetools", PROJECT)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    project = folder / PROJECT.replace("==", "-")
    (project / ".gitignore").write_text(".venv/\n__pycache__/\n.pytest_cache/\n*.egg-info/\n")
    call(sys.executable, "-m", "uv", "venv", "--python", sys.executable, cwd=project)
    call(sys.executable, "-m", "uv", "pip", "install", "--python", ".venv", "pytest", "--editable", ".", cwd=project)
    call("git", "init", cwd=project)
    call("git", "config", "user.name", "Benchmark", cwd=project)
    call("git", "config", "user.email", "benchmark@example.invalid", cwd=project)
    call("git", "add", "-A", cwd=project)
    call("git", "commit", "-m", "Import", cwd=project)
    return project
