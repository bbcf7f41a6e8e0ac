"""Twisted's reactor, on uvloop. Import it before Daphne, which would install the same on asyncio's slower loop."""

import uvloop
from twisted.internet import asyncioreactor

asyncioreactor.install(uvloop.new_event_loop())
