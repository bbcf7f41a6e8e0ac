"""Rewords a message's next step for a page: where it names a command, the page says where to click.

Advice stays as it is where only a terminal will do, as for `seatwarden doctor`.
"""

import re

# By the words with which a command begins: what to say in place of the sentence that names it.
ON_A_PAGE = {
    "attach": "Steer it from its tile on the Seats page.",
    "audit search": "Search for it on the Audit page.",
    "computer logins": "The seat's Settings list its logins.",
    "connector list": "The Connectors page lists them.",
    "connector show": "The connector's page has the details.",
    "connector trust": "Review it on the Connectors page.",
    "draft list": "The Reviews page lists them.",
    "draft restore": "Restore it from its review.",
    "draft update": "Hand it back to the agent to resolve that.",
    "launch --draft": "Resume it from its page.",
    "launch --list": "The Seats page lists them.",
    "memory list": "A seat's Memory tab lists its notes.",
    "memory on": "Turn it on in the seat's Memory tab first.",
    "policy history": "The policy's history lists them.",
    "profile set": "Name one here, or set one in the seat's Profile.",
    "profile trust": "Read and trust it in the seat's Profile.",
    "provider list": "Your providers are in Settings.",
    "provider price": "Give it in Settings, under Providers; 0 if it is free.",
    "provider set": "Add it in Settings, under Providers.",
    "resume": "Press Resume in the menu first.",
    "run list": "The Runs page lists them.",
    "runner list": "The Runners page lists them.",
    "scanner list": "The scanners are in Settings.",
    "scanner signers": "Name one under Require signatures.",
    "schedule list": "The Schedules tab of the Runs page lists them.",
    "seat change": "Start its services yourself, and add each to the private hosts in the seat's Settings.",
    "seat grants": "A seat's page lists its grants.",
    "seat list": "The Seats page lists them.",
    "seat show": "See whether its seat is paused, or everything is stopped.",
    "secret init": "Choose a master key on the Vault page.",
    "secret rotate-master": "Change its key on the Vault page.",
    "secret set": "Store one on the Vault page.",
    "secret unlock": "Unlock it on the Vault page.",
    "wasm list": "The modules are in Settings.",
}

# A tool's arguments are checked in the validator's words, which agents read too.
_VALIDATOR_WORDS = {
    ": Field required.": ": give this.",
    ": Extra inputs are not permitted.": ": there is no such argument.",
}

_COMMAND = re.compile(rf"`(?:seatwarden )?({'|'.join(ON_A_PAGE)})[ `]")
_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z`])")


def for_page(message: str) -> str:
    for words, plain in _VALIDATOR_WORDS.items():
        message = message.replace(words, plain)
    return " ".join(map(_reworded, _BETWEEN_SENTENCES.split(message)))


def _reworded(sentence: str) -> str:
    named = _COMMAND.search(sentence)
    return ON_A_PAGE[named[1]] if named else sentence
