import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.vault.samples import KEYS, noise, pem
from vault import envfile
from vault.errors import VaultError


def taken(data):
    return {entry.name: entry.value for entry in envfile.parse(data).taken}


def skipped(data):
    return {entry.name: entry.reason for entry in envfile.parse(data).skipped}


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (b"\xef\xbb\xbfexport MAIL_KEY='k7#Qz=41xw9'\r\n", "k7#Qz=41xw9"),
        (b"MAIL_KEY='p${x}9$wLm42'", "p${x}9$wLm42"),
        (b'MAIL_KEY="one a\r\ntwo b\r\nthree c"\r\n', "one a\ntwo b\nthree c"),
        (b'MAIL_KEY="one a\\ntwo b"', "one a\ntwo b"),
        (b"MAIL_KEY='a\\\\b\\n9wLm42' # as typed\n", "a\\\\b\\n9wLm42"),
        (b"# Gr\xfc\xdfe\n\n  MAIL_KEY = k7#Qz41xw9   # production\n", "k7#Qz41xw9"),
    ],
)
def test_a_value_is_taken_as_it_was_meant(data, value):
    assert taken(data) == {"MAIL_KEY": value}


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASS=letmeinplease",
        "PGPASS=letmeinplease",
        "ADMIN_PW=letmeinplease",
        "MNEMONIC=walk nut penalty hip pave soap",
        "stripeApiKey=letmeinplease",
        "API_KEY_ANDROID=letmeinplease",
        "PUBLIC_DB_PASSWORD=letmeinplease",
        f"SENDGRID={noise(32)}",
        f"SIGNING_KEY=/abc/{noise(32)}",
        "DATABASE_URL=postgres://app:s3cr3t@db/app",
        "DATABASE_URL=postgres://app:letmein@db/app",
        f"DEPLOY={KEYS['github-token']}",
        f"WEATHER={noise(32, '0123456789abcdef')}",
        f"ALERT_WEBHOOK_URL=https://chat.example.com/hooks/{noise(30)}",
    ],
)
def test_a_secret_is_known_by_its_name_or_its_value(line):
    assert taken(line.encode()) == dict([line.split("=")])


@pytest.mark.parametrize(
    "line",
    [
        "PORT=80",
        "DEBUG=true",
        "NODE_ENV=production",
        "USE_AUTH=false",
        "TOKEN_URL=https://login.example.com/oauth2/token",
        "KEY_FILE=/etc/app/tls.key",
        "REDIS_URL=redis://localhost:6379/0",
        "MODEL=gpt-4o-mini-2024-07-18",
        "AUTHOR=Jane Example",
        "MAX_TOKENS=10000000",
        "TOKENIZER=cl100k_base",
        "PROXY_BYPASS=intranet.example",
        "AUTH=disabled",
        "CACHE_KEY_PREFIX=shop_cache",
        "SORT_KEY=created_at",
        "AUTH_ISSUER=https://login.example.com/",
        "TOKEN_SCOPES=read:user",
        f"COMMIT_SHA={noise(40, '0123456789abcdef')}",
        "POSTGRES_PASSWORD=postgres",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/app/account.json",
        f"NEXT_PUBLIC_MAP_KEY={noise(32)}",
    ],
)
def test_a_setting_is_listed_as_not_secret(line):
    assert (taken(line.encode()), skipped(line.encode())) == ({}, {line.split("=")[0]: "not secret"})


def test_blanks_and_references_are_skipped_with_their_reason():
    assert skipped(b"A_KEY=\nB_KEY=${A_KEY}\nC_KEY=<your key>\n") == {
        "A_KEY": "empty",
        "B_KEY": "refers to a value kept elsewhere",
        "C_KEY": "a placeholder",
    }


@pytest.mark.parametrize("value", ["“wq81Lm20xZ”".encode(), b"wq81Lm\xfc20xZ"])
def test_a_value_that_would_be_misread_is_not_taken(value):
    assert list(skipped(b"A_KEY=" + value)) == ["A_KEY"]


def test_the_last_of_two_assignments_wins():
    data = b"A_KEY=wq81Lm20xZ\nA_KEY=Pn55tR90aa\n"
    assert (taken(data), skipped(data)) == ({"A_KEY": "Pn55tR90aa"}, {"A_KEY": "set again on line 2"})


def test_broken_lines_are_reported_by_number_and_the_rest_is_read():
    parsed = envfile.parse(b'\n\nno equals sign\nwq81Lm20xZ\nA_KEY="open\nB_KEY="Pn55tR90aa"\nC_KEY=Zp02a7Kq11\n')
    assert parsed.unparsable == (3, 4, 5, 6)
    assert [(entry.line, entry.name) for entry in parsed.taken] == [(7, "C_KEY")]
    assert "Zp02a7Kq11" not in repr(parsed)


@pytest.mark.parametrize("quote", ["", '"'])
def test_no_line_of_a_key_that_lacks_its_quotes_is_taken_or_repeated(quote):
    parsed = envfile.parse(f"TLS_KEY={quote}{pem([noise(64), noise(22) + '=='])}A_KEY=wq81Lm20xZ".encode())
    assert ([entry.name for entry in parsed.taken], parsed.skipped, parsed.unparsable) == (["A_KEY"], (), (1, 2, 3, 4))


@pytest.mark.parametrize("data", ["A_KEY=wq81Lm20xZ".encode("utf-16"), b"#" * (envfile.MAX_BYTES + 1)], ids=range(2))
def test_a_file_that_is_no_env_file_is_refused(data):
    with pytest.raises(VaultError, match="The file is"):
        envfile.parse(data)


@given(st.lists(st.sampled_from([b"A_KEY", b"export ", b"wq81Lm20xZ", *(bytes([b]) for b in b"=\"'# \n\r\\\xff")])))
def test_any_file_is_read_and_no_line_is_reported_twice(pieces):
    parsed = envfile.parse(b"".join(pieces))
    lines = [entry.line for entry in parsed.taken + parsed.skipped] + list(parsed.unparsable)
    assert len(lines) == len(set(lines))
