"""Approves a `secrets.request` card with the secret value that the operator supplied.

The value is stored in the same transaction as the approval, and never replaces an existing secret.
"""

from agents.errors import Conflict, Invalid
from agents.gate import approvals
from agents.gate.approvals import Answer, Scope
from agents.models import Action
from agents.secrets import manage
from agents.tools.secrets.request import TOOL
from audit.transaction import transactional
from vault import changes
from vault.bindings import Bindings
from vault.masterkey import MasterKey
from vault.validation import check_secret


def give(action_id: str, answer: Answer, value: str) -> Action:
    """Approve the card. The secret goes to the hosts that it shows, and serves the seat that asked."""
    action = approvals.get(action_id)
    if action.tool != TOOL.name:
        raise Invalid("bad_value", "value: this card does not ask for a secret. Leave it out.")
    if answer.args is not None or answer.scope != Scope.ONCE:
        raise Invalid("bad_value", "value: it answers this one card as it stands. Leave out `args` and `scope`.")
    check_secret(action.args["name"], value)
    return _give(changes.writing_key(), action, answer, value)


@transactional
def _give(key: MasterKey, action: Action, answer: Answer, value: str) -> Action:
    name, hosts = action.args["name"], action.args["hosts"]
    if manage.find(name):
        raise Conflict(
            "secret_exists", f"{name} was stored meanwhile, and a card never replaces a secret. Approve with no value."
        )
    manage.put(key, name, value, Bindings.parse(hosts, [action.seat.name]), action=action)
    return approvals.approve(action.id, answer)
