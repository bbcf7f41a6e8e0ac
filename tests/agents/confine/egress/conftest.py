import socket

import pytest

from tests.support.sites import authority_file


@pytest.fixture(autouse=True)
def closed_network(monkeypatch):
    """Trust the test sites' certificates, and fail any test in which a DNS query would have been made."""
    names = []

    def record(name, *args, **kwargs):
        names.append(name)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", record)
    monkeypatch.setenv("SSL_CERT_FILE", authority_file())
    yield
    assert names == []
