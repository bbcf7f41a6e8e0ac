#!/usr/bin/env python
"""Django's management commands, on the data folder that `seatwarden up` uses."""

import sys

from django.core.management import execute_from_command_line

from console import boot, home

if __name__ == "__main__":
    home.create()
    boot.prepare()
    execute_from_command_line(sys.argv)
