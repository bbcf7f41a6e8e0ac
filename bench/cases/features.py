"""Times each feature through each of its interfaces, at a usual size and at ten times that size.

Work that grows no faster than its input costs at most ten times as much. Each figure is one call, by the clock,
after a first round that loads the code.
"""

import re
import sysconfig
from functools import partial
from pathlib import Path

from bench.cases.mcp import asking
from bench.figures import Figure, timed
from bench.load import page_reader
from tests.support.consoles import ROOT
from tests.support.drafts import draft_of, result, shell
from tests.support.egress import READING, next_card, output_of, start, trusting_console
from tests.support.forges import forge
from tests.support.hooks import seated
from tests.support.projects import sh, write

SIZES = (1, 10)
TEXTS = [path.read_text() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))]
SOURCE = "".join(TEXTS)


def measure(folder):
    with trusting_console(folder) as console:
        for feature in (many_files, long_file, many_commits, push, hooks, masking, memory, extensions):
            _, usual, large = (
                {name: timed(step) for name, step in feature(console, folder / f"{feature.__name__}{n}", size)}
                for n, size in enumerate((SIZES[0], *SIZES))
            )
            print(f"  {feature.__doc__}")
            for name, taken in usual.items():
                yield Figure(f"  {name}: {taken:,.0f} ms, then {large[name]:,.0f} ms", large[name] / taken, "x", 10)


def many_files(console, folder, size):
    """A draft that changes 100 files"""
    files = {f"p{n // 20}/m{n}.py": f"# {n}\n{TEXTS[n % len(TEXTS)][:3000]}\n" for n in range(100 * size)}
    yield from drafted(console, folder, files, "sed -i 's/import /import  /; $a # changed' p*/*.py")


def long_file(console, folder, size):
    """A draft that changes every tenth of a file's 5,000 lines"""
    files = {"long.py": "\n".join(SOURCE.splitlines()[: 5000 * size])}
    yield from drafted(console, folder, files, "sed -i '1~10s/$/ # changed/' long.py")


def many_commits(console, folder, size):
    """A draft with 20 commits"""
    yield from drafted(console, folder, {"a.py": TEXTS[0]}, commits(20 * size))


def drafted(console, folder, files, change):
    seat = console.seat(workspace=repository(folder / "project", files), preset="draft")
    shell(seat, change)
    draft, read = draft_of(seat)["id"], page_reader(console)
    command = partial(console.cli, "draft")
    yield "the first review, REST", partial(console.call, "GET", f"/drafts/{draft}")
    yield "the review, page", partial(read, f"reviews/{draft}")
    yield "the list of reviews, page", partial(read, "reviews")
    yield "draft diff", partial(command, "diff", draft)
    yield "draft.submit, MCP", over_mcp(seat, "draft_submit", title="Change it")
    yield "draft export", partial(command, "export", draft, "--to", folder / "exported")
    yield "draft discard", partial(command, "discard", draft)
    yield "draft restore", partial(command, "restore", draft)
    sh(seat.workspace, "echo mine >mine.txt; git add mine.txt; git commit -qm Mine")
    yield "draft update", partial(command, "update", draft)
    yield "backup", partial(console.cli, "backup", folder / "backup")
    yield "draft land", partial(command, "land", draft)
    landing = console.items("/actions")[0]["id"]
    yield "the landing, page", partial(read, f"actions/{landing}")
    yield "undoing it, REST", partial(console.call, "POST", f"/actions/{landing}/undo")
    command("discard", draft)


def push(console, folder, size):
    """A push of 20 commits from a draft"""
    folder.mkdir()
    console.set_policy(READING)
    with forge(folder, tls=True) as server:
        sh(folder, f"git clone -q app.git project; git -C project remote set-url origin {server.url}")
        seat = console.seat(workspace=repository(folder / "project"), preset="draft", private_hosts=[server.site.host])
        shell(seat, commits(20 * size))
        command = start(seat, "git -c http.noProxy= push origin main:change")
        yield "until its card", partial(next_card, seat, "git.push", command)
        card = next_card(seat, "git.push")
        yield "the card, page", partial(page_reader(console), "approvals")
        yield "the card, command line", partial(console.cli, "approvals", "show", card["id"])
        yield "approving and sending it", lambda: (console.approve(card), output_of(seat, command))
    console.reset()


def hooks(console, folder, size):
    """A host's calls on a file of 20 kB"""
    text = SOURCE[: 20_000 * size]
    seat = console.seat(workspace=repository(folder, {"a.py": f"{text}\nlast line\n"}), preset="autonomous")
    call = seated(seat).call
    yield "Read", lambda: allowed(call("Read", file_path="a.py"))
    yield "Edit", lambda: allowed(call("Edit", file_path="a.py", old_string="\nlast line", new_string="\nend"))
    yield "Write", lambda: allowed(call("Write", file_path="b.py", content=text))


def masking(console, folder, size):
    """Personal data in a table of 100 rows"""
    rows = (f"{n},user{n}@example.com,+44 20 7946 {n:04},4111 1111 1111 1111\n" for n in range(100 * size))
    seat = console.seat(files={"people.csv": "id,email,phone,card\n" + "".join(rows)})
    console.call("PATCH", f"/seats/{seat.name}", {"mask": ["email", "phone", "card", "iban"]})
    yield "files.read, REST", partial(result, seat, "files.read", path="people.csv")
    yield "files.read, MCP", over_mcp(seat, "files_read", path="people.csv")


def memory(console, folder, size):
    """A seat with 50 notes"""
    seat = console.seat()
    console.call("PATCH", f"/seats/{seat.name}", {"memory": True})
    words = re.findall("[a-z]+", SOURCE)
    for n in range(50 * size):
        console.call("POST", f"/seats/{seat.name}/memory", {"text": " ".join(words[n * 100 : n * 100 + 100])})
    yield "memory.search, REST", partial(result, seat, "memory.search", query="return value")
    yield "memory.search, MCP", over_mcp(seat, "memory_search", query="return value")
    yield "memory list", partial(console.cli, "memory", "list", seat.name, "return")
    yield "the notes, page", partial(page_reader(console), f"seats/{seat.name}/memory")


def extensions(console, folder, size):
    """A module on 10 kB, a script of 15 calls, and a scanner on 20 commands"""
    seat = console.seat(files={"a.txt": SOURCE[: 9900 * size], "b.txt": "one\n"}, preset="autonomous")
    example = ROOT / "examples/wasm/word_count"
    console.cli("wasm", "install", example.with_suffix(".toml"), example.with_suffix(".wat"))
    yield "wasm.word_count, REST", partial(result, seat, "wasm.word_count", path="a.txt")
    yield "wasm.word_count, MCP", over_mcp(seat, "wasm_word_count", path="a.txt")
    console.cli("wasm", "remove", "word_count")
    console.call("PATCH", f"/seats/{seat.name}", {"code_mode": True})
    script = f"for _ in range({15 * size}):\n    files_read(path='b.txt')"
    yield "code.run, REST", partial(result, seat, "code.run", code=script)
    yield "code.run, MCP", over_mcp(seat, "code_run", code=script)
    console.cli("scanner", "add", "shellcheck")
    line = "; ".join(f"echo {n}" for n in range(20 * size))
    yield "a scanned command, REST", partial(shell, seat, line)
    yield "a scanned command, hook", lambda: allowed(seated(seat).run(line))
    console.cli("scanner", "remove", "shellcheck")


def repository(folder, files=None):
    write(folder, files or {})
    sh(folder, "git init -qb main; git config user.name Benchmark; git config user.email benchmark@example.invalid")
    sh(folder, "git add -A; git commit -q --allow-empty -m Import")
    return folder


def commits(count):
    return f"for n in $(seq {count}); do seq $n 300 >f$((n % 7)).txt; git add -A; git commit -qm Step$n; done"


def over_mcp(seat, name, **arguments):
    return asking(
        seat.console.port, seat.token, "tools/call", {"name": name, "arguments": arguments}, b'"isError":false'
    )


def allowed(answer):
    assert answer.allowed, answer.denial
