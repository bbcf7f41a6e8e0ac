import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.generated import mostly_refused, unless_refused
from vault.bindings import Bindings
from vault.errors import BadInput, VaultError


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" API.Example.com. ", "api.example.com"),
        ("example.com:0443", "example.com:443"),
        ("Straße.example", "xn--strae-oqa.example"),
        ("[0:0::1]:8443", "[::1]:8443"),
        ("127.0.0.1:8000", "127.0.0.1:8000"),
    ],
)
def test_a_host_is_kept_in_one_spelling(written, kept):
    assert Bindings.parse([written]).hosts == (kept,)


@pytest.mark.parametrize(
    "host",
    [
        "",
        "https://a.test",
        "a.test/x",
        "*.a.test",
        "u@a.test",
        "a.test:0",
        "a.test:65536",
        "::1",
        "0x7f.1",
        "a..b",
        "[a]",
    ],
)
def test_what_is_not_a_host_is_refused(host):
    with pytest.raises(VaultError, match="is not a host"):
        Bindings.parse([host])


def test_a_bare_host_matches_every_port_and_a_port_only_itself():
    bindings = Bindings.parse(["a.test", "b.test:8443", "[::1]:80"])
    assert all(bindings.reaches(*target) for target in [("A.test.", 9), ("b.test", 8443), ("::1", 80)])
    assert not any(bindings.reaches(*target) for target in [("b.test", 443), ("x.a.test", 443), ("b.test:8443", 1)])


@mostly_refused
@given(st.text("aZ0x.:[]-é/ ", max_size=12))
def test_any_text_is_refused_or_kept_in_a_form_that_parses_to_itself(text):
    with unless_refused(BadInput):
        bindings = Bindings.parse([text])
    assert Bindings.parse(bindings.hosts) == bindings
