"""The stop signal for work that the operator has no way to stop."""

import threading

NEVER_STOPPED = threading.Event()
