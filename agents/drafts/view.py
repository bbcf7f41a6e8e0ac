"""Builds the sandbox's view of a draft: its layers at the workspace's real path, with its own home and /tmp."""

import os
from dataclasses import replace
from pathlib import Path

from django.conf import settings

from agents.confine.draft.store import SHARED_OBJECTS, Store
from agents.confine.reach import Reach
from agents.confine.sandbox.caches import link_caches
from agents.confine.sandbox.git_setup import set_up_git
from agents.confine.sandbox.jvm_mirrors import with_jvm_mirrors
from agents.confine.sandbox.seat_view import seat_view
from agents.confine.sandbox.view import Overlay, View
from vault.redactor import Redactor


def draft_view(store: Store, seat: str, reach: Reach, redactor: Redactor) -> View:
    """Call it only while no process of the draft runs."""
    store.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A command may have taken away its own right to enter these.
    for folder in (store.upper, store.home, store.tmp):
        folder.chmod(folder.stat().st_mode | 0o700)
    *above, lowest = store.lowers
    layers = tuple(os.path.relpath(layer, store.folder) for layer in above)
    overlay = Overlay(store.workspace, layers, store.upper.name, store.work.name, source=lowest)
    view = with_jvm_mirrors(seat_view(store.folder, (overlay,), reach, settings.HOME, store.home), redactor)
    link_caches(store.home, view)
    view = set_up_git(replace(view, temporary=store.tmp), seat, settings.HOME, redactor).view
    # The draft has its own copy of all the objects that the workspace borrows.
    return replace(view, borrowed=(), read_only=_shared_objects(store))


def _shared_objects(store: Store) -> dict[Path, Path]:
    """Git touches a pack that holds an object which it is about to write, and an overlay would copy the whole pack."""
    inside = Path(".git", SHARED_OBJECTS)
    on_the_way = [store.upper / each for each in (*reversed(inside.parents), inside)]
    is_blocked = any(os.path.islink(each) or (os.path.exists(each) and not os.path.isdir(each)) for each in on_the_way)
    is_open = all(os.access(each, os.X_OK) for each in on_the_way if os.path.exists(each))
    if len(store.shared_objects) != 1 or is_blocked or not is_open or not os.path.isdir(store.upper / ".git"):
        return {}
    return {store.workspace / inside: store.shared_objects[0]}
