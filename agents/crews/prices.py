"""A model's price, from the operator or else the bundled price list. What is not known is None, never zero."""

from typing import TYPE_CHECKING

from agents.crews.limits import Price
from agents.crews.models import Kind
from agents.crews.providers import Model
from agents.crews.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_LISTED = (Kind.OPENROUTER, Kind.OPENAI, Kind.ANTHROPIC)
UNKNOWN_WINDOW = 32_000
CODEX_WINDOW = 200_000


def cost(model: Model, usage: Usage) -> float | None:
    """In US dollars."""
    if given := model.provider.prices.get(model.name):
        price, cached = Price(**given), min(usage.cache_read_tokens, usage.input_tokens)
        reading = cached * (price.input if price.cached_input is None else price.cached_input)
        return (reading + (usage.input_tokens - cached) * price.input + usage.output_tokens * price.output) / 10**6
    found = _look_up(model, usage)
    return float(found.total_price) if found else None


def is_known(model: Model) -> bool:
    return cost(model, Usage(1, 1)) is not None


def window(model: Model) -> int:
    """How many tokens of prompt and reply the model holds."""
    found = _look_up(model, Usage(0, 0))
    assumed = CODEX_WINDOW if model.provider.kind == Kind.CODEX else UNKNOWN_WINDOW
    return model.provider.context_tokens or (found and found.model.context_window) or assumed


def _look_up(model: Model, usage: Usage) -> "PriceCalculation | None":
    import genai_prices

    counts = genai_prices.Usage(**vars(usage))
    try:
        if model.provider.kind in _LISTED:
            return genai_prices.calc_price(counts, model.name, provider_id=model.provider.kind)
        if model.provider.kind == Kind.OPENAI_COMPATIBLE:
            return genai_prices.calc_price(counts, model.name, provider_api_url=model.provider.url)
    except (LookupError, ValueError):
        # The second is for counts that contradict each other.
        return None
    return None
