"""Shows a desktop notification, if there is a desktop.

The text is only ever passed as an argument, and is never interpreted as script or markup.
"""

import html
import subprocess
import sys
from contextlib import suppress

TITLE = "Seatwarden"
_APPLESCRIPT = f'on run words\ndisplay notification (item 1 of words) with title "{TITLE}"\nend run'


def notify(text: str) -> None:
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLESCRIPT, "--", text]
    else:
        # The body is markup, in which notify-send also reads backslash escapes.
        body = html.escape(text, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--app-name", TITLE, "--", TITLE, body]
    with suppress(OSError):
        # With none of the hook's pipes, since a host waits for whoever holds them.
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
