"""Selects the console's settings module and sets Django up."""

import os

M_ARENA_MAX = -8


def prepare() -> None:
    # Set outright: a value left over from the operator's own Django project must not apply here.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"


def setup() -> None:
    import django

    _share_one_heap()
    prepare()
    django.setup()


def _share_one_heap() -> None:
    """Glibc gives each thread a heap, and each would stay as large as the largest card that its thread has read."""
    import ctypes

    # Other C libraries have no such setting.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
