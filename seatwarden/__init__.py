"""The entry point of the `seatwarden` command, under a name that no project of the user's has.

The command often starts in a project's folder, where `PYTHONPATH=.` would let that project's `console` or `agents`
package stand in for ours. Nothing is imported from the folders on PYTHONPATH, unless Seatwarden is installed there.
"""

import os
import sys


def main() -> None:
    if listed := os.environ.pop("PYTHONPATH", ""):
        _forget({os.path.abspath(folder) for folder in listed.split(os.pathsep)})
    from console.__main__ import main as run

    run()


def _forget(folders: set[str]) -> None:
    # Python lists a folder once, so one that PYTHONPATH repeats may also be the standard library or site-packages.
    libraries = tuple(os.path.join(prefix, sys.platlibdir, "python") for prefix in (sys.prefix, sys.base_prefix))
    own = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    sys.path[:] = [each for each in sys.path if each not in folders or each == own or each.startswith(libraries)]
