"""The tokens and cost of one model call."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    # The cached tokens are part of the input.
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
