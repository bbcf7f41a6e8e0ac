from contextlib import contextmanager

import pytest

from vault.errors import VaultError
from vault.models import Header, Version


def rows():
    return list(Header.objects.values()), list(Version.objects.values())


@contextmanager
def refused(code):
    """The block raises this error and leaves every row as it was."""
    before = rows()
    with pytest.raises(VaultError) as raised:
        yield
    assert raised.value.code == code, raised.value.message
    assert rows() == before
