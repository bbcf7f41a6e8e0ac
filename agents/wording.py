"""Phrases that cards and the command line share."""


def counted(number: int, noun: str) -> str:
    """Such as "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
