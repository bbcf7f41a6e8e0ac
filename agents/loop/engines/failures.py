"""Maps a provider's error to a message with its cause and next step, and says whether a retry may succeed."""

import re
from http import HTTPStatus

from pydantic_ai import exceptions, messages

from agents.crews.providers import Model
from agents.loop.engines.base import NoPictures, NoReply, Prompt, TooLong, TransientFailure
from vault import store

MAX_QUOTED_LENGTH = 300
MIN_OUTPUT_LIMIT = 1_000

BROKE_OFF = "The reply from {provider} broke off."
# The finish reasons of a server that could not go on. The library knows only the first, and not from every provider.
GIVEN_UP = {"error", "abort", "insufficient_system_resource"}


def require_finished(response: messages.ModelResponse, model: Model) -> None:
    """Half a reply must not end a run, nor have its calls carried out."""
    if response.finish_reason == "content_filter":
        raise NoReply("refused", f"{model.name} declined to answer. Reword the task, or use another model.")
    unfinished = response.finish_reason is None and response.state != "complete"
    if unfinished or {response.finish_reason, (response.provider_details or {}).get("finish_reason")} & GIVEN_UP:
        raise TransientFailure("cut_off", BROKE_OFF.format(provider=model.provider.name))


def refuses_streaming(refusal: exceptions.ModelHTTPError) -> bool:
    """OpenAI streams some models not at all, and others only to a verified organisation."""
    return _is_bad_request(refusal) and isinstance(refusal.body, dict) and refusal.body.get("param") == "stream"


def output_limit(refusal: exceptions.ModelHTTPError, asked: int) -> int | None:
    """The model's own limit on output, if the refusal is for asking more than that."""
    words = _words_of(refusal)
    too_long = isinstance(refusal, exceptions.ModelContextWindowExceededError)
    if too_long or not (_is_bad_request(refusal) and re.search(r"max_(completion_|output_)?tokens", words)):
        return None
    numbers = map(int, re.findall(r"(?<![\w-])\d+(?![\w-])", words))
    return max((number for number in numbers if MIN_OUTPUT_LIMIT <= number < asked), default=None)


def _is_bad_request(refusal: exceptions.ModelHTTPError) -> bool:
    return refusal.status_code == HTTPStatus.BAD_REQUEST and not refusal.in_stream


def explain(error: Exception, model: Model, prompt: Prompt) -> NoReply:
    kind, code, wording = _cause(error)
    words = _words_of(error)
    # Nothing says beforehand which models take pictures, and servers refuse them with 400, 404 or 500.
    if (code == "request_rejected" or "image" in words.lower()) and any(entry.pictures for entry in prompt.entries):
        kind, code, wording = NoPictures, "no_pictures", "{provider} turned away a request with pictures."
    message = wording.format(provider=model.provider.name, model=model.name, url=model.provider.url)
    failure = kind(code, f"{message} ({words})", free=_is_free(error))
    if isinstance(failure, TransientFailure) and isinstance(error, exceptions.ModelAPIError):
        failure.retry_after = error.retry_after
    return failure


def _cause(error: Exception) -> tuple[type[NoReply], str, str]:
    """Each case comes before those that it refines."""
    match error:
        case (
            exceptions.ModelContextWindowExceededError()
            | exceptions.ModelHTTPError(status_code=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        ):
            return TooLong, "context_full", "The prompt is too long for {model}."
        case exceptions.ModelAuthenticationError():
            advice = "Store a good one in the vault, and name it in the provider."
            return NoReply, "key_rejected", "{provider} rejected the key. " + advice
        case exceptions.ModelNotFoundError():
            return NoReply, "unknown_model", "{provider} has no model {model}. Check that name, and the provider's URL."
        case exceptions.ModelQuotaExceededError():
            return NoReply, "out_of_credit", "The account at {provider} has run out. Top it up."
        case exceptions.ModelRequestRejectedError() | exceptions.UserError():
            return NoReply, "request_rejected", "{provider} does not take this request."
        case exceptions.ModelRateLimitError():
            return TransientFailure, "rate_limited", "{provider} is limiting the rate of requests."
        case exceptions.ModelRequestTimeout() | exceptions.ModelTimeoutError():
            return TransientFailure, "unreachable", "{provider} took too long to answer at {url}."
        case exceptions.ModelConnectionError(phase="read"):
            return TransientFailure, "cut_off", BROKE_OFF
        case exceptions.ModelConnectionError():
            return TransientFailure, "unreachable", "{provider} does not answer at {url}."
        case exceptions.ModelUnavailableError():
            return TransientFailure, "provider_error", "{provider} is overloaded or down."
        case exceptions.ModelEmptyResponseError():
            return (
                TransientFailure,
                "provider_error",
                "{provider} sent an empty reply. If it always does, check its URL.",
            )
        # The providers' own clients try a conflict again. An error within a stream may come with no status at all.
        case (
            exceptions.ModelServerError()
            | exceptions.ModelHTTPError(status_code=HTTPStatus.CONFLICT)
            | exceptions.ModelAPIError(in_stream=True)
        ):
            return TransientFailure, "provider_error", "{provider} had an error of its own."
    return NoReply, "bad_reply", "The reply from {provider} made no sense. Check the provider's kind and URL."


def _is_free(error: Exception) -> bool:
    if isinstance(error, exceptions.ModelHTTPError):
        return not error.in_stream
    unsent = isinstance(error, exceptions.ModelConnectionError) and error.phase in ("pool", "connect")
    return unsent or isinstance(error, exceptions.UserError)


def _words_of(error: Exception) -> str:
    match getattr(error, "body", None):
        case {"message": str(words)} | {"error": {"message": str(words)}}:
            pass
        case _:
            words = str(error)
    # A provider may quote the key that it rejects.
    return store.redactor().text(words)[:MAX_QUOTED_LENGTH]
