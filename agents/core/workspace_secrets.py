"""The redactor for one seat: it masks the vault's values and those in the seat's own credential files.

An agent may write some of those files, such as `terraform.tfvars`, and so could choose what a mask covers. A card
therefore never hides a piece of a command behind such a mask, and says so where one stands for more than a word.
"""

import re
from pathlib import Path

import orjson

from agents.confine.credentials.names import may_hold_credentials
from agents.confine.credentials.values import Values, credential_values, for_call, last_seen
from agents.models import Action, Seat
from agents.policy.decisions import Preset
from agents.states import Status
from agents.tools.base import Json
from vault import store
from vault.redactor import Redactor, mask_of

_WIDE = re.compile(r"\b(rg|ag|ack)\b|grep\b.* -(\w*[rR]|-rec)|[*?]")
_MORE_THAN_A_WORD = re.compile(r"""[\s;&|<>()`$'"\\]""")


def for_seat(seat: Seat) -> Redactor:
    """It reads files, so it is not for use in a transaction."""
    return credential_values(seat.workspace).added_to(store.redactor())


def before(action: Action) -> Redactor:
    """For an action that is about to be judged or carried out. It reads files too."""
    if action.advised:
        # A host acts as soon as it has its answer, which comes once its hook has looked at the files.
        acting = action.sight["seen"] is not None and _may_read_anywhere(action.tool, action.exact_args)
    else:
        # A draft is a copy of the workspace as it was, so nothing new there can be read from it.
        acting = action.status == Status.RUNNING and not action.rehearsed and action.seat.preset != Preset.DRAFT
    return for_call(_root(action), action.tool, action.exact_args, acting=acting).added_to(store.redactor())


def after(action: Action) -> Redactor:
    """For what is recorded of an action. It reads no file."""
    return _values(action).added_to(store.redactor())


def masked_for_audit(payload: Json, action: Action) -> Json:
    """The audit's writer masks the vault's values itself, so with no others this has nothing to do."""
    return after(action).data(payload) if _values(action).by_label else payload


def hidden_command(action: Action) -> str:
    """The reason to refuse a command whose card could not show all that the shell would run, if there is one."""
    command = action.exact_args.get("command") if action.tool == "shell.run" else None
    if isinstance(command, str) and (label := _phrase_in(after(action).text(command), action)):
        return (
            f"The command holds the value of {label} from a credential file, which its card cannot show. "
            "Let the program read that file instead."
        )
    return ""


def with_warning(preview: Json, action: Action) -> Json:
    """A redacted preview, which warns if a mask on it could stand for code."""
    if _values(action).by_label and (label := _phrase_in(orjson.dumps(preview).decode(), action)):
        warning = (
            f"{mask_of(label)} hides text with spaces or shell punctuation, which a credential file in the workspace "
            f"gives as {label.partition('@')[0]}. Check that a secret belongs there."
        )
        return preview | {"warnings": [*preview["warnings"], warning]}
    return preview


def _may_read_anywhere(tool: str, args: Json) -> bool:
    """Whether the call is worth a fresh look at every folder, for a credential file that is new."""
    if tool != "shell.run":
        return tool == "files.search"
    line = args["command"]
    return bool(_WIDE.search(line)) or any(map(may_hold_credentials, re.findall(r"[^\s;&|<>()'\"]+", line)))


def _phrase_in(redacted: str, action: Action) -> str:
    phrases = (label for label, value in _values(action).by_label.items() if _MORE_THAN_A_WORD.search(value))
    return next((label for label in phrases if mask_of(label) in redacted), "")


def _values(action: Action) -> Values:
    return last_seen(_root(action))


def _root(action: Action) -> Path:
    """A host may work in another worktree than its seat's own."""
    sight = action.sight if action.advised else None
    return Path(sight["root"]) if sight and sight["local"] else action.seat.workspace
