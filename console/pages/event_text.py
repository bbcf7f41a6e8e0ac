"""Describes an audit event in one sentence. The rest of its payload is shown as details, so nothing is hidden."""

from dataclasses import dataclass

from agents.states import Actor, Status
from agents.tools.preview import Preview
from audit.events import EventName
from audit.items import Item
from audit.removal import NOT_ERASABLE
from audit.stories import field
from console.local import outcomes
from console.pages.json_preview import outline

# Each event of an action: what to say, and the status that it leaves the action in, if it sets one.
_SENTENCES: dict[str, tuple[str, Status | None]] = {
    EventName.ACTION_REQUESTED: ("The seat made the request.", None),
    EventName.ACTION_REHEARSED: ("The command ran over a copy of the workspace, and its changes were judged.", None),
    EventName.ACTION_RELEASED: ("A new grant or rule covered it, so it needed no answer.", None),
    EventName.APPROVAL_GIVEN: ("You approved it", None),
    EventName.APPROVAL_REFUSED: ("You said no.", Status.DENIED),
    EventName.GRANT_CREATED: ("That made a grant.", None),
    EventName.ACTION_STOPPED: ("You asked it to stop.", None),
    EventName.ACTION_SUCCEEDED: ("It succeeded.", Status.SUCCEEDED),
    EventName.ACTION_FAILED: ("It failed.", Status.FAILED),
    EventName.ACTION_DENIED: ("It was denied.", Status.DENIED),
    EventName.ACTION_EXPIRED: ("It expired with no answer.", Status.EXPIRED),
    EventName.ACTION_CANCELLED: ("It was cancelled.", Status.CANCELLED),
    EventName.ACTION_UNKNOWN: ("How it ended is not known.", Status.UNKNOWN),
    EventName.ACTION_SETTLED: ("What became of it was settled.", None),
    EventName.UNDO_REQUESTED: ("You asked to undo it.", None),
    EventName.UNDO_SUCCEEDED: ("Its changes were undone.", None),
    EventName.UNDO_FAILED: ("The undo was refused.", None),
}
_SCOPES = {"once": " once", "run": " for the rest of the run", "rule": " and saved a rule"}
_TOLD = ("summary", "rule", "reason", "policy_version", "note", "error", "scope", "edited", "channel")


@dataclass(frozen=True)
class Step:
    event: Item
    sentence: str
    status: str
    details: Preview
    erasable: bool

    @property
    def ended_badly(self) -> bool:
        return bool(bad_ending(self.event))


def sentence(event: Item) -> str:
    payload = event["payload"] or {}
    said, _ = _SENTENCES.get(event["event"], ("", None))
    if bad := bad_ending(event):
        return bad.detail
    if event["event"] == EventName.ACTION_SUCCEEDED and event["tool"] == "agents.delegate":
        return "Its children were started."
    if event["event"] == EventName.ACTION_REQUESTED and event["actor"] == Actor.OPERATOR:
        return "You made the request."
    if event["event"] == EventName.APPROVAL_GIVEN:
        if event["actor"] != Actor.OPERATOR:
            return "It went into the parent's draft, which needs no approval."
        edited = ", with arguments that you edited" if payload.get("edited") else ""
        said += f"{_SCOPES.get(str(payload.get('scope')), '')}{edited}."
    if said and (channel := payload.get("channel")):
        said = f"{said.removesuffix('.')}, in {str(channel).title()}."
    summary = str(payload.get("summary") or event["event"])
    return said or f"{summary[:1].upper()}{summary[1:]}."


def step(event: Item) -> Step:
    payload = event["payload"] or {}
    _, status = _SENTENCES.get(event["event"], ("", None))
    told = _TOLD if event["event"] in _SENTENCES else ("summary", "note")
    return Step(
        event,
        sentence(event),
        str(payload.get("status", "")) if event["event"] == EventName.ACTION_SETTLED else status or "",
        outline({key: value for key, value in payload.items() if key not in told}),
        erasable=event["payload"] is not None and event["event"] not in NOT_ERASABLE,
    )


def bad_ending(event: Item | None) -> outcomes.Outcome | None:
    if event is None or event["event"] != EventName.ACTION_SUCCEEDED:
        return None
    return outcomes.bad_ending(event["tool"] or "", field(event, "outcome"))
