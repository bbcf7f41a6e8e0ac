import os


def prepare() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
