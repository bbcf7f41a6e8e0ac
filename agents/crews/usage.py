"""The tokens of one model call, and estimates of them for when a provider has not said."""

from dataclasses import dataclass

import orjson

# Few enough that an estimate errs on the high side for code and for most scripts.
BYTES_PER_TOKEN = 3
# About what providers charge for a whole screen.
PICTURE_TOKENS = 1_600
# What is set aside for a reply, unless its request names a limit.
MAX_OUTPUT_TOKENS = 16_000


@dataclass(frozen=True)
class Usage:
    # The cached tokens are part of the input.
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    # The part of those written that is kept for an hour, which costs more.
    cache_write_1h_tokens: int = 0


def tokens_in(value: object) -> int:
    return len(orjson.dumps(value)) // BYTES_PER_TOKEN + 1
