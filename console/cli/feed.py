"""Keeps a live copy of the approval queue for `approvals watch`.

The WebSocket only signals when to reload the queue, and is reconnected if it breaks.
"""

import json
import os
import threading
import time
from contextlib import suppress

from agents.errors import Problem
from console.cli.output import Item
from console.local import api_client
from vault.errors import VaultError

RECONNECT_SECONDS = 1


def _key(card: Item) -> str:
    return f"{card['id']}{card['digest']}"


class Feed:
    """It is ready for `select` whenever the queue may have changed."""

    def __init__(self, seat: str | None) -> None:
        self._seat = seat
        self._bell, self._ringer = os.pipe()
        self.cards: dict[str, Item] = {}
        # A wrong seat or token, or no console, is an error now. Later it is waited out.
        self.cards = self._read()
        self.connected = True
        threading.Thread(target=self._listen, daemon=True).start()

    def fileno(self) -> int:
        return self._bell

    def update(self) -> None:
        """Wait for a change, and take it in."""
        os.read(self._bell, 4096)
        self.refresh()

    def refresh(self) -> None:
        try:
            self.cards, self.connected = self._read(), True
        except (Problem, VaultError):
            self.connected = False

    def _read(self) -> dict[str, Item]:
        """By id and digest, since an action that comes back with other contents is another card."""
        cards = filter(None, map(self._whole, api_client.listing("/approvals", seat=self._seat)))
        return {_key(card): card for card in cards}

    def _whole(self, card: Item) -> Item | None:
        """The list has only the first files of a large card. None if it has just been answered."""
        if not card["more_files"]:
            return card
        if known := self.cards.get(_key(card)):
            return card | {"preview": known["preview"]}
        try:
            whole: Item = api_client.call("GET", api_client.route("/approvals/{}", card["id"]))
        except Problem as problem:
            if problem.code != "already_decided":
                raise
            return None
        return whole

    def _listen(self) -> None:
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        while True:
            with suppress(Problem, VaultError, OSError, WebSocketException):
                url = f"ws{api_client.console_url().removeprefix('http')}/live"
                headers = {"Authorization": f"Bearer {api_client.operator_token()}"}
                with connect(url, additional_headers=headers, proxy=None, max_size=None) as socket:
                    self._ring()
                    for message in socket:
                        if {"approvals", "vault"}.intersection(json.loads(message)["topics"]):
                            self._ring()
            self._ring()
            time.sleep(RECONNECT_SECONDS)

    def _ring(self) -> None:
        os.write(self._ringer, b".")
