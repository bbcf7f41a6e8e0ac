"""The names of folders that tools fill: dependencies, build output and version control."""

# Folders that tools fill. Their files are other people's, such as certifi's public `cacert.pem`.
DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "bower_components", ".pnpm-store", ".venv", "venv", "site-packages", ".tox", ".nox"}
)
VERSION_CONTROL_FOLDERS = frozenset({".git", ".hg", ".svn"})

SKIPPED_FOLDERS = DEPENDENCY_FOLDERS | {
    *(*VERSION_CONTROL_FOLDERS, "vendor"),
    *("build", "dist", "target", "coverage", "htmlcov", ".next", ".nuxt", ".svelte-kit", ".turbo", ".gradle"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
}


def is_skipped_name(name: str) -> bool:
    """Whether a folder of this name is left out of listing and search, unless git tracks files in it."""
    return name.casefold() in SKIPPED_FOLDERS


def skipped_folder(path: str) -> str:
    """The outermost skipped folder that holds the path, or ""."""
    parts = path.split("/")
    for depth, name in enumerate(parts[:-1], start=1):
        if is_skipped_name(name):
            return "/".join(parts[:depth])
    return ""


def skipped_folders(path: str) -> list[str]:
    """Every skipped folder that holds the path, the outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth, name in enumerate(parts[:-1], start=1) if is_skipped_name(name)]
