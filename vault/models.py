"""The vault's database models. Values are stored only as ciphertext, and no row holds a key."""

from django.db import models

from vault import cipher
from vault.bindings import Bindings


class Source(models.TextChoices):
    KEYRING = "keyring"
    PASSPHRASE = "passphrase"
    KEY_FILE = "key-file"


class Header(models.Model):
    """The one row that says how to find the master key and how to recognise it."""

    id = models.PositiveSmallIntegerField(primary_key=True)
    source = models.CharField(max_length=16, choices=Source)
    # Random for each master key. It is the salt of the derivation and names the keyring entry.
    key_id = models.CharField(max_length=32)
    # Empty when the file is the one that the environment names.
    key_file = models.TextField(blank=True)
    proof = models.BinaryField()
    # Random for each change to the vault, so that another process can tell that its copy is stale.
    revision = models.CharField(max_length=32)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="vault_has_one_header")]


class Version(models.Model):
    """One value of a secret. Only the highest number is ever sent; the others are kept so that they stay redacted."""

    name = models.CharField(max_length=64)
    number = models.PositiveIntegerField(default=1)
    hosts = models.JSONField(default=list)
    seats = models.JSONField(default=list)
    ciphertext = models.BinaryField()
    created = models.DateTimeField(auto_now_add=True)
    last_used = models.DateTimeField(null=True)
    # When all older records were last searched for the value. None until that is complete.
    checked = models.DateTimeField(null=True)
    # Its secret was deleted. The value may still be valid, so it is kept for the redactor alone.
    deleted = models.BooleanField(default=False, db_default=False)

    class Meta:
        ordering = ["name", "number"]
        constraints = [
            models.UniqueConstraint(
                fields=["name", "number"], condition=models.Q(deleted=False), name="vault_version_is_unique"
            )
        ]

    @property
    def bindings(self) -> Bindings:
        return Bindings(tuple(self.hosts), tuple(self.seats))

    def encrypt(self, key: bytes, value: str) -> None:
        self.ciphertext = cipher.encrypt(key, value.encode(), self._context())

    def decrypt(self, key: bytes) -> str | None:
        """None if the row is not as it was written."""
        data = cipher.decrypt(key, bytes(self.ciphertext), self._context())
        return None if data is None else data.decode()

    def _context(self) -> cipher.Context:
        return ["secret", self.name, self.number, self.hosts, self.seats]


class Copy(models.Model):
    """Where a value was recorded before it was stored: in an audit event's payload, or in an action's working data."""

    seq = models.BigIntegerField()
    name = models.CharField(max_length=64)
    in_payload = models.BooleanField(default=True)
    # For working data, the action. `seq` is then one of its events, by which it can be erased.
    action = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["seq", "in_payload"], name="vault_copy_is_unique")]
