"""The model providers that Seatwarden knows, as data: their hosts, the names of their keys, and their routes.

A request that matches no route here is judged like any other that sends something.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from agents.crews.models import Kind
from agents.model_calls.formats import anthropic, gemini, openai_chat, openai_responses
from agents.model_calls.formats.base import Format


class Purpose(Enum):
    INFERENCE = auto()
    # Counting tokens and listing models.
    LOOKUP = auto()
    # Which plan and limits a sign-in has. With any other credential it is a background request.
    ACCOUNT = auto()
    SIGN_IN = auto()
    BACKGROUND = auto()


@dataclass(frozen=True)
class Route:
    purpose: Purpose
    # A regular expression for "METHOD /path". Its group `model` names the model.
    pattern: str
    # None for inference in a format that is not read.
    format: Format | None = None

    def match(self, method: str, path: str) -> re.Match[str] | None:
        return re.fullmatch(self.pattern, f"{method} {path}")


@dataclass(frozen=True)
class Service:
    name: str
    # With `kind`, it says which of the price list's providers this is.
    url: str
    # The routes on each of its hosts. The first host is that of its API.
    hosts: dict[str, tuple[Route, ...]]
    # The usual names of its keys, and of its subscriptions' tokens.
    keys: tuple[str, ...]
    subscriptions: tuple[str, ...] = ()
    kind: Kind = Kind.OPENAI_COMPATIBLE
    # Its hosts that serve only subscriptions.
    subscription_hosts: tuple[str, ...] = ()


_MODEL = r"[\w.:@-]+"


def _anthropic(base: str) -> tuple[Route, ...]:
    return (
        Route(Purpose.INFERENCE, f"POST {base}/v1/messages", anthropic.FORMAT),
        Route(Purpose.INFERENCE, f"POST {base}/v1/complete"),
        Route(Purpose.LOOKUP, f"POST {base}/v1/messages/count_tokens|GET {base}/v1/models(/{_MODEL})?"),
    )


def _openai(base: str) -> tuple[Route, ...]:
    return (
        Route(Purpose.INFERENCE, f"POST {base}/chat/completions", openai_chat.FORMAT),
        Route(Purpose.INFERENCE, f"POST {base}/responses(/compact)?", openai_responses.FORMAT),
        Route(Purpose.INFERENCE, f"POST {base}/(completions|embeddings)"),
        Route(Purpose.LOOKUP, f"POST {base}/responses/input_tokens|GET {base}/models(/{_MODEL})?"),
    )


def _gemini(base: str) -> tuple[Route, ...]:
    model = rf"{base}/models/(?P<model>[\w.@-]+)"
    return (
        Route(Purpose.INFERENCE, f"POST {model}:(generateContent|streamGenerateContent)", gemini.FORMAT),
        Route(Purpose.INFERENCE, f"POST {model}:(embedContent|batchEmbedContents)"),
        Route(Purpose.LOOKUP, f"POST {model}:countTokens|GET {base}/models(/{_MODEL})?"),
    )


def _compatible(
    name: str, url: str, key: str, kind: Kind = Kind.OPENAI_COMPATIBLE, messages: str | None = None
) -> Service:
    """A provider with OpenAI's routes under its URL, and with Anthropic's under `messages`."""
    host, _, base = url.removeprefix("https://").partition("/")
    routes = _openai(f"/{base}" if base else "(/v1|/beta)?") + (() if messages is None else _anthropic(messages))
    return Service(name, url, {host: routes}, (key,), kind=kind)


_ANYTHING = Route(Purpose.BACKGROUND, ".*")
_CLAUDE_CODE = Route(Purpose.BACKGROUND, r"\w+ /(api/.*|v1/mcp_servers|mcp-registry/.*)")
_ANTHROPIC_TOKEN = Route(Purpose.SIGN_IN, "POST /v1/oauth/token")
_ANTHROPIC_HELLO = Route(Purpose.LOOKUP, "(GET|HEAD) /(api/hello|v1/oauth/hello)?")

SERVICES = (
    Service(
        "anthropic",
        "https://api.anthropic.com",
        {
            "api.anthropic.com": (
                *_anthropic(""),
                _ANTHROPIC_HELLO,
                _ANTHROPIC_TOKEN,
                Route(Purpose.SIGN_IN, "POST /api/oauth/claude_cli/create_api_key"),
                Route(Purpose.ACCOUNT, "GET /api/oauth/(profile|usage|claude_cli/roles)"),
                _CLAUDE_CODE,
            ),
            "platform.claude.com": (_ANTHROPIC_HELLO, _ANTHROPIC_TOKEN),
            "console.anthropic.com": (_ANTHROPIC_HELLO, _ANTHROPIC_TOKEN),
            "statsig.anthropic.com": (_ANYTHING,),
        },
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        subscriptions=("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
        kind=Kind.ANTHROPIC,
    ),
    Service(
        "openai",
        "https://api.openai.com/v1",
        {
            "api.openai.com": _openai("/v1"),
            "chatgpt.com": (
                *_openai("/backend-api/codex"),
                Route(Purpose.ACCOUNT, "GET /backend-api/wham/(usage|accounts/check)"),
                Route(Purpose.BACKGROUND, r"\w+ /backend-api/.*"),
            ),
            "auth.openai.com": (
                Route(Purpose.SIGN_IN, "POST /oauth/token"),
                # These give out no token. The second is asked again and again until the operator has signed in.
                Route(Purpose.LOOKUP, "POST /api/accounts/deviceauth/(usercode|token)"),
            ),
            "ab.chatgpt.com": (_ANYTHING,),
        },
        keys=("OPENAI_API_KEY", "CODEX_API_KEY"),
        kind=Kind.OPENAI,
        subscription_hosts=("chatgpt.com",),
    ),
    Service(
        "gemini",
        "https://generativelanguage.googleapis.com",
        {
            "generativelanguage.googleapis.com": (*_gemini("/v1(alpha|beta)?"), *_openai("/v1beta/openai")),
            "cloudcode-pa.googleapis.com": (
                Route(Purpose.INFERENCE, "POST /v1internal:(generateContent|streamGenerateContent)", gemini.FORMAT),
                Route(Purpose.LOOKUP, "POST /v1internal:countTokens"),
                Route(Purpose.ACCOUNT, "POST /v1internal:(loadCodeAssist|retrieveUserQuota|fetchAdminControls)"),
                Route(Purpose.BACKGROUND, "POST /v1internal:(listExperiments|recordCodeAssistMetrics)"),
            ),
            "oauth2.googleapis.com": (Route(Purpose.SIGN_IN, "POST /token"), Route(Purpose.ACCOUNT, "POST /tokeninfo")),
            "play.googleapis.com": (Route(Purpose.BACKGROUND, "POST /log"),),
        },
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        subscription_hosts=("cloudcode-pa.googleapis.com",),
    ),
    _compatible("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", Kind.OPENROUTER, "/api"),
    _compatible("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", messages="/anthropic"),
    _compatible("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    _compatible("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    _compatible("xai", "https://api.x.ai/v1", "XAI_API_KEY"),
)

BY_HOST = {host: service for service in SERVICES for host in service.hosts}
BY_KEY = {name: service for service in SERVICES for name in (*service.keys, *service.subscriptions)}

_ANY_BASE = r"(/[\w.-]+){0,6}"
# For a server of the operator's choosing, such as a company's gateway, which may put its API under any path.
GATEWAY_ROUTES = (
    *_anthropic(_ANY_BASE),
    *_openai(_ANY_BASE),
    *_gemini(_ANY_BASE),
    # Ollama's own API.
    Route(Purpose.INFERENCE, "POST /api/(chat|generate|embed)"),
    Route(Purpose.LOOKUP, "GET /api/tags|POST /api/show"),
    _ANTHROPIC_HELLO,
    Route(Purpose.BACKGROUND, r"\w+ /api/(event_logging|claude_code|claude_cli|oauth|artifacts|eval).*"),
)
