"""The database models for a browser's sign-in and the operator's tunnel."""

from django.db import models
from django.utils import timezone


class SignIn(models.Model):
    """A signed-in browser. It holds two secrets, the key in its URLs and a cookie, and only their hashes are here."""

    key_hash = models.TextField(primary_key=True)
    cookie_hash = models.TextField()
    # Of the operator token at the time, so that rotating the token ends the sign-in.
    token_hash = models.TextField()
    expires = models.DateTimeField()
    # The same for all the sign-ins of one browser, which are listed and ended together.
    browser = models.TextField(default="")
    device = models.TextField(default="A browser")
    # The address of the tunnel through which it was made and is valid. Without one, it is valid only on loopback.
    tunnel = models.TextField(default="")
    created = models.DateTimeField(default=timezone.now)
    last_used = models.DateTimeField(default=timezone.now)


class Tunnel(models.Model):
    """The HTTPS address of the operator's tunnel. There is one row at most."""

    address = models.TextField(primary_key=True)
