"""A write lock on a folder tree that works across threads and processes.

It locks the folders themselves with `flock`, so it leaves no lock file in the workspace.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def writing(roots: Iterable[Path]) -> Iterator[None]:
    """Hold the roots alone, and share their ancestors, so that a workspace inside another one waits for it too."""
    owned = set(roots)
    ancestors = {parent for root in owned for parent in root.parents}
    with ExitStack() as held:
        # Every writer locks in the same order, so none can wait for another in a circle.
        for folder in sorted(owned | ancestors):
            try:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            except (PermissionError, FileNotFoundError, NotADirectoryError):
                continue  # nobody can write through a folder that cannot be opened
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX if folder in owned else fcntl.LOCK_SH)
        yield
