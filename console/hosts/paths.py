"""The path that a host will open, given the one that its model wrote.

Each host rewrites a path after the hook has answered. The same is done here first, so that the real target is judged.
"""

import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote

from agents.advice import paths
from console.hosts.protocol import HookIn

# What JavaScript's trim() removes.
_SPACE = re.compile(r"[\s\ufeff]")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_GEMINI_FILE_TOOLS = ("read_file", "replace", "write_file")


def as_opened(call: HookIn, path: str) -> str:
    if call.host == "claude-code":
        path = path.strip("".join(set(_SPACE.findall(path))))
        if path == "~" or path.startswith("~/"):
            return f"~/{posixpath.normpath(path[1:].lstrip('/'))}"
    if (
        call.host == "gemini"
        and call.tool in _GEMINI_FILE_TOOLS
        and path.startswith("@")
        and not call.at_sign_is_literal
    ):
        path = path[1:].lstrip("/\\") or path
    if call.host == "gemini" and call.tool != "list_directory":
        path = _decoded(posixpath.normpath(posixpath.join(call.cwd, path))) or path
    return paths.by_text(path)


def doubt(call: HookIn, opened: str) -> str:
    """Why it cannot be told which file the host will open, if it cannot."""
    if call.host != "gemini" or call.tool not in _GEMINI_FILE_TOOLS:
        return ""
    if _decoded(posixpath.join(call.cwd, opened)):
        return "Gemini CLI may decode the % escapes in this path once or twice. Use a shell command for this file."
    if call.in_editor and not call.input["file_path"].startswith("/"):
        return "In an editor, Gemini CLI may start a relative path from another folder. Give the absolute path."
    return ""


def _decoded(path: str) -> str:
    """As by decodeURIComponent. Empty where that changes nothing or fails, and Gemini keeps the path as it is."""
    if _ESCAPE.search(path) and not _STRAY_PERCENT.search(path):
        with suppress(UnicodeDecodeError):
            return unquote(path, errors="strict")
    return ""
