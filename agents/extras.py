"""The optional dependencies (package extras), and checks for whether each is installed.

Using a feature whose extra is missing raises an error that says what to install. Nothing else is affected.
"""

from dataclasses import dataclass
from importlib.util import find_spec

from agents.errors import Failed


@dataclass(frozen=True)
class Extra:
    name: str  # as in pyproject.toml
    module: str
    purpose: str

    @property
    def installed(self) -> bool:
        return find_spec(self.module) is not None

    @property
    def fix(self) -> str:
        return how_to_add(self)

    def require(self) -> None:
        if not self.installed:
            raise Failed("no_extra", f"This install lacks what it takes for {self.purpose}. {self.fix}")


MODELS = Extra("models", "pydantic_ai", "built-in runs")
OAUTH = Extra("oauth", "mcp", "connectors that use OAuth or header arguments")
PUSH = Extra("push", "apprise", "push notifications")
BROWSER = Extra("browser", "playwright", "the browser")
DESKTOP = Extra("desktop", "PIL", "the desktop")
CODE = Extra("code", "pydantic_monty", "code mode")
PERSONAL = Extra("personal", "phonenumbers", "masking personal data")
POSTGRES = Extra("postgres", "psycopg", "PostgreSQL")
WASM = Extra("wasm", "wasmtime", "WebAssembly tools")
ALL = (MODELS, OAUTH, PUSH, BROWSER, DESKTOP, CODE, PERSONAL, POSTGRES, WASM)


def how_to_add(*wanted: Extra) -> str:
    """It names those that are installed too, since uv and pipx remove what is left out."""
    names = ",".join(extra.name for extra in ALL if extra in wanted or extra.installed)
    return f"In Seatwarden's clone, run `uv tool install '.[{names}]'`, or the same with pip or `pipx install --force`."
