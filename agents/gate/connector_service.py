"""Start-up and shutdown of connectors. None is started before it is needed, and all stop with the console."""

from agents.connectors import catalog, gate_calls, link_registry, questions
from agents.core import actions, pubsub
from agents.core.pubsub import Notice, Topic
from agents.gate import question_cards
from agents.gate.outbound.connectors import ConnectorKeeper
from agents.states import Status


def start() -> None:
    gate_calls.gatekeeper, gate_calls.ask_operator = ConnectorKeeper, question_cards.ask
    # Read now, so that the first request finds it in memory.
    catalog.current()
    asked = actions.in_status(Status.PENDING).filter(lane=questions.LANE)
    actions.cancel_all(asked, "The call that asked this ended with the console.")
    pubsub.listeners.append(_follow_vault)


def stop() -> None:
    pubsub.listeners.remove(_follow_vault)
    link_registry.close_all()


def _follow_vault(notice: Notice) -> None:
    if notice.topic is Topic.VAULT:
        link_registry.wake_all()
