"""Selects the console's settings module and sets Django up."""

import os

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
# Smaller blocks, such as a request's body, are quicker to reuse than to map anew.
MAX_HEAP_BLOCK_BYTES = 4 << 20
MAX_SPARE_HEAP_BYTES = 16 << 20


def prepare() -> None:
    # Set outright: a value left over from the operator's own Django project must not apply here.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"


def setup() -> None:
    import django

    _keep_heap_small()
    prepare()
    django.setup()


def _keep_heap_small() -> None:
    import ctypes

    # Other C libraries have no such setting.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Glibc gives each thread a heap, and each would stay as large as the largest card that its thread has read.
        mallopt(M_ARENA_MAX, 1)
        # Once it has freed a large block, it would put others of that size in the heap, where they leave holes.
        mallopt(M_MMAP_THRESHOLD, MAX_HEAP_BLOCK_BYTES)
        mallopt(M_TRIM_THRESHOLD, MAX_SPARE_HEAP_BYTES)
