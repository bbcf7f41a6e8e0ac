"""Finds the inner command of a wrapper program that rules allow together with it, as in `uv run pytest`.

The inner command counts only for deny and ask rules. The wrappers' options therefore need not be known: each is tried
both with and without a value.
"""

from collections.abc import Sequence

# Their words, with "_" for an operand that comes before the command.
_FORMS = """
    bun x, bundle exec, bunx, caffeinate, chronic, chrt _, conda run, direnv exec _, docker compose exec _,
    docker compose run _, docker exec _, docker run _, dotenv, dotenv run, fakeroot, git bisect run, git rebase,
    git submodule foreach, gtimeout _, hatch run, kubectl exec _, ltrace, mamba run, micromamba run, mise exec,
    nix develop, nix-shell, npm exec, npx, nsenter, parallel, pdm run, pipenv run, pipx run, pixi run, pnpm dlx,
    pnpm exec, podman exec _, podman run _, poetry run, prlimit, runuser, sg _, ssh _, strace, su _, unbuffer, unshare,
    uv run, uv tool run, uvx, xvfb-run, yarn dlx, yarn exec
"""
FORMS = tuple(form.split() for form in _FORMS.split(","))
PROGRAMS = frozenset(form[0] for form in FORMS)
NAMES = PROGRAMS | {" ".join(form[:2]) for form in FORMS}


def starts(form: Sequence[str], arguments: Sequence[str]) -> list[int]:
    """Where among the arguments the command may begin, if they are of this form."""
    found = _operands(arguments, [0])
    for word in form:
        found = _operands(arguments, [at + 1 for at in found if word in ("_", arguments[at])])
    return found


def _operands(arguments: Sequence[str], places: list[int]) -> list[int]:
    """Where the next word that is no option may be, seen from each of these places."""
    reached, found = set(places), []
    for at, text in enumerate(arguments):
        if at not in reached:
            continue
        if not text.startswith("-") or " " in text:
            found.append(at)
        if text.startswith("-"):
            reached |= {at + 1} if text == "--" or "=" in text else {at + 1, at + 2}
    return found
