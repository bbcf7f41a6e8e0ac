"""Lists the parts of a layer, and names the layer by a hash of what they hold.

A link is decided by its name and inode, which cannot change unless its folder does. So parts that are only linked are
listed once, and after that only their folders are looked at.
"""

import hashlib
import marshal
import os
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agents import progress
from agents.confine.credentials import stamps
from agents.confine.draft.walking import Listing, walk
from agents.confine.sandbox.stage import OPAQUE

MAX_NAMES_KEPT = 8
# A folder that changed this recently could change again and keep its time.
SETTLED_NS = stamps.COARSE_TICK_NS


class Part(NamedTuple):
    """The folder `top` of `root`, to be shown at `place`."""

    root: Path
    top: str
    place: str
    # Takes a folder's prefix below `root`, and a name in it.
    leaves_out: Callable[[str, str], bool]
    # For the files of a draft, which its agent could rewrite in place.
    is_copied: bool = False
    # If there is one, it is equal for two parts of a folder only if they leave out the same.
    rules: Hashable = None

    def listings(self) -> Iterator[Listing]:
        leaves_out = self.leaves_out
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for listing in walk(self.root, self.top):
                prefix = listing.prefix
                # In this order git's loose objects come before its packs, into which `git gc` moves them.
                listing.folders[:] = sorted(name for name in listing.folders if not leaves_out(prefix, name))
                listing.others[:] = [each for each in listing.others if not leaves_out(prefix, each.name)]
                yield listing


class Listed(NamedTuple):
    """One folder of a part."""

    part: Part
    prefix: str
    # The files and links that can get a hard link, and all other entries but folders.
    # Each group is joined by slashes, which takes far less memory than a list.
    linked: str
    others: str
    # In a parent draft's folder this says that the layers below do not show.
    opaque: bytes


# Each name, with the stamps that the folders had when they were listed. Unless they are packed, so many small objects
# keep Python from giving back the memory around them.
_known: dict[Hashable, tuple[str, bytes]] = {}


def known_name(parts: Sequence[Part], device: int) -> str:
    """The name that `listed` last gave, if no folder has changed since. Otherwise ""."""
    name, folders = _known.get(_key(parts, device), ("", b""))
    return "" if not name or stamps.changed(marshal.loads(folders)) else name


def listed(parts: Sequence[Part], device: int) -> tuple[str, list[Listed]]:
    """The name and the folders of a layer on this device.

    A link keeps its inode's number from being used again. A copy does not, so there the file's time counts too.
    """
    digest, settled = hashlib.sha256(), time.time_ns() - SETTLED_NS
    folders, vouching, expected = [], {}, len(parts)
    for part in parts:
        digest.update(os.fsencode(f"{part.root}\0{part.top}\0{part.place}\0"))
        for listing in progress.counted(f"checking {part.place}", part.listings(), lambda each: len(each.others)):
            status = os.fstat(listing.descriptor)
            is_linked = not part.is_copied and status.st_dev == device
            rows = sorted([f"{each.name}/{each.inode()}/{is_linked or _stamp(each)}" for each in listing.others])
            digest.update(os.fsencode("\0".join([listing.prefix, *rows, ""])))
            folders.append(_sorted_out(part, listing, is_linked))
            expected += len(listing.folders)
            if part.rules and is_linked and status.st_ctime_ns < settled:
                vouching[f"{part.root}/{listing.prefix[:-1]}"] = stamps.stamp_of(status, 0)
    name = digest.hexdigest()[:24]
    # A folder that could not be listed has no stamp either.
    if len(vouching) == expected:
        if len(_known) >= MAX_NAMES_KEPT:
            _known.clear()
        _known[_key(parts, device)] = name, marshal.dumps(vouching)
    return name, folders


def _key(parts: Sequence[Part], device: int) -> Hashable:
    return device, *((part.root, part.top, part.place, part.is_copied, part.rules) for part in parts)


def _sorted_out(part: Part, listing: Listing, is_linked: bool) -> Listed:
    linked: list[str] = []
    others: list[str] = []
    for entry in listing.others:
        is_plain = entry.is_file(follow_symlinks=False) or entry.is_symlink()
        (linked if is_linked and is_plain else others).append(entry.name)
    found = Listed(part, listing.prefix, "/".join(linked), "/".join(others), b"")
    with suppress(OSError):
        return found._replace(opaque=os.getxattr(listing.descriptor, OPAQUE)) if part.is_copied else found
    return found


def _stamp(entry: os.DirEntry[str]) -> int:
    with suppress(FileNotFoundError):
        return entry.stat(follow_symlinks=False).st_ctime_ns
    return 0
