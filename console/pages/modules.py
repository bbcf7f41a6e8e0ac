"""The modules that make up the pages. Each brings its own `urlpatterns`, and may bring a `NAV` and a `banners()`."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from console import pages

# This one is made from the others.
_COLLECTOR = "urls"


@cache
def offered(name: str) -> list[Any]:
    """The value of that name in each module that has one."""
    modules = [
        import_module(f"{pages.__name__}.{found.name}")
        for found in iter_modules(pages.__path__)
        if found.name != _COLLECTOR
    ]
    return [getattr(module, name) for module in modules if hasattr(module, name)]
