"""The type of a SHA-256 hash with which the operator pins a file."""

import re
from typing import Annotated

from pydantic import AfterValidator


def _checked(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise ValueError("give the 64 hex digits that sha256sum prints for the file")
    # PowerShell prints them in capitals.
    return text.lower()


Sha256 = Annotated[str, AfterValidator(_checked)]
