"""Locates, reads and writes a host's own JSON and TOML configuration files.

A file is read in full before any is written, and is replaced atomically.
"""

import json
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from agents.errors import Invalid
from agents.json_comments import without_comments, without_trailing_commas
from console.hosts import json_edits
from vault.disk import PRIVATE, write_durably

MAX_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True)
class Layout:
    title: str
    hooks: Path
    servers: Path
    before: tuple[str, ...]
    after: tuple[str, ...]

    @property
    def events(self) -> tuple[str, ...]:
        return (*self.before, *self.after)


def layout(host: str) -> Layout:
    def folder(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / default)

    if host == "claude-code":
        hooks, servers = folder("CLAUDE_CONFIG_DIR", ".claude"), folder("CLAUDE_CONFIG_DIR", ".")
        before = ("PreToolUse", "PreSkillShellCommand", "UserPromptSubmit")
        after = ("PostToolUse", "PostToolUseFailure")
        return Layout("Claude Code", hooks / "settings.json", servers / ".claude.json", before, after)
    if host == "codex":
        codex = folder("CODEX_HOME", ".codex")
        return Layout("Codex", codex / "hooks.json", codex / "config.toml", ("PreToolUse",), ("PostToolUse",))
    settings = folder("GEMINI_CLI_HOME", ".") / ".gemini" / "settings.json"
    return Layout("Gemini CLI", settings, settings, ("BeforeTool", "BeforeAgent"), ("AfterTool",))


class Settings:
    """One JSON or TOML file. Change `values`, then `save`. `lenient` JSON may have comments and trailing commas."""

    def __init__(self, path: Path, lenient: bool = False) -> None:
        self.path = path
        # Only Gemini reads comments. Another host would skip the whole file, and our hooks with it.
        self._commented = lenient or path.parent.name == ".gemini"
        try:
            self._stored = self._read()
            stored = self._stored.decode("utf-8-sig")
            self._line_end = "\r\n" if "\r\n" in stored else "\n"
            self._text = stored.replace("\r\n", "\n")
            if lenient and not self._is_toml:
                self._text = without_trailing_commas(self._text)
            self.values: Any = self._parse()
        except (ValueError, RecursionError, TOMLKitError) as error:
            # Only the place is named, since the text there may be a key.
            line = getattr(error, "lineno", 0) or getattr(error, "line", 0)
            cause = "is not UTF-8" if isinstance(error, UnicodeError) else "cannot be read"
            place = f" at line {line}" if line else ""
            raise Invalid("bad_settings", f"{path} {cause}{place}. Mend it, then try again.") from None
        if not isinstance(self.values, dict):
            raise Invalid("bad_settings", f"{path} must hold one JSON object. Mend it, then try again.")

    def get(self, *keys: str) -> Any:
        found = self.values
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def listed(self, *keys: str) -> list[Any]:
        found = self.get(*keys)
        if not isinstance(found, list | None):
            raise self._misshapen(keys, "a list")
        return list(found or ())

    def put(self, *keys: str, value: object) -> None:
        """None or an empty list removes the key, and with it each table that this leaves empty."""
        if value is None or value == []:
            for depth in range(len(keys), 0, -1):
                table = self.get(*keys[: depth - 1])
                if not isinstance(table, dict) or keys[depth - 1] not in table:
                    break
                del table[keys[depth - 1]]
                if table:
                    break
        elif self.get(*keys) != value:
            for depth in range(1, len(keys)):
                if self.get(*keys[:depth]) is None:
                    self.get(*keys[: depth - 1])[keys[depth - 1]] = {}
                elif not isinstance(self.get(*keys[:depth]), dict):
                    raise self._misshapen(keys[:depth], "a table of settings")
            self.get(*keys[:-1])[keys[-1]] = self._fitted(keys, value)

    def save(self) -> None:
        if self.values == self._parse():
            return
        text = tomlkit.dumps(self.values) if self._is_toml else json_edits.rewritten(self._json, self.values)
        if self._is_toml and tomlkit.parse(text).unwrap() != self.values.unwrap():
            raise Invalid("bad_settings", f"{self.path} cannot be changed safely. Give each of its tables a [header].")
        # A running host rewrites its files as it pleases.
        if self._read() != self._stored:
            raise Invalid("file_changed", f"{self.path} changed meanwhile, so it was left alone. Try again.")
        # Settings are often a link into a repository of dotfiles.
        target = self.path.resolve()
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else PRIVATE
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_durably(target, text.replace("\n", self._line_end).encode(), mode=mode)
        except OSError as error:
            raise Invalid(
                "bad_settings", f"Cannot write {target}: {error.strerror}. Allow that, then try again."
            ) from None

    def _read(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                stored = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise Invalid("bad_settings", f"Cannot read {self.path}: {error.strerror}. Mend that first.") from None
        if len(stored) > MAX_BYTES:
            raise Invalid(
                "bad_settings", f"{self.path} is over {MAX_BYTES >> 20} MiB. Check that it is the right file."
            )
        return stored

    @property
    def _is_toml(self) -> bool:
        return self.path.suffix.lower() == ".toml"

    @property
    def _json(self) -> str:
        return self._text if self._text.strip() else "{}\n"

    def _fitted(self, keys: tuple[str, ...], value: object) -> object:
        """Written with a header among TOML's dotted keys, a table would take in the keys that follow it."""
        dotted = self._is_toml and any(re.search(rf"(?m)^[ \t]*{key}[ \t]*[.=]", self._text) for key in keys[:-1])
        if not (dotted and isinstance(value, dict)):
            return value
        table = tomlkit.inline_table()
        table.update(value)
        return table

    def _parse(self) -> Any:
        if self._is_toml:
            return tomlkit.parse(self._text)
        return json.loads(without_comments(self._json) if self._commented else self._json)

    def _misshapen(self, keys: tuple[str, ...], shape: str) -> Invalid:
        return Invalid("bad_settings", f"In {self.path}, {'.'.join(keys)} must be {shape}. Mend it, then try again.")
