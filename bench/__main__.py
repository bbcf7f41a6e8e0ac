"""Runs the benchmarks: `make bench`, or `make bench ONLY="gate search"`.

Each module in `cases` has a `measure` function that yields its figures.
"""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from bench import cases

# An installed program starts from compiled files.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"

known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"bench: there is no case {', '.join(sorted(unknown))}. The cases are {', '.join(known)}.")

print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in sys.argv[1:] or known:
    print(f"\n{name}", flush=True)
    # /var/tmp is on a real disk where /tmp is often in memory, and there a sync would be free.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for figure in importlib.import_module(f"bench.cases.{name}").measure(Path(folder)):
            print(f"  {figure}", flush=True)
