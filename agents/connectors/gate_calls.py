"""What a running connector needs of the gate, which lies above it and fills these in as the console starts."""

import threading
from collections.abc import Callable

from agents.confine.egress.gatekeeper import Gatekeeper
from agents.tools.base import Json

# Makes the gatekeeper of a connector's proxy, given its name and an event that is set when its sandbox has ended.
gatekeeper: Callable[[str, threading.Event], Gatekeeper]
# Puts a question to the operator in a run, and waits for MCP's result of it. Setting either event withdraws it.
ask_operator: Callable[[str, Json, threading.Event, threading.Event], Json]
