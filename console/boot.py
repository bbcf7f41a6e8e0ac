"""Selects the console's settings module and sets Django up."""

import os


def prepare() -> None:
    # Set outright: a value left over from the operator's own Django project must not apply here.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"


def setup() -> None:
    import django

    prepare()
    django.setup()
