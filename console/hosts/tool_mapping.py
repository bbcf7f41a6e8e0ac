"""Translates each host's tool names and arguments to Seatwarden's, so that one policy covers them all.

A tool that is not known here needs approval by default.
"""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from agents.confine import floor
from agents.errors import Invalid
from agents.mcp_protocol import Method
from console.hosts import paths
from console.hosts.protocol import HookIn

SERVER = "seatwarden"
UNQUOTED_SCRIPT = "Gemini CLI would run all that follows -c as the command. Leave the shell out, or quote its script."
SKILLS_UNHOOKED = (
    "A skill can run commands, and Seatwarden's hook for those is not installed yet. "
    "Tell the user to run `seatwarden connect claude-code` again, with the same options."
)


@dataclass(frozen=True)
class OwnToolCall:
    """One of our own tools, which the gate judges when it arrives over MCP."""

    alias: str
    # What the request will hold, where that is not the host's own input.
    arguments: dict[str, Any] | None = None


@dataclass(frozen=True)
class MappedCall:
    tool: str
    args: dict[str, Any]
    # Where the call runs, if not in the host's own folder.
    folder: str = ""
    # Why it cannot be let through, whatever policy says.
    refusal: str = ""


# The host's tool -> ours, and the host's arguments under our names. A "?" marks one that may be missing.
_TOOLS = {
    "claude-code": {
        "Bash": ("shell.run", "command=command"),
        "Monitor": ("shell.run", "command=command"),
        "Read": ("files.read", "path=file_path"),
        "Glob": ("files.list", "path=path? glob=pattern"),
        "Grep": ("files.search", "path=path? pattern=pattern glob=glob?"),
        "Write": ("files.create", "path=file_path text=content"),
        "Edit": ("files.edit", "path=file_path old=old_string new=new_string all=replace_all?"),
        "NotebookEdit": ("files.edit", "path=notebook_path cell=cell_id? how=edit_mode? source=new_source?"),
        "WebFetch": ("web.fetch", "url=url"),
        "WebSearch": ("web.search", "query=query"),
    },
    "codex": {
        "Bash": ("shell.run", "command=command"),
        "apply_patch": ("files.edit", "patch=command"),
        "view_image": ("files.read", "path=path"),
    },
    "gemini": {
        "run_shell_command": ("shell.run", "command=command folder=dir_path?"),
        "read_file": ("files.read", "path=file_path"),
        "list_directory": ("files.list", "path=dir_path?"),
        "glob": ("files.list", "path=dir_path? glob=pattern"),
        "grep_search": ("files.search", "path=dir_path? pattern=pattern glob=include_pattern?"),
        "write_file": ("files.create", "path=file_path text=content"),
        "replace": ("files.edit", "path=file_path old=old_string new=new_string all=allow_multiple?"),
        "web_fetch": ("web.fetch", "prompt=prompt? url=url?"),
        "google_web_search": ("web.search", "query=query"),
    },
}
_BOOKKEEPING = {
    "claude-code": re.compile(
        r"Agent|AskUserQuestion|Cron(Delete|List)|(Enter|Exit)PlanMode|ListAgents|ListMcpResources(Tool)?|ProposeGoal"
        r"|RefreshMcpTools|ReportFindings|ScheduleWakeup|Task(Create|Get|List|Output|Stop|Update)?|TodoWrite|ToolSearch"
    ),
    # Codex writes a tool's namespace before its name, with nothing between them.
    "codex": re.compile(
        r"(collaboration|multi_agent_v1)?((close|interrupt|resume|spawn|wait)_agent|list_agent(s|_models)|send_input)"
        r"|collaboration(followup_task|send_message)|clock(curr_time|sleep)|(create|get|update)_goal"
        r"|get_context_remaining|list_mcp_resource(s|_templates)|new_context|request_user_input(_async)?"
        r"|send_message_to_user_async|tool_search|update_plan|wait_for_environment"
    ),
    "gemini": re.compile(
        r"activate_skill|ask_user|cli_help|codebase_investigator|complete_task|(enter|exit)_plan_mode|generalist"
        r"|get_internal_docs|invoke_agent|list_background_processes|list_mcp_resources|read_background_output"
        r"|tracker_(add_dependency|(create|get|update)_task|list_tasks|visualize)|update_topic|write_todos"
    ),
}
_RESOURCE_READERS = ("ReadMcpResource", "ReadMcpResourceTool", "read_mcp_resource")
_SUB_AGENT_ID = re.compile(r"a([\w-]{1,63}-)?[0-9a-f]{16}")
_MCP = re.compile(r"mcp__(.+?)__(.+)")
_PATH_WORD = re.compile(r"""[^\s"'@#,]+""")
# Gemini takes off each `sh -c` at the start of a line. A shell would run only the first word after an unquoted one.
_UNQUOTED_SCRIPT = re.compile(r"""(?i)(\s*+["']?(\S*/)?(ba|z)?sh\s++-c\s++)++[^\s"';&|]++[ \t]++[^;&|]""")
_PATCH_BY_SHELL = re.compile(r"apply_patch <<'(\w+)'\n((?:(?!\1\n).*\n)+)\1\n?")


def translate(call: HookIn) -> MappedCall | OwnToolCall | None:
    """None for bookkeeping, which changes nothing outside the conversation or whose own steps come through the hook."""
    if named := _server_and_tool(call):
        return OwnToolCall(named[1]) if named[0] == SERVER else MappedCall(tool_name("mcp", *named), call.input)
    if uri := _own_resource(call):
        return OwnToolCall(Method.READ, {"uri": uri})
    if (call.host, call.tool) == ("claude-code", "Skill"):
        return _skill(call)
    if _BOOKKEEPING[call.host].fullmatch(call.tool) or _stays_in_conversation(call):
        return None
    if (call.host, call.tool) == ("codex", "Bash") and (
        shell := _PATCH_BY_SHELL.fullmatch(str(call.input.get("command")))
    ):
        return MappedCall("files.edit", {"patch": shell[2].removesuffix("\n")})
    if call.tool not in _TOOLS[call.host]:
        return MappedCall(tool_name("host", call.tool), call.input)
    tool, fields = _TOOLS[call.host][call.tool]
    args = {}
    for ours, theirs in (field.split("=") for field in fields.split()):
        value = call.input.get(theirs.removesuffix("?"))
        if isinstance(value, bool if ours == "all" else str):
            args[ours] = value
        elif value is not None or not theirs.endswith("?"):
            raise Invalid("bad_arguments", f"{call.tool} came without a usable {theirs.removesuffix('?')}. Resend it.")
    if tool == "files.search":
        args |= _search_output(call)
    folder = str(args.pop("folder", ""))
    if path := args.get("path"):
        args["path"] = opened = paths.as_opened(call, str(path))
        return MappedCall(tool, args, refusal=paths.doubt(call, opened))
    unwrapped = call.host == "gemini" and _UNQUOTED_SCRIPT.match(str(args.get("command", "")))
    return MappedCall(tool, args, folder, UNQUOTED_SCRIPT if unwrapped else "")


def _stays_in_conversation(call: HookIn) -> bool:
    """With other arguments, these tools of Claude Code outlast the session, reach another one or remove a worktree."""
    match call.host, call.tool:
        case "claude-code", "CronCreate":
            return not call.input.get("durable")
        case "claude-code", "SendMessage":
            return bool(_SUB_AGENT_ID.fullmatch(str(call.input.get("to"))))
        case "claude-code", "EnterWorktree":
            return not call.input.get("path")
        case "claude-code", "ExitWorktree":
            return call.input.get("action") == "keep"
    return False


def _search_output(call: HookIn) -> dict[str, str]:
    """What a search prints, if not just the matching lines of the files that git does not ignore."""
    given = call.input
    if given.get("names_only") is True or (call.host == "claude-code" and given.get("output_mode") != "content"):
        return {"shows": "names"}
    around = any(given.get(name) for name in ("-A", "-B", "-C", "context", "after", "before", "multiline"))
    # Gemini adds the lines around a match by itself where there are few matches.
    shows = {"shows": "context"} if around or call.host == "gemini" else {}
    return shows | {"ignored": "read"} if given.get("no_ignore") else shows


def _skill(call: HookIn) -> MappedCall | None:
    """A skill whose text says `@$ARGUMENTS` attaches the file that its arguments name, and no hook sees that."""
    words = _PATH_WORD.findall(str(call.input.get("args") or ""))
    named = (posixpath.normpath(posixpath.join(call.cwd, word)) for word in words if "/" in word.lstrip("/"))
    outside = any(not f"{path}/".startswith(f"{call.root}/") for path in named)
    if call.skills_unhooked or outside or any(word.startswith("~/") or floor.is_credential(word) for word in words):
        return MappedCall(
            tool_name("host", call.tool), call.input, refusal=SKILLS_UNHOOKED if call.skills_unhooked else ""
        )
    return None


def _own_resource(call: HookIn) -> str:
    """The URI, if the host's own tool for MCP resources reads one of ours. Gemini CLI writes the server before it."""
    uri = call.input.get("uri")
    if call.tool not in _RESOURCE_READERS or not isinstance(uri, str):
        return ""
    server, _, uri = uri.partition(":") if call.host == "gemini" else (call.input.get("server"), "", uri)
    return uri if server == SERVER else ""


def _server_and_tool(call: HookIn) -> tuple[str, str] | None:
    match = _MCP.fullmatch(call.tool)
    return call.server or (match and (match[1], match[2])) or None


def tool_name(*parts: str) -> str:
    """A name goes into the audit's labels and into rules as it is, so it is kept plain."""
    return ".".join(re.sub(r"[^A-Za-z0-9_-]", "_", part)[:80] for part in parts)
