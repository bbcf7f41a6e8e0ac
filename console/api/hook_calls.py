"""The route that hosts' hooks call before and after each tool call.

Each reply tells the hook its next step, and only `allow` and `pass` let a call run.
"""

import posixpath
import re
from contextlib import suppress

from django.conf import settings

from agents.advice import snapshots
from agents.advice.file_facts import UNGUARDED_FOLDERS, FileFacts
from agents.advice.tools import TAKE_SEAT
from agents.core.principal import Principal, of_token
from agents.errors import Invalid
from agents.gate import advised, host_seats
from agents.models import Action, Seat
from agents.states import Mode, Status
from console.hosts import tool_mapping, versions
from console.hosts.protocol import HookIn, HookOut, Step
from console.hosts.tool_mapping import MappedCall, OwnToolCall
from console.local.escape import one_line
from console.web import bearer_auth, bodies, run_hints, waiting
from console.web.exchange import Exchange
from console.web.problems import HttpProblem
from console.web.threads import in_thread
from vault import store

CONFINED = (
    "This seat runs commands in a sandbox. Call the shell_run tool of the seatwarden MCP server instead, or "
    "shell_start to leave a command running."
)
ELSEWHERE = "Seatwarden's own file and shell tools would work in another folder than this one. Use your own tools."

_EXIT_CODE = re.compile(r"Exit code (\d+)")


async def serve(exchange: Exchange) -> None:
    call, seat, reply = await in_thread(_begin, exchange, await exchange.body())
    if reply is None:
        action = await waiting.wait_for(call.awaiting, seat, call.wait)
        # Only a call made afresh may use an approval, since the target may have changed during the wait.
        reply = _reply(action) if action.pending or action.status == Status.DENIED else _after_wait(action)
    await exchange.reply(200, reply.model_dump_json(exclude_defaults=True).encode())


def _begin(exchange: Exchange, body: bytes) -> tuple[HookIn, Seat, HookOut | None]:
    run = exchange.headers.get(bearer_auth.RUN_HEADER, "")
    principal = of_token(exchange.token, run) or _seat_for_first_call(exchange.token, run, body)
    call = bodies.validate(HookIn, bodies.parse(body))
    if call.awaiting:
        return call, principal.seat, None
    return (
        call,
        principal.seat,
        _before(principal, call, exchange.token) if call.stage == "before" else _after(principal, call),
    )


def _seat_for_first_call(token: str, run: str, body: bytes) -> Principal:
    """The first call from a repository comes with a token that no seat has yet. Any other such call is refused."""
    with suppress(Invalid, HttpProblem):
        call = bodies.validate(HookIn, bodies.parse(body))
        if call.repository and (connection := host_seats.of_token(call.machine_token)):
            host_seats.propose(connection, call.machine_token, call.repository, fit=bool(call.root))
    return bearer_auth.require_seat(token, run)


def _before(principal: Principal, call: HookIn, token: str) -> HookOut:
    seat, mapped = principal.seat, tool_mapping.translate(call)
    if mapped is None:
        return HookOut(step=Step.PASS)
    if seat.proposed:
        return _reply(host_seats.ask_for_seat(principal))
    if isinstance(mapped, OwnToolCall):
        if not mapped.alias.startswith(("files_", "shell_")) or _root(seat, call) == str(seat.workspace):
            run_hints.announce(
                seat, token, principal.run.name, call.call_id, mapped.alias, mapped.arguments or call.input
            )
            return HookOut(step=Step.ALLOW)
        mapped = MappedCall(
            tool_mapping.tool_name("mcp", tool_mapping.SERVER, mapped.alias), call.input, refusal=ELSEWHERE
        )
    if call.tool == "apply_patch" and advised.is_under_way(principal, call.call_id, mapped.args):
        return HookOut(step=Step.ALLOW)
    sight = _sight(seat, call, mapped)
    found = advised.consult(
        principal, advised.HostCall(mapped.tool, mapped.args, call.call_id, sight, seat.mode == Mode.OBSERVE)
    )
    return _reply(found) if isinstance(found, Action) else HookOut(step=Step.LOOK, look=found, skip=UNGUARDED_FOLDERS)


def _after(principal: Principal, call: HookIn) -> HookOut:
    # A command that exits with an error has still done what was asked.
    exited = _EXIT_CODE.fullmatch(call.error)
    error, result = ("", {"exit_code": int(exited[1][:9])}) if exited else (call.error, {})
    advised.report(principal, call.call_id, error, result, skill=call.tool == "Skill")
    return HookOut(step=Step.PASS)


def _reply(action: Action) -> HookOut:
    if action.pending:
        notice = one_line(f"{action.seat.name} wants to {action.summary}")
        # A sealed vault cannot mask the summary, and a notification is kept by the desktop.
        notice = f"{action.seat.name} waits for you" if store.sealed() else notice
        return HookOut(step=Step.WAIT, action=action.id, notice=notice)
    if action.error:
        return HookOut(step=Step.DENY, action=action.id, reason=action.error["message"])
    if action.tool == TAKE_SEAT:
        return HookOut(step=Step.AGAIN)
    note = action.approval and action.approval["note"]
    reason = f"The operator approved this, with a note: {note}" if note else ""
    return HookOut(step=Step.PASS if action.observed else Step.ALLOW, action=action.id, reason=reason)


def _after_wait(action: Action) -> HookOut:
    ended = action.error and action.error["code"] in ("cancelled", "expired")
    return _reply(action) if ended else HookOut(step=Step.AGAIN)


def _sight(seat: Seat, call: HookIn, mapped: MappedCall) -> FileFacts:
    root = _root(seat, call)
    key = store.key()
    ours = [str(path) for path in (settings.HOME, settings.KEY_FILE, key and key.file) if path]
    return FileFacts(
        root=root,
        cwd=posixpath.normpath(posixpath.join(call.cwd, mapped.folder)),
        private=[*call.private, *ours],
        scratch=root == str(seat.workspace) and not seat.chosen_workspace,
        seen=call.seen,
        local=snapshots.reaches(seat, root),
        refusal=_refusal(seat, call, mapped),
    )


def _refusal(seat: Seat, call: HookIn, mapped: MappedCall) -> str:
    if mapped.tool == "shell.run" and seat.mode == Mode.CONFINED:
        return CONFINED
    outdated = versions.too_old(call.host, call.version)
    return f"Tell the user this: {outdated}" if outdated else mapped.refusal


def _root(seat: Seat, call: HookIn) -> str:
    own = call.repository in (seat.repository, seat.chosen_workspace)
    return call.root if call.root and own else str(seat.workspace)
