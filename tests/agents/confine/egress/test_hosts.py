import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.egress.hosts import Host, host_touch, parse_host, parse_private_host, parse_proxy
from agents.errors import Invalid
from agents.policy.touches import Effect
from tests.support.generated import mostly_refused, unless_refused


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("Example.COM.", "example.com"),
        ("bücher.example:0443", "xn--bcher-kva.example:443"),
        ("0x7f.1:80", "127.0.0.1:80"),
        ("[0:0:0:0:0:0:0:1]:8000", "[::1]:8000"),
        ("my_service:9", "my_service:9"),
    ],
)
def test_a_host_has_one_spelling(text, normal):
    assert str(parse_host(text)) == normal


@pytest.mark.parametrize(
    "text",
    [
        "",
        "*.a.test",
        "https://a.test",
        "a.test/x",
        "u@a.test",
        "a:0",
        "a:65536",
        "a:",
        "::1",
        "a b",
        "a\n",
        "a..",
        "\ud800",
    ],
)
def test_what_is_not_a_host_is_invalid(text):
    with pytest.raises(Invalid):
        parse_host(text)


@mostly_refused
@given(st.text("aX0x7f.:[]-%ß\u3002", max_size=12))
def test_normalising_a_host_twice_changes_nothing(text):
    with unless_refused(Invalid):
        host = parse_host(text)
    assert parse_host(str(host)) == host


def test_a_host_without_a_port_covers_only_the_default_ports():
    covered = [port for port in (22, 80, 443, 8080) if Host("a.test").covers(Host("a.test", port))]
    assert covered == [80, 443]
    assert not Host("a.test").covers(Host("www.a.test", 443))


def test_a_private_host_needs_a_port():
    with pytest.raises(Invalid, match="no port"):
        parse_private_host("localhost")


@pytest.mark.parametrize("text", ["169.254.1.1:80", "0xa9fe0101:80", "[fe80::1]:80", "[::ffff:169.254.1.1]:80", "0:80"])
def test_a_private_host_is_never_link_local_or_a_wildcard(text):
    with pytest.raises(Invalid, match="no seat may reach"):
        parse_private_host(text)


def test_a_proxy_is_an_http_url():
    assert parse_proxy("http://Proxy.test:3128/") == Host("proxy.test", 3128)
    assert parse_proxy("http://proxy.test") == Host("proxy.test", 80)


@pytest.mark.parametrize("url", ["proxy.test:3128", "socks5://proxy.test", "http://me:hunter2@proxy.test"])
def test_any_other_proxy_is_invalid_and_not_repeated(url):
    with pytest.raises(Invalid) as caught:
        parse_proxy(url)
    assert "hunter2" not in caught.value.message


def test_a_named_host_is_judged_as_sending_and_meets_rules_on_urls():
    touch = host_touch("shell.run", Host("a.test", 443))
    assert (touch.target, touch.scope, touch.effect, touch.outward) == (
        "a.test:443",
        "host:a.test:443",
        Effect.SEND,
        True,
    )
    assert "https://a.test/" in touch.aliases
