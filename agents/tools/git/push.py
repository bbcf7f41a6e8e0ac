"""The `git.push` action, which the proxy raises for a push that it has intercepted.

Each ref is judged by itself. Only an ordinary update of a branch can be granted, and then for that branch alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum

from pydantic import Field, TypeAdapter

from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.urls import Url, parse_url
from agents.confine.push.protocol import BRANCHES
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Json, Resolution
from agents.tools.network.claims import ProxiedTool
from agents.tools.preview import Passage, Preview

MAX_REFS_IN_SUMMARY = 3

PREVIEW = TypeAdapter(Preview)


class Flag(StrEnum):
    """Each goes in front of a ref's target, so that a rule allows such a push only by naming it."""

    FORCE = "force"
    DELETE = "delete"
    DEFAULT = "default"
    OPTIONS = "options"


_WARNINGS = {
    Flag.FORCE: "This is a forced push: it replaces what {name} holds on the remote.",
    Flag.DELETE: "This deletes {name} on the remote.",
    Flag.DEFAULT: "{name} is the remote's default branch.",
    Flag.OPTIONS: "The push has options, which can make a forge merge it or skip its checks.",
}
_MAY_BE_DEFAULT = "The remote did not name its default branch, so {name} is taken for it."


class RefUpdate(Arguments):
    ref: str = Field(description="The full name, such as refs/heads/main.")
    old: str = Field("", description="The id that the ref has on the remote. Empty for a new ref.")
    new: str = Field(description="The id that it gets. Empty for a deletion.")
    forced: bool = False
    default_branch: bool = False


class PushArguments(Arguments):
    url: str = Field(description="The repository's URL.")
    refs: list[RefUpdate] = Field(min_length=1)
    options: list[str] = Field(default_factory=list, description="As given to git push -o.")
    forced: bool = Field(False, description="Whether any ref is forced.")
    deletes: bool = Field(False, description="Whether any ref is deleted.")
    default_branch: bool = Field(False, description="Whether any ref is the remote's default branch.")
    head: str = Field("", description="The ref that the remote named as its default branch, if it did.")
    objects: str = Field("", description="A hash of the ids of all the objects that are sent.")
    refusal: str = Field("", description="Why the floor denies the push, if it does.")
    card: Json = Field(default_factory=dict, description="The commits and their diff.")


class Push(ProxiedTool[PushArguments]):
    name = "git.push"
    description = "A push by git, which the proxy reads on its way to the remote."
    arguments = PushArguments
    always_writes = True

    def resolve(self, args: PushArguments, context: Context) -> Resolution:
        url = parse_url(args.url)
        check_without_dns(url.endpoint, context.reach)
        touches = tuple(touch for update in args.refs for touch in self._touches(url, update, args))
        record = {"url": args.url, "options": args.options, "objects": args.objects}
        return Resolution(touches, _preview(url, args), record=record | {"refs": [r.model_dump() for r in args.refs]})

    def _touches(self, url: Url, update: RefUpdate, args: PushArguments) -> Iterator[Touch]:
        target = f"{url} {update.ref}"
        # A forge serves one repository with and without .git, so a rule against the one must also stop the other.
        loose = url.touch(self.name, Effect.SEND).aliases[1].rstrip("/").removesuffix(".git")
        remotes = (str(url), loose, f"{loose}.git")
        names = (update.ref, short_name(update.ref))
        spellings = (*names, *(f"{remote} {name}" for remote in remotes for name in names), *remotes, str(url.host))
        touch = Touch(self.name, Kind.URL, target, Effect.SEND, aliases=spellings, outward=True, never=args.refusal)
        flags = _flags(update, args)
        for flag in flags:
            aliases = (*spellings, *(f"{flag} {spelling}" for spelling in spellings))
            yield replace(touch, target=f"{flag} {target}", aliases=aliases)
        if not flags:
            yield replace(touch, scope=f"push:{target}" if update.ref.startswith(BRANCHES) else "")


def short_name(ref: str) -> str:
    return ref.removeprefix(BRANCHES)


def _flags(update: RefUpdate, args: PushArguments) -> list[Flag]:
    holds = (update.forced, not update.new, update.default_branch, bool(args.options))
    return [flag for flag, is_set in zip(Flag, holds, strict=True) if is_set]


def _preview(url: Url, args: PushArguments) -> Preview:
    card = PREVIEW.validate_python({"summary": ""} | args.card)
    wordings = _WARNINGS if args.head else _WARNINGS | {Flag.DEFAULT: _MAY_BE_DEFAULT}
    flagged = (wordings[flag].format(name=short_name(each.ref)) for each in args.refs for flag in _flags(each, args))
    facts = [Passage("Remote", args.url), *(Passage("Ref", _change(update)) for update in args.refs)]
    facts += [Passage("Push option", option) for option in args.options]
    return replace(
        card,
        summary=_summary(args.refs, f"{url.host}{url.path}"),
        warnings=(*dict.fromkeys(flagged), *card.warnings),
        facts=(*facts, *card.facts),
    )


def _summary(updates: list[RefUpdate], remote: str) -> str:
    names = ", ".join(short_name(update.ref) for update in updates)
    names = names if len(updates) <= MAX_REFS_IN_SUMMARY else f"{len(updates):,} refs"
    if not any(update.new for update in updates):
        return f"delete {names} on {remote}"
    return f"{'force-push' if any(update.forced for update in updates) else 'push'} {names} to {remote}"


def _change(update: RefUpdate) -> str:
    old, new = update.old[:12], update.new[:12]
    if not new:
        return f"{update.ref}: deleted, from {old}"
    if not old:
        return f"{update.ref}: new, at {new}"
    return f"{update.ref}: {old} to {new}, {'forced' if update.forced else 'a fast-forward'}"


TOOL = Push()
