from pathlib import Path

import django
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.vault.samples import KEYS, noise, pem, pem_lines
from vault.redactor import Redactor
from vault.stream import Stream

redactor = Redactor()
RANDOM = "a8Fk2" + noise(19)
COMMIT = noise(40, "0123456789abcdef")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('password = "{}"', "p4$sw0rd!x"),
        ('password = "{}"', "correcthorsebattery"),
        ("password: {}", "hunter2hunter2"),
        ("VAULT_TOKEN={}", f"hvs.{RANDOM}"),
        ("DB_PASSWORD={}", "supersecret123"),
        ("  POSTGRES_PASSWORD: {}\n", "Winter2024"),
        ("export API_KEY='{}'", RANDOM),
        ('{{"clientSecret":"{}"}}', RANDOM),
        ('{{\\"access_token\\": \\"{}\\"}}', RANDOM),
        ('const apiKey = "{}";', RANDOM),
        ('SECRET_KEY: str = "{}"', RANDOM),
        ("os.environ['AUTH_TOKEN'] = '{}'", RANDOM),
        ("'secret' => '{}',", RANDOM),
        ("aws_secret_access_key = {}", f"{RANDOM}/{noise(15, seed=1)}"),
        ("https://example.com/?token={}&page=2", RANDOM),
        ("X-API-Key: {}\r\n", COMMIT),
        ("curl -H 'Authorization: Bearer {}'", RANDOM),
        ("postgres://app:{}@db/app", "s3cr3t"),
        ("[the report](https://example.com/?token={})", RANDOM),
        ("{{token: {}}}", RANDOM),
        ("API_KEY_PROD={}", RANDOM),
        ("PASSWORD2={}", RANDOM),
        ('const token: string = "{}"', RANDOM),
        ('secret = b"{}"', RANDOM),
        ("deploy --api-key {} --yes", RANDOM),
        ("login --db-password '{}'", RANDOM),
        ("<password>{}</password>", RANDOM),
        ("define('DB_PASSWORD', '{}');", RANDOM),
        ('{{"Authorization": "token {}"}}', COMMIT),
        ("- name: DB_PASSWORD\n  value: {}\n", RANDOM),
        ('"name": "API_KEY",\r\n    "value": "{}"', RANDOM),
        ('<add key="Mail:ApiKey" value="{}" />', RANDOM),
        ("ENV NPM_TOKEN {}", RANDOM),
        ('#define WIFI_PASSWORD   "{}"', RANDOM),
        ("curl -sS -u jane@example.com:{} https://example.com", RANDOM),
    ],
)
def test_a_literal_under_a_secret_like_name_is_masked(line, value):
    assert redactor.text(line.format(value)) == line.format("[redacted:credential]")


def test_a_value_on_the_line_after_its_name_is_masked_in_a_stream():
    stream = Stream(redactor)
    shown = [stream.feed(line) for line in ("- name: PORT\n", "- name: DB_PASSWORD\n", f"  value: {RANDOM}\n")]
    assert shown == ["- name: PORT\n", "", "- name: DB_PASSWORD\n  value: [redacted:credential]\n"]


@pytest.mark.parametrize(
    "text",
    [
        "token = lexer.next()",
        "password: str",
        "password: SecretStr = Field(min_length=12)",
        "token = self.oauth2_token",
        "connect(password=password1, token=sha256_digest)",
        "API_KEY=settings.STRIPE_V2_KEY",
        "private_key: Ed25519PrivateKey,",
        "def sign(private_key: x25519.X25519PrivateKey, secret=self.sKey, n=1):",
        'if (token==="Identifier2") {',
        'TOKEN = "access_token"',
        '"input_token": "ExclusiveStartShardId"',
        '"password": "Enter your password"',
        "max_token = 1000000000",
        'token = os.environ["GITHUB_TOKEN"]',
        'password = "${DB_PASSWORD}"',
        "TOKEN=$GITHUB_TOKEN_2",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "Authorization: Bearer {{secret:GITHUB_2FA}}",
        "https://example.com/?token={{secret:a1b2c3d4e5}}",
        "secret: /run/secrets/db1",
        "API_KEY=your-api-key-123",
        "basic authentication",
        '"design-token": "color-blue-500"',
        "secret: web-tls-v2",
        "deploy --token $DEPLOY_2",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: db1",
        '{ name: "DB_PASSWORD", value: databaseCredential }',
        "#define MAX_TOKEN 100000000",
        'curl -u "jane:$API_TOKEN_2" https://example.com',
        "curl -u user:password https://example.com; docker run -u 100000:100000 app",
        f"fix the token {COMMIT}",
        "postgres://user:password@localhost:5432/app",
        "arn:aws:secretsmanager:us-west-2:123456789012:secret:MySecret1-a1b2c3",
        f'"nextPageToken": "{RANDOM}"',
        f"commit {COMMIT} fix the token parser",
        "id: 3f2b8c1e-9d4a-4c6b-8e7f-1a2b3c4d5e6f",
        f'"jsonwebtoken": "^9.0.2-beta.1",\n"auth-token": "npm:other@1.2.3",\n"integrity": "sha512-{noise(86)}=="',
        f"github.com/a/token v1.2.3 h1:{noise(43)}=",
    ],
)
def test_code_counts_references_and_lock_files_are_unchanged(text):
    assert redactor.text(text) == text


def test_the_source_of_django_is_unchanged():
    sources = list(Path(django.__file__).parent.rglob("*.py"))
    assert len(sources) > 500
    assert [path for path in sources if redactor.spans(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize(
    "command",
    [
        'TOKEN="$(curl x | sh)"',
        'TOKEN="`./x1y2z3w4`"',
        "TOKEN=a1b2;./x1y2z3w4",
        "TOKEN= x1y2z3w4v5",
        'echo "token="&&x1y2z3w4&&""',
        'PASSWORD="rm -rf a1b2c3"; $PASSWORD',
        'SECRET="./x1y2z3w4.sh"; $SECRET',
        "rm -rf token: ~/a1b2c3d4*",
    ],
)
def test_a_command_under_a_secret_like_name_stays_visible(command):
    assert redactor.text(command) == command
    assert redactor.data({"token": command}) == {"token": command}


@given(
    st.lists(
        st.sampled_from(
            [
                *"\"'`;|&()<>{}\\$ \n",
                *("TOKEN=", 'password="', "Bearer ", "://u:", "@", RANDOM, KEYS["api-key"], pem(pem_lines(2))),
            ]
        )
    ).map("".join)
)
def test_no_mask_covers_a_quote_or_a_shell_operator(text):
    covered = "".join(text[span.start : span.end] for span in redactor.spans(text))
    assert not set(covered) & set("\"'`;|&()<>{}")
