"""One run's virtual desktop: Xvfb and its apps, in a sandbox with no network and no workspace.

The console never connects to an X server, so no app can redirect it to the operator's own display. It writes commands
to a shell inside the sandbox, and reads pixels from Xvfb's frame buffer; both files are opened before any app runs.
"""

import io
import math
import os
import queue
import shlex
import threading
import time
from contextlib import suppress
from pathlib import Path

from PIL import Image

from agents import ids
from agents.confine.egress.deadline import Deadline
from agents.confine.sandbox import process
from agents.confine.sandbox.environment import environment, generated_files
from agents.confine.sandbox.view import Overlay, View
from agents.confine.sandbox.watchdog import Limits
from agents.errors import Failed
from agents.tools.computer_access import HEIGHT, JPEG_QUALITY, WIDTH, ComputerLost, Gesture

ANSWER_SECONDS = 45
SETTLE_SECONDS = 1
STILL_SECONDS = 0.08
PIXELS_PER_NOTCH = 100
FRAME_BYTES = WIDTH * HEIGHT * 4

# With no window manager, keys go to the window under the pointer, so the pointer is put into each new one.
SHELL = rf"""
cd && exec 3<commands && rm commands || exit
read -r number < <(Xvfb -displayfd 1 -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir . -nolisten tcp -noreset 2>/dev/null) || exit
export DISPLAY=:$number
windows() {{ xdotool search --onlyvisible --maxdepth 1 --name . | sort; }}
open_app() {{
  local before=$(windows) new
  command -v "$1" || return
  env -- "$1" &
  for _ in {{1..200}}; do
    new=$(comm -13 <(echo "$before") <(windows) | tail -1)
    [ -z "$new" ] || {{ xdotool mousemove --window "$new" 20 20; return; }}
    sleep 0.05
  done
  return 1
}}
printf y
while IFS= read -r -d '' line <&3; do eval "$line" >/dev/null 2>&1 3<&- && printf y || printf n; done
"""
_X_KEYS = {"Enter": "Return", "Space": "space", "Backspace": "BackSpace", "PageUp": "Prior", "PageDown": "Next"}


class Desktop:
    def __init__(self, folder: Path, data_folder: Path, cancelled: threading.Event) -> None:
        self.id = ids.new()
        # That of the action whose turn it is.
        self.cancelled = cancelled
        self._closing = threading.Event()
        self._answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._commanding = threading.Lock()
        home, empty = folder / "home", folder / "empty"
        home.mkdir()
        empty.mkdir()
        os.mkfifo(home / "commands", 0o600)
        # Opened for reading too, or this would wait for the shell.
        self._commands = (home / "commands").open("r+b", buffering=0)
        variables, files = environment("", (), offline=True), generated_files()
        view = View(folder, (Overlay(empty),), variables, files, private=(data_folder,), home=home)
        self._thread = threading.Thread(target=self._live, args=(view,), name="desktop", daemon=True)
        self._thread.start()
        try:
            self._answer()
        except ComputerLost:
            raise Failed("no_desktop", "The desktop did not start. Run `seatwarden doctor`.") from None
        self._pixels = (home / "Xvfb_screen0").open("rb", buffering=0)
        self._pixels_at = os.fstat(self._pixels.fileno()).st_size - FRAME_BYTES

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def open_app(self, program: str) -> None:
        if not self._run(["open_app", program]):
            raise Failed("no_window", f"{program} is not installed, or showed no window. Tell the operator.")

    def operate(self, gesture: Gesture) -> None:
        to_point = ["xdotool", "mousemove", str(gesture.x), str(gesture.y)]
        match gesture.kind:
            case "click":
                command = [*to_point, "click", "1"]
            case "scroll":
                notches, button = math.ceil(abs(gesture.pixels) / PIXELS_PER_NOTCH), 5 if gesture.pixels > 0 else 4
                command = [*to_point, "click", "--delay", "1", "--repeat", str(notches or 1), str(button)]
            case "type":
                # On its input, since any user of the machine can read a process's arguments.
                command = ["xdotool", "type", "--delay", "2", "--file", "-"]
            case "press":
                keys = (_X_KEYS.get(key, key.removeprefix("Arrow")) for key in gesture.text.split("+"))
                command = ["xdotool", "key", "+".join(keys)]
        if not self._run(command, gesture.text):
            self.close()
            raise ComputerLost("desktop_crashed", "The display took no input, so it was closed. Open the app again.")

    def frame(self) -> bytes:
        file = io.BytesIO()
        Image.frombytes("RGB", (WIDTH, HEIGHT), self._read(), "raw", "BGRX").save(file, "JPEG", quality=JPEG_QUALITY)
        return file.getvalue()

    def settled_frame(self) -> bytes:
        """The screen once it has stopped changing, or after a second."""
        end, earlier = time.monotonic() + SETTLE_SECONDS, b""
        while (pixels := self._read()) != earlier and time.monotonic() < end:
            earlier = pixels
            time.sleep(STILL_SECONDS)
        return self.frame()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _live(self, view: View) -> None:
        def hear(output: bytes) -> None:
            for byte in output:
                self._answers.put(byte == ord("y"))

        with self._commands, suppress(process.NotStarted):
            process.run(view, SHELL, seconds=math.inf, limits=Limits(), cancelled=self._closing, output=hear)

    def _run(self, command: list[str], text: str = "") -> bool:
        with self._commanding:
            with suppress(ValueError):  # the sandbox has ended, which the wait reports
                self._commands.write(f"printf %s {shlex.quote(text)} | {shlex.join(command)}\0".encode())
            return self._answer()

    def _answer(self) -> bool:
        deadline = Deadline(ANSWER_SECONDS, self.cancelled)
        with suppress(Failed):
            while self.alive:
                with suppress(queue.Empty):
                    return self._answers.get(timeout=deadline.step())
        self.close()
        raise ComputerLost(
            "desktop_crashed", "The desktop hung, crashed or was stopped, and is closed. Open the app again."
        )

    def _read(self) -> bytes:
        # An app can shorten the file.
        return os.pread(self._pixels.fileno(), FRAME_BYTES, self._pixels_at).ljust(FRAME_BYTES, b"\0")
