"""Logs are an exit like any other: redacted, and safe to show in a terminal."""

import logging

from console.visible import visible


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Logging is set up before the apps, and so before the vault's models can be imported.
        from vault import store

        return visible(store.redactor().text(super().format(record)))
