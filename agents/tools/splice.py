"""The type that describes an edit by the lines that it replaces, by which two edits are checked for overlap."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Splice:
    # Hashes of the file's place, mode and bytes, before the edit and after it.
    before: str
    after: str
    # The lines that go, counted from 0 and without `end`.
    start: int
    end: int
    # How many lines take their place, and the hash of those.
    added: int
    lines: str

    def start_after(self, other: "Splice", start: int) -> int | None:
        """Where this one, now at `start`, begins once the other is made. None if the two overlap."""
        is_above, is_below = other.end <= start, other.start >= start + self.end - self.start
        # Both hold only for two insertions at one place, whose order nobody has seen.
        if is_above == is_below:
            return None
        return start + other.added - (other.end - other.start) if is_above else start
