"""Defines `Bounds`: the paths, hosts and secrets to which one action is held, whatever policy would allow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from agents.policy.touches import Effect, Kind, Touch


@dataclass(frozen=True)
class Bounds:
    # Where they come from, as the subject of a sentence: "The manifest of wasm.notes".
    source: str
    # Files and folders relative to the workspace, with "." for all of it. What may be written may also be read.
    read: Sequence[str] = ()
    write: Sequence[str] = ()
    hosts: Sequence[str] = ()
    secrets: Sequence[str] = ()

    def applied_to(self, touch: Touch, secrets: Collection[str] = ()) -> Touch:
        """The touch, made one that the floor denies if it or a secret that it sends is out of bounds."""
        if touch.never:
            return touch
        if unnamed := set(secrets).difference(self.secrets):
            return replace(touch, never=f"{self.source} does not name the secret {min(unnamed)}.")
        if touch.kind is Kind.URL and (host := touch.scope.removeprefix("host:")):
            return touch if host in self.hosts else replace(touch, never=f"{self.source} does not name {host}.")
        reads = touch.effect is Effect.READ
        places = (*self.read, *self.write) if reads else self.write
        if touch.kind is Kind.PATH and any(_holds(place, touch.target) for place in places):
            return touch
        return replace(touch, never=f"{self.source} does not let it {'read' if reads else 'change'} that.")


def _holds(place: str, path: str) -> bool:
    return not path.startswith("/") and (place == "." or f"{path}/".startswith(f"{place}/"))
