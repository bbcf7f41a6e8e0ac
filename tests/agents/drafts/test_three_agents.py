"""Three agents in one repository at once, each with a server on the same port, while the operator works in it too."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx

from tests.support.drafts import draft_of, result, shell, start_server
from tests.support.projects import FILES, sh, write

NAMES = ("first", "second", "third")


@dataclass
class Project:
    server: str
    # Files that the server shows, and the path at which it shows the first. The operator edits the last two.
    shared: str
    url: str
    committed: str
    unfinished: str
    comment: str = "#"
    check: str = "true"


def work_together(console, workspace, project, **choices):
    seats = [console.seat(workspace=workspace, preset="draft", **choices) for _ in NAMES]
    first, second, third = seats

    def work(seat, name):
        start_server(seat, project.server)
        # The first and the third write to the same place.
        place = "1i" if name == "second" else "$a"
        done = result(
            seat,
            "shell.run",
            command=f"sed -i '{place} {project.comment} by the {name}' {project.shared} && echo {name} >{name}.md"
            f" && {project.check} && git add -A && git commit -qm {name}",
        )
        assert done["exit_code"] == 0, done
        result(seat, "draft.submit", title=f"The {name} change")

    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda seat: shell(seat, "true"), seats))
        working = threads.map(work, seats, NAMES)
        sh(workspace, f"echo >>{project.committed}; git commit -qam operator; echo >>{project.unfinished}; git gc -q")
        list(working)
    unfinished = sh(workspace, "git diff")
    for seat, name in zip(seats, NAMES, strict=True):
        preview = console.call("POST", f"/drafts/{draft_of(seat)['id']}/previews", {"port": 3000})["url"]
        page = httpx.get(preview.rstrip("/") + project.url, trust_env=False, follow_redirects=True).text
        assert [each for each in NAMES if f"by the {each}" in page] == [name], page

    for seat in (first, second):
        console.cli("draft", "land", draft_of(seat)["id"])
    refused = console.cli("draft", "land", draft_of(third)["id"], check=False)
    assert refused.returncode and project.shared in refused.stderr
    console.cli("draft", "update", draft_of(third)["id"])
    resolve = (
        rf"sed -i -E '/^(<{{7}}|={{7}}|>{{7}})/d' {project.shared} && {project.check}"
        f" && git commit -qm resolved {project.shared} && git fsck --no-dangling"
    )
    assert (told := result(third, "shell.run", command=resolve))["exit_code"] == 0, told
    assert project.shared in told["notes"][0]
    before = sh(workspace, "git log --format=%H; git status -s")
    shown = console.call("GET", f"/drafts/{draft_of(third)['id']}")
    landing = console.call("POST", f"/drafts/{shown['id']}/land", {"digest": shown["digest"]})
    assert sh(workspace, f"git show HEAD:{project.shared} | grep -o 'by the .*' | sort").split()[2::3] == [*NAMES]
    assert sh(workspace, "git status -s") == f" M {project.unfinished}"

    console.cli("action", "undo", landing["id"])
    assert sh(workspace, "git log --format=%H; git status -s") == before
    assert sh(workspace, "git log -3 --format=%s; git fsck --no-dangling") == "second\nfirst\noperator"
    assert sh(workspace, "git diff") == unfinished
    assert [draft_of(seat)["status"] for seat in seats] == ["landed", "landed", "open"]
    assert all(console.items("/audit", q=f"seat:{seat.name} verdict:ask") == [] for seat in seats)
    return seats


def test_two_drafts_land_the_third_after_its_conflict_and_one_is_undone_with_no_card(console, tmp_path):
    write(tmp_path, FILES | {"node_modules/serve/start": "exec python3 -m http.server 3000 --bind 127.0.0.1\n"})
    sh(tmp_path, "git init -qb main; git add -A; git commit -qm start")

    work_together(console, tmp_path, Project("sh node_modules/serve/start", "a.txt", "/a.txt", "b.txt", "src/c.txt"))
