"""A tool's context without the gate, for testing tools on their own."""

import threading
import uuid
from dataclasses import replace
from pathlib import Path

from agents.confine.reach import Reach
from agents.errors import Refused
from agents.tools.base import Context
from vault.redactor import Redactor


class NoSecrets:
    """What a seat has when the vault is empty."""

    def check(self, name, host, port):
        raise Refused("unknown_secret", f"There is no secret named {name}.")

    def reveal(self, name, host, port):
        self.check(name, host, port)


def make_context(workspace, data_folder, **overrides):
    """The context of a new action, with an action folder of its own."""
    data_folder = Path(data_folder).resolve()
    context = Context(
        seat="builder",
        workspace=Path(workspace).resolve(),
        data_folder=data_folder,
        seat_folder=data_folder / "seats" / "builder",
        action_folder=data_folder / "actions" / uuid.uuid4().hex,
        reach=Reach(),
        redactor=Redactor(),
        secrets=NoSecrets(),
        hidden=None,
        permits=lambda touch: True,
        cancelled=threading.Event(),
        progress=lambda text: None,
    )
    return replace(context, **overrides)
