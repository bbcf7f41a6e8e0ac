import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.egress.urls import MAX_URL_LENGTH, parse_url
from agents.errors import Refused
from agents.policy.touches import Effect


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("HTTPS://Example.COM.:443", "https://example.com/"),
        ("http://a.test:443/x#part", "http://a.test:443/x"),
        ("https://a.test/docs/%2e%2E/./admin", "https://a.test/admin"),
        ("https://a.test/%61dmin/a%2fb?%71=%26", "https://a.test/admin/a%2Fb?q=%26"),
        ("https://a.test/docs/%%32e%%32e/admin", "https://a.test/docs/%252e%252e/admin"),
        ("https://Łódź.example/ż b", "https://xn--d-uga0v4h.example/%C5%BC%20b"),
        ("https://a.test\\@b.test/", "https://a.test/@b.test/"),
    ],
)
def test_a_url_has_one_spelling(text, normal):
    assert str(parse_url(text)) == normal


@given(st.lists(st.sampled_from([*"/.%?#\\ é\t;2eE", "%2e", "%32", "%25", ".."]), max_size=12).map("".join))
def test_normalising_a_url_twice_changes_nothing(rest):
    url = parse_url(f"https://a.test/{rest}")
    assert parse_url(str(url)) == url


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("file:///notes.txt", "bad_scheme"),
        ("ftp://a.test/", "bad_scheme"),
        ("https://me:pw@a.test/", "credentials_in_url"),
        ("https://a.test@b.test/", "credentials_in_url"),
        ("a.test/page", "bad_url"),
        ("https://a.test/\ud800", "bad_url"),
        pytest.param("https://a.test/" + "x" * MAX_URL_LENGTH, "bad_url", id="long"),
        ("http://a.test:0/", "bad_host"),
    ],
)
def test_only_http_urls_without_credentials_are_accepted(text, code):
    with pytest.raises(Refused) as caught:
        parse_url(text)
    assert caught.value.code == code


def test_a_deny_rule_also_meets_the_path_as_a_lenient_server_reads_it():
    touch = parse_url("https://a.test//admin%2Fusers?x").touch("web.fetch", Effect.FETCH)
    assert "https://a.test/admin/users" in touch.aliases
