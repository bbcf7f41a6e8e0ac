"""A command of the product on a real pseudo-terminal, with a person's keys."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager

import click

from tests.support.consoles import PATIENCE_SECONDS


class Terminal:
    def __init__(self, process, keyboard):
        self.process, self._keyboard, self._received, self._seen = process, keyboard, b"", 0

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    def expect(self, text):
        """All that is printed after the text last expected, up to the end of this one."""
        while (found := self._received.find(text.encode(), self._seen)) < 0:
            assert select.select([self._keyboard], [], [], PATIENCE_SECONDS)[0], f"no {text!r} in:\n{self.raw}"
            try:
                self.read()
            except OSError:
                raise AssertionError(f"it ended with no {text!r} in:\n{self.raw}") from None
        start, self._seen = self._seen, found + len(text.encode())
        return click.unstyle(self._received[start : self._seen].decode())

    def read(self):
        """Wait for more output. Raises `OSError` once the command has ended."""
        self._received += (data := os.read(self._keyboard, 65536))
        return data

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._keyboard, (rows, columns))


@contextmanager
def terminal(console, *arguments, folder=None, **environment):
    keyboard, device = pty.openpty()
    # The terminal must be the command's controlling one, which is where a hidden prompt reads.
    command = ["setsid", "--ctty", *console.command, *map(str, arguments)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    options = {"env": console.environment | environment, "cwd": folder or console.folder}
    with subprocess.Popen(command, **options, **streams) as process:
        os.close(device)
        try:
            yield Terminal(process, keyboard)
        finally:
            process.kill()
            os.close(keyboard)
