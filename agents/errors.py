"""What can go wrong. Each error has a stable code, and a message that names the cause and the next step."""


class Problem(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Invalid(Problem):
    """The request is wrong in itself, so nothing was created or changed."""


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
