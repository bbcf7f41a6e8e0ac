"""Patterns for the keys and tokens that can be recognised by their format alone, such as GitHub tokens.

No pattern matches a quote or a shell operator, so a mask cannot hide a command. Every repetition is bounded and never
backtracks, so the time spent at any one position in a text is limited.
"""

import re
from dataclasses import dataclass

# No shape is longer than this.
MAX_LENGTH = 16_384

# A key starts a word, though an escape such as \n, %3D or a terminal colour may come directly before it.
_START = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\[;\d][\[\d]m))"
_END = rb"(?![\w-]|\[redacted:)"
# Sets a random string apart from a hyphenated name, and from a row of x's in a manual.
_RANDOM = rb"(?=[\w-]{0,64}?(?:[a-z][A-Z]|\d[A-Za-z]))"

_PEM_HEADER = rb"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PEM_BREAK = rb"(?:\s|\\[rn]){1,40}+"
# PGP and older encrypted keys have a few such lines before the body.
_PEM_NOTES = rb"(?:(?:Version|Comment|Proc-Type|DEK-Info): [^\r\n\\]{1,100}+%s){0,4}+" % _PEM_BREAK
# A short line could be a command, and so could a path into a system folder, so both stay visible. Nothing more general
# may end a body: any three characters turn up by chance in one real key of 150.
_PEM_LINE = rb"(?!/{1,80}+(?:s?bin|usr|opt|home|tmp)/)[A-Za-z0-9+/]{20,%d}+={0,2}+(?![\w+/]|\[redacted:)"
_PEM_BODY = rb"%s(?:%s%s){0,110}|%s" % (_PEM_LINE % 80, _PEM_BREAK, _PEM_LINE % 80, _PEM_LINE % 8192)
_OPEN_PEM = re.compile((rb"%s(?:%s%s)?[\sA-Za-z0-9+/=\\]*+\Z" % (_PEM_HEADER, _PEM_BREAK, _PEM_NOTES)).decode())


@dataclass(frozen=True)
class Shape:
    label: str
    # The pattern is tried only where one of these stands. Its first group is the part to mask.
    prefixes: tuple[bytes, ...]
    pattern: re.Pattern[bytes]

    def find(self, data: bytes, position: int) -> tuple[int, int] | None:
        match = self.pattern.match(data, position)
        return match.span(1) if match else None


def _key(label: str, prefixes: bytes, rest: bytes) -> Shape:
    starts = tuple(prefixes.split())
    return Shape(
        label, starts, re.compile(rb"%s((?:%s)%s)%s" % (_START, b"|".join(map(re.escape, starts)), rest, _END))
    )


def _token(label: str, prefixes: bytes, min_length: int) -> Shape:
    return _key(label, prefixes, rb"%s[\w-]{%d,300}+" % (_RANDOM, min_length))


SHAPES = (
    _key("age-key", b"AGE-SECRET-KEY-1", rb"[A-Z0-9]{58}"),
    _key("aws-key", b"AKIA ASIA", rb"(?!A{6}|.{9}EXAMPLE)[A-Z0-9]{16}(?![+/])"),
    _key("github-token", b"ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", rb"(?!x{8}|X{8})\w{36,255}+"),
    _key("google-key", b"AIza", rb"[\w-]{35}"),
    _key("huggingface-token", b"hf_", _RANDOM + rb"[A-Za-z0-9]{34,40}+"),
    _key("jwt", b"eyJ", rb"[\w-]{10,500}+\.eyJ[\w-]{4,8000}+\.[\w-]{16,1400}+"),
    Shape("app-key", (b"KEY=",), re.compile(rb"""KEY=["']?(base64:[A-Za-z0-9+/]{22,88}+={0,2}+)""")),
    Shape("dsn", (b"https:", b"http:"), re.compile(rb"https?://([0-9a-f]{32}(?::[0-9a-f]{32})?)@")),
    _key("npm-token", b"npm_", rb"[A-Za-z0-9]{36}"),
    _key("seatwarden-token", b"swm_ swo_ swr_ sws_", rb"[\w-]{43}"),
    _key("sendgrid-key", b"SG.", rb"[\w-]{22}\.[\w-]{43}"),
    _key("slack-webhook", b"hooks.slack.com/services/", rb"T\w{8,12}+/B\w{8,12}+/\w{24}"),
    _token("api-key", b"sk-", 32),
    _token("digitalocean-token", b"dop_v1_ doo_v1_ dor_v1_", 64),
    _token("docker-token", b"dckr_pat_", 27),
    _token("gitlab-token", b"glpat- gldt- glrt- glptt-", 20),
    _token("google-token", b"GOCSPX- ya29.", 28),
    _token("groq-key", b"gsk_", 48),
    _token("linear-key", b"lin_api_", 40),
    _token("pypi-token", b"pypi-AgE", 50),
    _token("shopify-token", b"shpat_ shpca_ shppa_ shpss_", 32),
    _token("slack-token", b"xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-", 20),
    _token("stripe-key", b"sk_live_ sk_test_ rk_live_ rk_test_ whsec_", 20),
    _token("tailscale-key", b"tskey-", 30),
    _token("xai-key", b"xai-", 60),
    Shape("private-key", (b"BEGIN ",), re.compile(rb"%s%s%s(%s)" % (_PEM_HEADER, _PEM_BREAK, _PEM_NOTES, _PEM_BODY))),
)


def unfinished(text: str) -> int:
    """Where a private key begins that may go on after the end of the text, or else the text's length."""
    match = _OPEN_PEM.search(text, max(0, len(text) - MAX_LENGTH))
    return match.start() if match else len(text)
