"""The names of folders that tools fill: dependencies, build output and version control."""

# Folders that tools fill. Their files are other people's, such as certifi's public `cacert.pem`.
DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "bower_components", ".pnpm-store", ".venv", "venv", "site-packages", ".tox", ".nox"}
)


SKIPPED_FOLDERS = DEPENDENCY_FOLDERS | {
    *(".git", ".hg", ".svn", "vendor"),
    *("build", "dist", "target", "coverage", "htmlcov", ".next", ".nuxt", ".svelte-kit", ".turbo", ".gradle"),
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
}


def is_skipped_name(name: str) -> bool:
    """Whether a folder of this name is left out of listing and search."""
    return name.casefold() in SKIPPED_FOLDERS


def skipped_folder(path: str) -> str:
    """The outermost skipped folder that holds the path, or ""."""
    parts = path.split("/")
    for depth, name in enumerate(parts[:-1], start=1):
        if is_skipped_name(name):
            return "/".join(parts[:depth])
    return ""
