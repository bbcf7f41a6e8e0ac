"""Lands a draft, as an action of its seat that the operator has approved by asking for it.

Every path is judged, the intent is on disk before the workspace is touched, and the action can be undone. A landing
that is no longer possible as it was reviewed raises `Conflict`, and makes no action.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from agents import ids
from agents.confine import changes, journal
from agents.confine.credentials.values import credential_values
from agents.confine.draft import findings, judging, landing, revisions, scanning
from agents.confine.draft.branching import Authorship
from agents.confine.draft.landing import Plan, Target, Way
from agents.confine.draft.snapshot import Sight
from agents.confine.draft.store import Store, stores_in
from agents.confine.paths import printable
from agents.core import lifecycle as actions
from agents.core import lineage, policy_versions, pubsub, runs
from agents.core.lineage import Lineage
from agents.core.pubsub import Topic
from agents.drafts import lifecycle, live
from agents.drafts.models import Draft, DraftStatus, root_folder
from agents.errors import Conflict, Failed, Problem, Refused, Uncertain
from agents.fields import plain
from agents.models import Action, Installation
from agents.policy import judge
from agents.policy.decisions import Decision, Preset, Request, Verdict
from agents.policy.touches import WORKSPACE, Effect, Kind, Touch
from agents.queue import in_flight
from agents.states import Actor, Status, Undo
from agents.tools.base import Json
from agents.tools.preview import FileChange, Passage, Preview
from audit.events import EventName
from audit.transaction import transactional
from vault import store as vault

logger = logging.getLogger(__name__)

TOOL = "draft.land"
MAX_NAMED = 10
# For commits that change no file, and for rules on the landing itself.
_ITSELF = Touch(TOOL, Kind.TOOL, TOOL, Effect.CHANGE, WORKSPACE)
# The reasons for which work stays behind in a draft.
_STRANDED = frozenset(
    {scanning.REPOSITORY, scanning.NEW_SUBMODULE, scanning.UNREADABLE, scanning.TOO_LONG, revisions.TOO_LARGE}
)


@dataclass(frozen=True)
class Landing:
    digest: str
    paths: Sequence[str] | None = None
    branch: str | None = None
    # The files that run by themselves, and that the operator has agreed to.
    accept: Sequence[str] = ()


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    policy_version: int

    @property
    def denies(self) -> bool:
        return self.decision.verdict == Verdict.DENY


def land(draft: Draft, request: Landing, actor: Actor = Actor.OPERATOR) -> Action:
    """The finished action. It is `denied` if a rule or the floor forbids one of the paths."""
    with pubsub.showing_progress(f"Landing the draft of {draft.seat.name}", draft.workspace, draft.id):
        return _land(draft, request, actor)


def _land(draft: Draft, request: Landing, actor: Actor) -> Action:
    require_kept(draft)
    store, sight = Store(draft.folder), sight_of(draft)
    revision = revisions.load(store, request.digest)
    way = Way(request.paths, request.branch or "", authorship_of(draft))
    with target_of(draft) as target, store.locked(), landing.planned(store, revision, target, way) as plan:
        touches = judging.touches(store, plan.revision, plan.edits, sight)
        ruling = judge_for(draft)(touches)
        if not ruling.denies:
            landing.require_possible(plan)
            # In a parent's draft nothing runs by itself. The file is accepted when that draft lands.
            _require_accepted([] if target.draft else touches, request.accept)
        action = _new_action(draft, request, plan, touches, ruling, sight)
        with in_flight.holding(action.id):
            _record_intent(action, plan, ruling, actor)
            if not ruling.denies:
                _act(action, plan)
    if action.status == Status.SUCCEEDED and not request.branch:
        _after_landing(draft, actor)
    return action


def after_undo(action: Action) -> None:
    """What an undone landing brought is the draft's to land again."""
    if action.tool == TOOL and not action.args.get("branch"):
        for draft in lifecycle.listed().filter(id=action.args.get("draft")):
            if Store(draft.folder).exists():
                lifecycle.reopen(draft, Actor.CONSOLE)


def has_unlanded_work(draft: Draft, *, or_any_file: bool = False) -> bool:
    """Commits on other branches or in a new repository count, and so do files that are too large or cannot be read.

    With `or_any_file`, so does all else that was written, such as a log, but for dependencies and build output.
    """
    with suppress(Conflict):
        frozen = revisions.freeze(Store(draft.folder))
        staying = (frozen.left or frozen.ignored) if or_any_file else _STRANDED.intersection(frozen.left.values())
        return bool(frozen.notes or staying) or not frozen.revision.is_empty
    return True


def recover() -> None:
    """Finish or take back the updates and children's landings that a crash cut short, before any draft is used."""
    for store in stores_in(root_folder()):
        try:
            landing.recover(store)
        except (Problem, OSError):
            logger.exception("The last change to draft %s could not be finished or rolled back", store.folder.name)


@contextmanager
def target_of(draft: Draft) -> Iterator[Target]:
    """Where the draft lands, and is updated from."""
    if draft.parent is None:
        yield Target(Store(draft.folder).workspace)
    else:
        with live.files_of(draft.parent) as root:
            yield Target(root, Store(draft.parent.folder))


def require_kept(draft: Draft) -> None:
    if draft.status == DraftStatus.DISCARDED:
        raise Conflict("discarded", "The draft was discarded. Bring it back with `seatwarden draft restore` first.")


def sight_of(draft: Draft) -> Sight:
    if vault.sealed():
        raise Conflict("sealed", "The vault is sealed, so diffs cannot be redacted. Run `seatwarden secret unlock`.")
    store = Store(draft.folder)
    policy = policy_versions.compiled(Installation.objects.get().policy_version)
    redactor = credential_values(store.workspace).added_to(vault.redactor())
    hidden = policy.within(draft.workspace).hides(*(seat.name for seat in _lineage(draft).seats))
    return Sight(hidden, redactor, store.origin.let_in)


def authorship_of(draft: Draft) -> Authorship:
    title = draft.title or f"Add the uncommitted work of {draft.seat.name}"
    return Authorship(f"{title}\n\n{draft.summary}", draft.seat.name)


def judge_for(draft: Draft) -> Callable[[Sequence[Touch]], Ruling]:
    """Policy as it holds for the draft's run now. Landing answers whatever a rule or a preset would ask."""
    version, line = Installation.objects.get().policy_version, _lineage(draft)
    superiors = tuple((seat.name, Preset(seat.preset)) for seat in line.seats[1:])
    request = Request(draft.seat.name, Preset(draft.seat.preset), TOOL, {"draft": draft.id}, (), draft.run_name)
    request = replace(request, taint=line.runs[0].taint, superiors=superiors, workspace=draft.workspace)
    request = replace(request, read_only=line.runs[0].read_only)
    policy = policy_versions.compiled(version)
    return lambda touches: Ruling(judge.decide(policy, replace(request, touches=(*touches, _ITSELF))), version)


def _after_landing(draft: Draft, actor: Actor) -> None:
    if draft.parent:
        lifecycle.reopen(draft.parent, actor)
    with suppress(Conflict):
        if draft.status == DraftStatus.OPEN and revisions.freeze(Store(draft.folder)).revision.is_empty:
            lifecycle.set_status(draft, DraftStatus.LANDED, EventName.DRAFT_LANDED, actor, "land all of a draft")
    pubsub.publish(Topic.DRAFTS)


def _lineage(draft: Draft) -> Lineage:
    return lineage.of(draft.run or runs.current(draft.seat, draft.run_name))


def _require_accepted(touches: Sequence[Touch], accepted: Sequence[str]) -> None:
    if missing := sorted({touch.target for touch in touches if touch.always_ask} - set(accepted)):
        names = ", ".join(missing[:MAX_NAMED]) + (", …" if len(missing) > MAX_NAMED else "")
        advice = "Read each, and name it under `accept` (`--accept PATH`), or land other files by themselves."
        raise Conflict("not_accepted", f"Nothing landed, since {names} would later run outside the sandbox. {advice}")


def _new_action(
    draft: Draft, request: Landing, plan: Plan, touches: Sequence[Touch], ruling: Ruling, sight: Sight
) -> Action:
    run, decision, redact = draft.run or runs.start(draft.seat, draft.run_name), ruling.decision, sight.redactor.data
    what = f'the draft "{draft.title}"' if draft.title else "a draft"
    how = f" as the branch {request.branch}" if request.branch else ""
    subjects = (commit.message.decode(errors="replace").partition("\n")[0] for commit in plan.commits)
    preview = Preview(
        f"land {'chosen files of ' * (request.paths is not None)}{what}{how}",
        passages=(Passage("Commits", "\n".join(subjects)),) if plan.commits else (),
        files=tuple(FileChange(row["path"], row["kind"]) for row in _changes(plan)),
    )
    said = {"verdict": decision.verdict.value, "rule": decision.rule, "reason": decision.reason}
    return Action(
        id=ids.new(),
        seat=draft.seat,
        run=run,
        tool=TOOL,
        lane="quick",
        status=(Status.DENIED if ruling.denies else Status.RUNNING).value,
        args=redact({"draft": draft.id, **plain(request)}),
        request_digest=request.digest,
        digest=request.digest,
        verdict=decision.verdict.value,
        decision=redact(said | {"asks": plain(sorted(decision.asks))}),
        touches=redact(plain((*touches, _ITSELF))),
        taint=run.taint,
        preview=redact(plain(preview)),
        approval=None if ruling.denies else {"decision": "approve", "note": "", "args": None},
        error=redact(actions.error_of(Refused("denied", decision.reason))) if ruling.denies else None,
    )


@transactional
def _record_intent(action: Action, plan: Plan, ruling: Ruling, actor: Actor) -> None:
    request = action.args | {"commits": [commit.id for commit in plan.commits]}
    payload = {"rule": action.decision["rule"], "reason": action.decision["reason"], "request": request}
    payload |= {"policy_version": ruling.policy_version, "mode": action.mode, "parent_run": action.run.parent_id}
    actions.begin(action, payload | {"digest": action.digest}, actor)
    if not ruling.denies:
        actions.note(action, EventName.APPROVAL_GIVEN, actor, {"digest": action.digest, "scope": "once"})


def _act(action: Action, plan: Plan) -> None:
    try:
        landing.carry_out(plan, action.folder)
    except (Conflict, Failed) as problem:
        actions.end(action, Status.FAILED, problem)
        raise Conflict(problem.code, problem.message) from problem
    except Exception as error:
        logger.exception("The landing %s broke off", action.id)
        # With a journal it is left `running` for the sweep, which finishes its changes or rolls them back.
        if not journal.phase(action.folder):
            actions.end(action, Status.FAILED, Failed("broke_off", "The landing broke off. Nothing was changed."))
        raise Uncertain("broke_off", f"The landing broke off. See what became of the action {action.id}.") from error
    own = plan.advances.get("")
    result: Json = {"changes": _changes(plan), "commit": own and own.commit, "ref": own and own.ref}
    result["install_due"] = [] if plan.is_branch else findings.install_due(plan.revision.files, has_installed=False)
    undo = Undo.POSSIBLE if changes.undoable(action.folder) else Undo.NONE
    record = result | {"changes": _changes(plan, with_hashes=True)}
    event, payload = EventName.ACTION_SUCCEEDED, {"outcome": record}
    actions.move(action, Status.SUCCEEDED, event, payload=payload, result=result, undo=undo)


def _changes(plan: Plan, *, with_hashes: bool = False) -> list[Json]:
    rows = []
    for path, (before, after) in plan.revision.files.items():
        row: Json = {"path": printable(path), "kind": judging.kind_of(before, after)}
        rows.append(
            row | {"size": after.size, "sha256": after.content} if with_hashes and after and after.pack else row
        )
    return rows
