"""Log formatters that redact secrets and escape characters that are unsafe in a terminal."""

import json
import logging
import os
from datetime import UTC, datetime

from agents.errors import Invalid
from console.local.escape import visible

VARIABLE = "SEATWARDEN_LOG_FORMAT"


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return visible(_redacted(super().format(record)))


class JsonFormatter(logging.Formatter):
    """One object a line, in ASCII. A traceback is part of the message."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        about = {"time": time, "level": record.levelname.lower(), "logger": record.name, "pid": record.process}
        return json.dumps(about | {"message": _redacted(super().format(record))})


def formatter_settings() -> dict[str, object]:
    match os.environ.get(VARIABLE) or "text":
        case "text":
            return {"()": RedactingFormatter, "fmt": "%(asctime)s %(name)s: %(message)s"}
        case "json":
            return {"()": JsonFormatter}
    raise Invalid("bad_log_format", f"{VARIABLE} is neither text nor json. Set it to one of them.")


def _redacted(text: str) -> str:
    # Logging is set up before the apps, and so before the vault's models can be imported.
    from vault import store

    return store.redactor().text(text)
