"""Benchmarks policy decisions against a thousand rules, and the replay of past actions."""

from agents.policy import rules
from agents.policy.commands import split
from agents.policy.decisions import Preset, Request
from agents.policy.judge import decide
from bench.figures import Figure, side_by_side
from bench.load import acting
from tests.support.consoles import Console

LINE = "cd web && make lint | grep -v warning"
ACTIONS = 5000
KINDS = {
    "prefix": 'tool = "shell.run"\nmatch = ["tool{0} *"]',
    "CEL": 'tool = "shell.run"\nwhen = "run.tainted && args.command == \'tool{0}\'"',
    "path": 'tool = "files.*"\nmatch = ["**/folder{0}/**"]',
}


def policy(kind, count):
    return "".join(f'[[rule]]\nname = "{n}"\ndecision = "deny"\n{KINDS[kind].format(n)}\n' for n in range(count))


def measure(folder):
    request = Request("seat", Preset.ASK, "shell.run", {"command": LINE}, split(LINE).touches())
    for kind in ("prefix", "CEL"):
        compiled = rules.parse(policy(kind, 1000))
        assert decide(compiled, request).rule == "preset:ask"
        (time,) = side_by_side(lambda compiled=compiled: decide(compiled, request), rounds=200)
        yield Figure(f"a line of three commands against 1,000 {kind} rules", time, "ms", at_most=1)

    with Console(folder) as console:
        seat = console.seat(files={f"folder{number}/a.txt": "" for number in range(200)})
        readers = [acting(seat, "files.read", {"path": f"folder{number}/a.txt"}) for number in range(200)]
        for number in range(ACTIONS):
            readers[number % len(readers)]()

        def replay():
            assert console.call("POST", "/policy/replay", {"toml": policy("path", 100)})["changed"] == ACTIONS // 2

        (time,) = side_by_side(replay, rounds=5)
        yield Figure("replay against 100 rules", ACTIONS / time * 1000, "actions/s", at_least=20_000)
