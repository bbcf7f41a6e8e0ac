"""One model call of a launched run, from its request to its record.

The event `model.called`, the spend and the transcript are written in one commit.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus

from agents.core.lineage import Lineage
from agents.crews import cost_limits, prices
from agents.crews.limits import SUBSCRIBED, Amounts, Measure, of_turn
from agents.crews.models import Provider, Role
from agents.crews.providers import Model
from agents.crews.usage import BYTES_PER_TOKEN, MAX_OUTPUT_TOKENS, Usage, tokens_in
from agents.model_calls import tool_calls, under_way
from agents.model_calls.credentials import Credential
from agents.model_calls.formats import openai_chat
from agents.model_calls.formats.base import MISREAD, Format, Prompt, ToolCall, as_text
from agents.model_calls.reply_reader import ReplyReader
from agents.model_calls.request_body import RequestBody
from agents.model_calls.transcript import MAX_NAME_LENGTH, Transcript, Turn, shortened
from agents.tools.base import Json
from audit.transaction import transactional
from vault.redactor import Redactor

MAX_ERROR_LENGTH = 1000

NOT_READ = "Calls to {place} are in a format that was not read. They are counted, but are not in the transcript."
COST_NOT_READ = "The cost of a call that was not read is not known, so a limit in dollars cannot hold."
COST_SUBSCRIBED = "A subscription has no price for a call, so a limit in dollars cannot hold. Limit turns or tokens."
CUT_SHORT = "The console stopped before the reply had come."

_RETRIED = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)


@dataclass(frozen=True)
class Record:
    """What a call has to write, redacted."""

    payload: Json
    spent: Amounts
    turn: Turn
    # Empty for a call on the side, which does not say what model the run uses.
    model: str


class ModelCall:
    def __init__(
        self,
        provider: Provider,
        wire: Format | None,
        body: RequestBody,
        model: str,
        credential: Credential,
        transcript: Transcript,
        redactor: Redactor,
    ) -> None:
        """`model` is the one that the path names, if it does."""
        self._provider, self._wire, self._body, self._credential = provider, wire, body, credential
        self._transcript, self._redactor = transcript, redactor
        named = body.document.get("model") if isinstance(body.document, dict) else None
        self._model = model or (named if isinstance(named, str) else "")
        self.prompt = Prompt()
        with suppress(*MISREAD):
            self.prompt = wire.read_prompt(body.document) if wire else self.prompt
        transcript.uses_tools = transcript.uses_tools or self.prompt.offers_tools
        # For a format that is not read, any reader still finds an error's message and the usual counts of tokens.
        self.reader = ReplyReader((wire or openai_chat.FORMAT).new_reply())
        self.status = 0
        self.began = time.monotonic()
        self._progress: object = None
        # The tool calls, words and amounts that have been recorded, once any have.
        self._recorded: tuple[int, int, Amounts] | None = None

    @property
    def is_aside(self) -> bool:
        return self._transcript.is_aside(self.prompt)

    def most(self) -> Amounts:
        """The most that it can spend."""
        longest = Usage(self._body.tokens, self.prompt.max_output_tokens or MAX_OUTPUT_TOKENS)
        return of_turn(longest, self._cost(longest), seconds=1) | {Measure.ACTIONS.value: 1}

    def to_record(self, *, limits_cost: bool, problem: str = "") -> Record | None:
        """What has not been recorded yet. `problem` says why the reply is missing or broke off."""
        reply, calls = self.reader.reply, self.reader.reply.calls()
        if (progress := (len(calls), len(reply.words), reply.usage)) == self._progress:
            return None
        self._progress = progress
        turned_away = self.status >= HTTPStatus.MULTIPLE_CHOICES
        was_read = bool(self._wire) and reply.understood and self.reader.read_all
        usage, estimated = self._usage(calls, turned_away, broke_off=bool(problem))
        priceable = was_read or turned_away or not estimated or bool(self._wire and problem)
        cost = 0.0 if turned_away else self._cost(usage, reply.cost) if priceable else None
        cost = None if self._credential.subscription else cost
        spent = of_turn(usage, cost, time.monotonic() - self.began) | {Measure.ACTIONS.value: len(calls)}
        spent |= {SUBSCRIBED: int(self._credential.subscription), Measure.TURNS.value: int(not turned_away)}

        earlier, self._recorded = self._recorded, (len(calls), len(reply.words), spent)
        words = "".join(reply.words[earlier[1] if earlier else 0 :])
        if earlier:
            # A provider may send more after the event that should have been its last.
            calls, spent = calls[earlier[0] :], {name: max(0, spent[name] - earlier[2][name]) for name in spent}
            if not (calls or spent[Measure.TOKENS]):
                return None

        error = reply.error or (f"It answered with status {self.status}." if turned_away else problem)
        error = shortened(error, self._redactor, MAX_ERROR_LENGTH)
        payload = self._payload(calls, error, spent, was_read=was_read)
        payload |= {"usage": vars(usage), "estimated": estimated, "cost": None if cost is None else spent[Measure.COST]}
        if warning := self._cost_warning(priceable) if limits_cost and cost is None else "":
            payload["warning"] = warning
        notes, model = ["" if was_read or error else NOT_READ.format(place=payload["url"]), warning], self._shown_model
        return Record(payload, spent, self._turn(words, calls, model, error, notes), "" if self.is_aside else model)

    def if_cut_short(self) -> tuple[Json, Amounts]:
        """The payload and the spend to record if the console dies first. Only the prompt is known to have been sent."""
        usage = Usage(self._body.tokens, 0)
        cost = self._cost(usage) if self._wire else None
        spent = of_turn(usage, cost, seconds=0) | {SUBSCRIBED: int(self._credential.subscription)}
        payload = self._payload([], CUT_SHORT, spent, was_read=False)
        return payload | {"usage": vars(usage), "estimated": True, "cost": cost}, spent

    @transactional
    def write(self, call_id: str, written: Record, line: Lineage) -> None:
        under_way.conclude(call_id, line, written.payload, written.spent)
        self._transcript.add(written.turn, written.model)

    def _payload(self, calls: list[ToolCall], error: str, spent: Amounts, *, was_read: bool) -> Json:
        model, url = self._shown_model, self._body.request.url
        audited = [tool_calls.for_audit(call, self._redactor) for call in calls]
        return {
            "summary": _summary(model, audited, unread=not (was_read or error), failed=bool(error)),
            "url": self._redactor.text(url.origin + url.path),
            "name": self._credential.secret,
            "model": model.partition("/")[2],
            "format": self._wire.name if self._wire else None,
            "read": was_read,
            "status": self.status or None,
            "tokens": int(spent[Measure.TOKENS]),
            "subscription": self._credential.subscription,
            "masked": self._body.is_masked,
            "calls": audited,
            **({"error": error} if error else {}),
        }

    @property
    def _shown_model(self) -> str:
        name = self._redactor.excerpt(self._named_model, 0, MAX_NAME_LENGTH) or "unknown"
        return f"{self._provider.name}/{name}".replace("\0", "")

    @property
    def _named_model(self) -> str:
        return as_text(self.reader.reply.model or self._model)

    def _usage(self, calls: list[ToolCall], turned_away: bool, *, broke_off: bool) -> tuple[Usage, bool]:
        """The tokens, and whether they are an estimate."""
        reply = self.reader.reply
        if turned_away:
            return Usage(0, 0), False
        if reply.usage and not broke_off:
            return reply.usage, False
        written = tokens_in(("".join(reply.words), [as_text(call.args) for call in calls]))
        output = written if reply.understood else self.reader.size // BYTES_PER_TOKEN
        known = reply.usage or Usage(self._body.tokens, 0)
        return replace(known, output_tokens=max(known.output_tokens, output)), True

    def _cost(self, usage: Usage, reported: float | None = None) -> float | None:
        if self._credential.subscription:
            return None
        if reported is not None:
            return reported
        # The operator's price goes by the name that was asked for, and a reply may name a dated version of it.
        asked_first = self._model in self._provider.prices
        names = dict.fromkeys((self._model, self._named_model) if asked_first else (self._named_model, self._model))
        costs = (prices.cost(Model(self._provider, name[:MAX_NAME_LENGTH]), usage) for name in names if name)
        return next((cost for cost in costs if cost is not None), None)

    def _cost_warning(self, priceable: bool) -> str:
        if self._credential.subscription:
            return COST_SUBSCRIBED
        name = self._redactor.excerpt(self._model, 0, MAX_NAME_LENGTH)
        return cost_limits.explanation(Model(self._provider, name)) if priceable else COST_NOT_READ

    def _turn(self, words: str, calls: list[ToolCall], model: str, error: str, notes: list[str]) -> Turn:
        transcript, redactor, reply = self._transcript, self._redactor, self.reader.reply
        words = shortened(words.strip(), redactor)
        results = transcript.answers_in(self.prompt, lambda text: shortened(text, redactor))
        noted = [(Role.NOTE, note) for note in notes if note and transcript.is_new(note)]
        if self.is_aside and not calls:
            aside = [(Role.PROGRAM, f"On the side, {model} answered:\n{words}")] if words else []
            return Turn([*aside, *noted], results)
        failure = error and f"The call to {model} failed. {error}"
        is_final = (
            HTTPStatus.BAD_REQUEST <= self.status < HTTPStatus.INTERNAL_SERVER_ERROR and self.status not in _RETRIED
        )
        if failure and not is_final and transcript.is_new(self.prompt.length, failure):
            noted.append((Role.NOTE, failure))
        shown = [tool_calls.redacted(call, redactor) for call in calls]
        ends_turn = reply.understood and not (error or reply.cut_short) and all(call.by_provider for call in calls)
        messages = [*transcript.news_in(self.prompt, redactor), *noted]
        return Turn(messages, results, words, shown, ends_turn, failure if is_final else "")


def _summary(model: str, calls: list[Json], *, unread: bool, failed: bool) -> str:
    if calls:
        more = f" and {len(calls) - 1} more" if len(calls) > 1 else ""
        return f"ask {model}, which calls {tool_calls.headline(calls[0]['tool'], calls[0]['args'])}{more}"
    return f"ask {model}" + (" (failed)" if failed else " (not read)" if unread else "")
