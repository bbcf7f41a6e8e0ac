"""The exception types. Each error has a stable code, and a message that names the cause and the next step."""

from collections.abc import Mapping, Sequence

# The hook client imports this module, and `typing` would add a tenth to each of its calls.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_FAULTS_NAMED = 5


class Problem(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Invalid(Problem):
    """The request is wrong in itself, so nothing was created or changed."""

    @staticmethod
    def describe(faults: "Sequence[Mapping[str, Any]]", *parents: str) -> str:
        """Pydantic's faults as sentences that name each field. Values are left out, since one may be a secret."""
        return " ".join(
            f"{'.'.join(str(part)[:60] for part in (*parents, *fault['loc'])) or 'body'}: {_complaint(fault)}."
            for fault in faults[:MAX_FAULTS_NAMED]
        )


class NotFound(Problem):
    """It does not exist, or the caller may not know that it does."""


class Conflict(Problem):
    """The request was made for a state of things that no longer holds."""


class TooMany(Problem):
    """A limit on unfinished work is reached."""


class Refused(Problem):
    """The floor or a missing safeguard forbids the action, which ends `denied`."""


class Failed(Problem):
    """The action could not be done and had no effect, so it ends `failed`."""


class Uncertain(Problem):
    """Acting began and its outcome was lost, so the action ends `unknown`."""


def _complaint(fault: "Mapping[str, Any]") -> str:
    """Pydantic's own words, less those that are about Python."""
    if fault.get("type") in ("model_type", "model_attributes_type", "dict_type"):
        return "Input should be a JSON object"
    if fault.get("type") == "tuple_type":
        return "Input should be a list"
    return str(fault["msg"]).removeprefix("Value error, ").rstrip(".")
