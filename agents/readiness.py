"""An approval is used once, so one that could only fail is refused beforehand, and its card stays."""

from agents import safekeeping
from agents.errors import Conflict
from agents.models import Action
from agents.remote import tools as remote
from agents.tools.secrets.request import TOOL as SECRET_REQUEST
from vault import store


def lacks_secret(action: Action) -> bool:
    """Whether the card asks for a secret that is not yet stored."""
    return action.tool == SECRET_REQUEST.name and not safekeeping.find(action.args["name"])


def require(action: Action) -> None:
    if store.sealed() and not action.advised:
        raise Conflict(
            "sealed",
            "The vault is sealed, so the action could not run. Its card waits. Run `seatwarden secret unlock`.",
        )
    remote.require_reachable(action)
    if lacks_secret(action):
        raise Conflict("needs_value", "This card asks for a secret. Approve it with the value, or deny it.")
