import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared.uri_template import UriTemplate

from agents.connectors.uri_templates import matches


@pytest.mark.parametrize(
    ("template", "uri", "fits"),
    [
        ("db://{table}/rows", "db://users/rows", True),
        ("db://{table}/rows", "db://admin/users/rows", False),
        ("db://{table}/rows", "db://users/rows/1", False),
        ("file:///{+path}.md", "file:///a.md/b.md", True),
        ("repo://{name}{/path*}", "repo://x", True),
        ("find://all{?q,n}", "find://all?q=a&n=2", True),
        ("find://all{?q,n}", "find://allow", False),
        ("a://" + "{x}a" * 200 + "b", "a://" + "a" * 500, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_uri_fits_a_template_or_does_not(template, uri, fits):
    assert matches(template, uri) is fits


@given(st.sampled_from(["", "+", "#", ".", "/", ";", "?", "&"]), st.text(max_size=8), st.text(max_size=8))
def test_whatever_the_sdk_expands_a_template_to_fits_it(operator, first, second):
    template = f"x://{{a}}/end{{{operator}b}}"
    assert matches(template, UriTemplate.parse(template).expand({"a": first, "b": second}))
