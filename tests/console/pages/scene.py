"""A console on an ordinary working day, filled through the real gate."""

from tests.support.hooks import repository

RETRY = '''"""Calls that may fail for a moment."""

import time


def retry(call, attempts=3, delay=0.5):
    for attempt in range(attempts):
        try:
            return call()
        except ConnectionError:
            time.sleep(delay)
    return None
'''
FIXED = """        except ConnectionError:
            if attempt == attempts - 1:
                raise
            time.sleep(delay * 2**attempt)
"""
TEST = """import unittest

from shop.retry import retry


class Retries(unittest.TestCase):
    def test_the_last_error_is_raised(self):
        def down():
            raise ConnectionError

        self.assertRaises(ConnectionError, retry, down, delay=0)
"""
PROJECT = {
    "shop/retry.py": RETRY,
    "shop/orders.py": "from shop.retry import retry\n\n\ndef fetch(api):\n    return retry(api.orders, attempts=3)\n",
    "shop/config.py": 'API = "https://api.example.com"\nRETRY_LIMIT = 3\nTIMEOUT = 10\n',
    "docs/retries.md": "# Retries\n\nA call is tried RETRY_LIMIT times.\nThe wait between tries is fixed.\n",
    ".env": "KEY=value\n",
}


def fill(console):
    """The seats, by name. The web request stays pending, so it is never sent."""
    presets = {"builder": "ask", "docs": "autonomous", "release": "ask", "reviewer": "read-only"}
    seats = {
        name: console.seat(PROJECT, name=name, preset=preset, workspace=console.folder / name / "shop")
        for name, preset in presets.items()
    }
    for seat in seats.values():
        seat.api.headers["Seatwarden-Run"] = "fix the retries"
        seat.act("files.list")
        seat.act("files.search", pattern="retry")
        seat.act("files.read", path="shop/retry.py")
    builder, docs, release, reviewer = seats.values()

    reviewer.act("files.read", path=".env")
    docs.act("files.edit", path="docs/retries.md", old="is fixed", new="doubles each time")
    builder.act_approved("files.edit", path="shop/orders.py", old="attempts=3", new="attempts=5")
    builder.act("shell.run", command="grep -rn RETRY_LIMIT .")

    builder.act("shell.run", command="sed -i s/RETRY_LIMIT/MAX_ATTEMPTS/ shop/*.py docs/*.md")
    builder.act("files.edit", path="shop/retry.py", old=RETRY[RETRY.index("        except") :], new=FIXED)
    release.act("files.create", path="CHANGELOG.md", text="# Changes\n\n- Retries back off, and fail aloud.\n")
    release.act("web.request", method="POST", url="https://ci.example.com/builds", body={"branch": "main"})
    release.act("files.delete", path="docs/retries.md")
    console.call("POST", "/seats/reviewer/pause")
    return seats


def submit_draft(console):
    """The id of a draft that waits for review."""
    workspace = repository(console.folder / "shop", PROJECT | {".gitignore": ".env\n__pycache__\n"})
    seat = console.seat(name="fixer", preset="draft", workspace=workspace)
    seat.act("files.edit", path="shop/retry.py", old=RETRY[RETRY.index("        except") :], new=FIXED)
    seat.act("files.edit", path="docs/retries.md", old="is fixed", new="doubles each time")
    seat.act("files.create", path="test_retry.py", text=TEST)
    seat.act("shell.run", command="python3 -m unittest")
    seat.act("shell.run", command="git add -A && git commit -qm 'Back off between retries'")
    summary = "The wait now doubles, and the last error is raised instead of returning None."
    seat.act("draft.submit", title="Make retries back off and fail aloud", summary=summary)
    return console.items("/drafts")[0]["id"]
