"""The entry point of the `seatwarden` command.

A hook call bypasses click, because importing click would take longer than the call.
"""

import gc
import os
import sys


def main() -> None:
    match sys.argv[1:]:
        case ["hook", "claude-code" | "codex" | "gemini" as host, *options] if _is_wait(options):
            from console.hosts import hook

            hook.main(host, *map(int, options[1:]))
            # Tidying the interpreter away would add a tenth to the call.
            sys.stdout.flush()
            os._exit(0)
        case words:
            # What the imports make is never garbage. Looking through it, now and at exit, would add a tenth to a call.
            gc.disable()
            from console.cli import root

            if words and words[0] in root.COMMANDS:
                root.load(words[0])
            gc.freeze()
            gc.enable()
            root.run()


def _is_wait(options: list[str]) -> bool:
    return not options or (len(options) == 2 and options[0] == "--wait" and options[1].isdecimal())


if __name__ == "__main__":
    main()
