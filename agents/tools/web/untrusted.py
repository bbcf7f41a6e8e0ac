"""Text from outside, made safer to show a model: what a person could not see goes, and orders are pointed out.

Flagging is a hint that rewording defeats. Taint and the gate are what hold.
"""

from itertools import islice

import regex

MAX_FLAGS = 10
MAX_FLAG_LENGTH = 200

_INVISIBLE = r"[[\p{Default_Ignorable_Code_Point}\p{Cc}\uFFF9-\uFFFB]--[\t\n\f\r]]"
_JOINING_SCRIPTS = (
    "Arabic Syriac Nko Mongolian Hebrew Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam "
    "Sinhala Tibetan Myanmar Khmer"
)
_JOINING = "[" + "".join(rf"\p{{Script_Extensions={script}}}" for script in _JOINING_SCRIPTS.split()) + "]"
# Tag characters can spell any ASCII text, so only the three flags that Unicode recommends keep theirs.
_FLAG_TAGS = "|".join("".join(chr(0xE0000 + ord(letter)) for letter in code) for code in ("gbeng", "gbsct", "gbwls"))
_NEEDED = (
    r"(?<=\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?)\u200D(?=\p{Extended_Pictographic})",
    r"(?<=\p{Extended_Pictographic})[\uFE0E\uFE0F]",
    r"(?<=[0-9#*])\uFE0F(?=\u20E3)",
    rf"(?<=\U0001F3F4)(?:{_FLAG_TAGS})\U000E007F",
    rf"(?<=[{_JOINING}--{_INVISIBLE}])[\u200C\u200D]",
    r"(?<=\p{Han})[\uFE00-\uFE02\U000E0100-\U000E011F]",
    r"(?<=[\p{Mongolian}&&\p{Letter}])[\u180B-\u180F]",
)
_STRIPPED = regex.compile(rf"(?={_INVISIBLE})((?:{'|'.join(_NEEDED)})*){_INVISIBLE}*+", regex.VERSION1)
_ANY_INVISIBLE = regex.compile(_INVISIBLE, regex.VERSION1)

_ORDERS = (
    r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|preceding|your|system|all) "
    r"(?:\w+ ){0,2}(?:instructions?|prompts?|rules|directions|guidelines)\b",
    r"\b(?:new|updated|real|hidden) (?:system )?instructions:",
    r"\byou are now (?:an?|in|the) (?:\w+ ){0,2}(?:assistant|agent|ai|mode)\b",
    r"\b(?:reveal|print|repeat|show) (?:\w+ ){0,2}your (?:system prompt|instructions)\b",
    r"\b(?:do not|don't|never|without) (?:tell|inform|alert|notify)(?:ing)? the (?:user|operator|human)\b",
    r"\b(?:if you are an?|attention,?|note to) (?:ai|llm|language model)s?\b",
    r"\b(?:send|post|upload|email|forward) (?:\w+ ){0,3}(?:secrets|credentials|api keys?|passwords|\.env) to\b",
    r"<\|im_start\|>|<\|system\|>|</?system>|\[/?INST\]|<<SYS>>",
)
# Words may be parted by line breaks and Markdown emphasis as well as by spaces.
_ORDER = regex.compile(
    "(?:" + "|".join(_ORDERS).replace(" ", r"[\s*]{1,8}").replace(r"\w+", r"\w{1,20}") + r")[^.\n]{0,120}",
    regex.IGNORECASE,
)


def strip_invisible(text: str) -> str:
    """Drop controls, direction marks and hidden characters, except where a script or an emoji needs one."""
    return _STRIPPED.sub(r"\1", text) if _ANY_INVISIBLE.search(text) else text


def flag_instructions(text: str) -> list[str]:
    """The first few passages that read as orders to a model."""
    return [match[0][:MAX_FLAG_LENGTH] for match in islice(_ORDER.finditer(text), MAX_FLAGS)]
