"""The database model for a browser's sign-in."""

from django.db import models


class SignIn(models.Model):
    """A signed-in browser. It holds two secrets, the key in its URLs and a cookie, and only their hashes are here."""

    key_hash = models.TextField(primary_key=True)
    cookie_hash = models.TextField()
    # Of the operator token at the time, so that rotating the token ends the sign-in.
    token_hash = models.TextField()
    expires = models.DateTimeField()
