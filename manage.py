#!/usr/bin/env python
"""Django's management commands, on the data folder that `seatwarden up` uses."""

import sys

from django.core.management import execute_from_command_line

from console import boot
from console.local import data_folder

if __name__ == "__main__":
    data_folder.create()
    boot.prepare()
    execute_from_command_line(sys.argv)
