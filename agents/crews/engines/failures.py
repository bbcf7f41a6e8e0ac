"""A provider's error as a cause, a next step, and whether waiting may cure it."""

from pydantic_ai import exceptions

from agents.crews.engines.base import NoReply, Passing, TooLong
from agents.crews.providers import Model
from vault import store

MOST_QUOTED = 300

# The first that fits is used, so each comes before those that it refines.
_CAUSES: tuple[tuple[type[Exception], type[NoReply], str, str], ...] = (
    (exceptions.ModelContextWindowExceededError, TooLong, "context_full", "The prompt is too long for {model}."),
    (
        exceptions.ModelAuthenticationError,
        NoReply,
        "key_rejected",
        "{provider} rejected the key. Store a good one in the vault, and name it in the provider.",
    ),
    (
        exceptions.ModelNotFoundError,
        NoReply,
        "unknown_model",
        "{provider} has no model {model}. Check that name, and the provider's URL.",
    ),
    (exceptions.ModelQuotaExceededError, NoReply, "out_of_credit", "The account at {provider} has run out. Top it up."),
    (exceptions.ModelRequestRejectedError, NoReply, "request_rejected", "{provider} rejected the request."),
    (exceptions.ModelRateLimitError, Passing, "rate_limited", "{provider} is limiting the rate of requests."),
    (exceptions.ModelConnectionError, Passing, "unreachable", "{provider} does not answer at {url}."),
    (exceptions.ModelUnavailableError, Passing, "provider_error", "{provider} is overloaded or down."),
    (exceptions.ModelServerError, Passing, "provider_error", "{provider} had an error of its own."),
    (exceptions.ModelRequestTimeout, Passing, "provider_error", "{provider} took too long to answer."),
    (exceptions.ModelEmptyResponseError, Passing, "provider_error", "{provider} sent an empty reply."),
    (Exception, NoReply, "bad_reply", "The reply from {provider} made no sense. Check the provider's kind and URL."),
)


def explain(error: exceptions.AgentRunError, model: Model) -> NoReply:
    kind, code, wording = next(cause[1:] for cause in _CAUSES if isinstance(error, cause[0]))
    message = wording.format(provider=model.provider.name, model=model.name, url=model.provider.url)
    turned_away = isinstance(error, exceptions.ModelHTTPError) and not error.in_stream
    unsent = isinstance(error, exceptions.ModelConnectionError) and error.phase in ("pool", "connect")
    failure = kind(code, f"{message} ({_words_of(error)})", free=turned_away or unsent)
    if isinstance(failure, Passing) and isinstance(error, exceptions.ModelAPIError):
        failure.retry_after = error.retry_after
    return failure


def _words_of(error: exceptions.AgentRunError) -> str:
    match getattr(error, "body", None):
        case {"message": str(words)} | {"error": {"message": str(words)}}:
            pass
        case _:
            words = error.message
    # A provider may quote the key that it rejects.
    return store.redactor().text(words)[:MOST_QUOTED]
