import gzip
import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine.egress.intake import Spool
from agents.confine.egress.messages import Request
from agents.confine.egress.urls import parse_url
from agents.tools.network import reads
from vault import store

JSON = {"Content-Type": "application/json"}
GIT = {"Content-Type": "application/x-git-upload-pack-request"}
QUERY = b'{"query": "{ viewer { login } }"}'
AUDIT = "/mirror/-/npm/v1/security/advisories/bulk"


@pytest.mark.parametrize(
    ("method", "path", "headers", "body", "is_read"),
    [
        ("GET", "/a?query=mutation", {}, b"", True),
        ("GET", "/a", {}, b"data", False),
        ("GET", "/a", {"X-HTTP-Method-Override": "DELETE"}, b"", False),
        ("GET", "/graphql?query=mutation%7Ba%7D", {}, b"", False),
        ("DELETE", "/a", {}, b"", False),
        ("POST", "/api/graphql", JSON, QUERY, True),
        ("POST", "/issues/graphql", JSON, QUERY, False),
        ("POST", "/graphql?query=mutation%7Ba%7D", JSON, QUERY, False),
        ("POST", "/graphql", {"Content-Type": "application/x-www-form-urlencoded"}, QUERY, False),
        ("POST", "/graphql", JSON, b'{"query": "mutation { a }", "query": "{ a }"}', False),
        ("POST", "/graphql", JSON, b'{"query": "{ a }", "extensions": {"persistedQuery": {}}}', False),
        ("POST", "/graphql", JSON, b"[" * 100_000, False),
        ("POST", "/r.git/git-upload-pack", GIT, b"0014command=ls-refs\n0000", True),
        ("POST", "/r.git/git-upload-pack", GIT, b"anything else", False),
        ("POST", AUDIT, JSON | {"Content-Encoding": "gzip"}, gzip.compress(b'{"a": ["1.0.0"]}', mtime=0), True),
        ("POST", AUDIT, JSON | {"Content-Encoding": "gzip"}, gzip.compress(b"{}" + b" " * (9 << 20), mtime=0), False),
        ("GET", "/a", {"X_HTTP_Method_Override": "DELETE"}, b"", False),
        ("GET", "/a?b=1;_method=DELETE", {}, b"", False),
        ("GET", "/api?query=mutation%7Ba%7D", {}, b"", False),
        ("POST", "/graphql", {"content-type": "application/x-www-form-urlencoded"} | JSON, QUERY, False),
        ("POST", "/graphql", {"Content-Type": "application/json; charset=utf-7"}, QUERY, False),
        ("POST", "/graphql", {"Content-Type": "application/json; charset=utf-8"}, QUERY, True),
        ("POST", "/graphql", JSON, b'{"query": "{ %b }"}' % (b"a " * 200_000), False),
        ("POST", f"/graphql{AUDIT}", JSON, b'{"query": "mutation { a }"}', False),
        ("POST", "/graphql/-/npm/v1/security/audits", JSON, b'{"requires": {}, "query": "mutation { a }"}', False),
        ("POST", "/-/npm/v1/security/audits/quick", JSON, b'{"name": "app", "dependencies": {}}', True),
        ("POST", "/graphql/info/lfs/objects/batch", JSON, b'{"operation": "download", "query": "mutation{a}"}', False),
        ("POST", "/r.git/info/lfs/objects/batch", JSON, b'{"operation": "download", "objects": []}', True),
        ("PUT", AUDIT, JSON, b"{}", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_what_surely_reads_is_a_read(tmp_path, method, path, headers, body, is_read):
    with Spool(tmp_path).holding(iter([body] if body else [])) as spooled:
        request = Request(method, parse_url(f"https://forge.test{path}"), tuple(headers.items()), spooled)
        assert (reads.claim(request, SimpleNamespace(memory={}, redactor=store.redactor())) is not None) == is_read


@given(st.text(st.sampled_from('{}()"\\# \nmutation')), st.sampled_from(["mutation", "subscription"]))
def test_no_string_or_comment_hides_or_feigns_a_mutation(text, keyword):
    comment = text.replace("\n", " ")
    query = f"query A($a: In = {{b: [1]}}) {{ a(b: {json.dumps(text)}) # {comment}\n ...F }} fragment F on T {{ c }}"
    assert reads.is_query(query)
    assert not reads.is_query(f"{query} {keyword} B {{ a }}")
    assert not reads.is_query(f"{keyword} B {{ a }} {query}")
