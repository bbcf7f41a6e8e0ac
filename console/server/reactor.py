"""Installs Twisted's reactor on uvloop. Import it before Daphne, which would use asyncio's slower event loop."""

import uvloop
from twisted.internet import asyncioreactor

asyncioreactor.install(uvloop.new_event_loop())
