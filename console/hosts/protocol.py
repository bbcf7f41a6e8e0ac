"""The request and response schemas of the hook route.

The hook client does not import them. It builds plain dictionaries, so that it starts quickly.
"""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from agents.advice.file_facts import Seen

Host = Literal["claude-code", "codex", "gemini"]
Folder = Annotated[str, Field(pattern=r"^/", max_length=4096)]


class HookIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    host: Host
    stage: Literal["before", "after"]
    call_id: str = Field(max_length=200, description="Pairs a call's report with its request.")
    tool: str = Field(min_length=1, max_length=200, description="The host's own name for it.")
    input: dict[str, Any] = {}
    server: tuple[str, str] | None = Field(
        default=None, description="An MCP server and its tool, if the host names them."
    )
    cwd: Folder
    version: str = Field(default="", max_length=100, description="The host's, where the hook can tell it.")
    at_sign_is_literal: bool = Field(
        default=False, description="The path starts with @, and that is part of a file's name."
    )
    in_editor: bool = Field(default=False, description="The host was started from an editor's terminal.")
    skills_unhooked: bool = Field(default=False, description="No hook is installed for a skill's inline commands.")
    machine_token: str = Field(default="", description="Proposes a seat for the repository, if it has none.")
    repository: Folder | None = None
    root: Folder | None = Field(default=None, description="The worktree of that repository in which the call is made.")
    private: list[Folder] = Field(default=[], max_length=10, description="Seatwarden's own files on that machine.")
    seen: dict[str, Seen] | None = Field(default=None, description="The looks that the last reply asked for.")
    awaiting: str = Field(
        default="", max_length=100, description="A pending action to wait for, in place of a new request."
    )
    wait: float = Field(default=0, ge=0, le=60)
    error: str = Field(default="", description="After a call: how it failed, if it did.")


class Step(StrEnum):
    ALLOW = "allow"
    PASS = "pass"  # the host's own prompts decide
    DENY = "deny"
    LOOK = "look"  # send the call again with `seen`
    WAIT = "wait"  # send it again with `awaiting`
    AGAIN = "again"  # send it afresh


class HookOut(BaseModel):
    step: Step
    reason: str = ""
    look: list[str] = []
    skip: list[str] = Field(default=[], description="Folders that a look at a tree leaves out.")
    action: str = ""
    notice: str = Field(default="", description="One line for a desktop notification.")
