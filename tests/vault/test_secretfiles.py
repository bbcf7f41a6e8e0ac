import pytest
from hypothesis import given
from hypothesis import strategies as st

from vault import envfile
from vault.secretfiles import holds_no_secret, secret_values

KEY = "Zq8vT2mXw9Lk4RbN7cYd1HsF"
HEX = "9f3c1a7e5b2d8c4f6a0e3b9d7c1f5a2e"


def values(name, text):
    return [found.value for found in secret_values(name, text)]


@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        (".env", f"APP_KEY=base64:{KEY}+/{KEY}=", f"base64:{KEY}+/{KEY}="),
        (".env", 'DB_PASSWORD="blue horse & cart"', "blue horse & cart"),
        (".env", "MAIL_PASS='p(a)s[s]w<o>rd;9' # mail", "p(a)s[s]w<o>rd;9"),
        (".env", "DB_PASSWORD=Tr0ub4dor&3\r\n", "Tr0ub4dor&3"),
        (".env", "DB_PASSWORD=hunter2", "DB_PASSWORD=hunter2"),
        (".env", f"# STRIPE_KEY={KEY}", KEY),
        (".env", f"SOMETHING={KEY}", KEY),
        (".env", f"SENTRY_DSN=https://{HEX}@o1.ingest.example.com/42", HEX),
        (".env", "DATABASE_URL=postgres://app:s3c&r(et)pw@db:5432/app", "s3c&r(et)pw"),
        (".env", "DATABASE_URL=postgres://app:pw12x@db/app", "app:pw12x@"),
        (".env", "DSN=app:wintermute7@tcp(db:3306)/app", "wintermute7"),
        (".env", 'DSN="host=db user=app password=wintermute7 dbname=app"', "wintermute7"),
        (".env", 'DB="Server=db;User Id=app;Password=winter&mute7;"', "winter&mute7"),
        (".env", "DB_URL=jdbc:postgresql://db/app?password=wintermute7&ssl=true", "wintermute7"),
        (".env", f"HOOK_URL=https://chat.example.com/api/webhooks/12/{KEY}", KEY),
        (".envrc", f"use nix\nexport API_TOKEN={KEY}\nPATH_add bin", KEY),
        ("terraform.tfvars", 'region = "eu-west-1"\ndb = {\n  password = "blue horse 9"\n}', "blue horse 9"),
        ("secrets.yml", "production:\n  db_password: winter&mute7\n", "winter&mute7"),
        ("credentials.json", f'{{"user":"deployer","client_secret":"{KEY}"}}', KEY),
        (".npmrc", f"//registry.example.com/:_authToken={KEY}", KEY),
        (".netrc", "machine example.com login app password wintermute7", "wintermute7"),
        (".pgpass", "db:5432:*:app:wintermute7", "wintermute7"),
        (".git-credentials", "https://app:wintermute7@example.com", "wintermute7"),
        ("wp-config.php", "define( 'DB_PASSWORD', 'winter&mute7' );\ndefine('DB_NAME', 'shop_main');", "winter&mute7"),
        (".git/config", '[remote "o"]\n\turl = https://app:wintermute7@example.com/a.git', "wintermute7"),
        (".git/config", f"[http]\n\textraheader = AUTHORIZATION: basic {KEY}", KEY),
        (".envrc", "export API_TOKEN=${API_TOKEN:-wintermute7}", "wintermute7"),
        (".envrc", '[ -z "$CI" ] && export DB_PASSWORD=wintermute7', "wintermute7"),
        ("env.sh", "declare -x DB_PASSWORD=wintermute7", "wintermute7"),
        (".env", "set DB_PASSWORD=wintermute7", "wintermute7"),
        ("secrets.yml", "db:\n  password: >-\n    winter mute 7\n  host: db.internal", "winter mute 7"),
        ("secrets.yml", f"api_keys:\n- {KEY} # old\nhosts:\n- db.internal", KEY),
        ("secrets.yml", "password: 'winter''s mute7'", "winter's mute7"),
        ("secrets.json", f'{{"tokens": [\n"{KEY}"], "ids": ["{HEX}"]}}', KEY),
        ("secrets.json", '{"password":\n  "winter&mute7"\n}', "winter&mute7"),
        ("secrets.toml", "[db]\npassword = '''winter&mute7'''", "winter&mute7"),
        ("secrets.properties", "mail.password:wintermute7", "wintermute7"),
        ("credentials.xml", "<password><![CDATA[winter<mute7]]></password>", "winter<mute7"),
        ("credentials.xml", "<password>winter&amp;mute7</password>", "winter&mute7"),
        ("credentials.csv", '\ufeffUser name,Password\r\nbob,"winter,mute7"\r\n', "winter,mute7"),
        ("credentials.csv", f"Keys;\rUser name;Secret access key\rbob;{KEY}\r", KEY),
        ("secrets.txt", f"The staging admin signs in with\nadmin  {KEY}", KEY),
        ("secrets/db_password", "winter&mute 7\n", "winter&mute 7"),
        (".netrc", 'machine example.com login app password "winter mute7"', "winter mute7"),
        ("master.key", f"{HEX}\n", HEX),
        ("id_rsa", f"-----BEGIN RSA PRIVATE KEY-----\n{KEY}\n{HEX}\n-----END RSA PRIVATE KEY-----", f"{KEY}\n{HEX}"),
    ],
)
def test_a_secret_is_found_in_each_format(name, text, secret):
    assert values(name, text) == [secret]


def test_both_values_of_a_name_that_is_set_twice_are_found():
    assert values(".env", f"TOKEN={KEY}\nTOKEN={HEX}") == [KEY, HEX]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "DEBUG=true\nDB_HOST=localhost\nPORT=5432\nAPP_NAME='My Fine Shop'\nTZ=Europe/Amsterdam"),
        (".env", "REDIS_URL=redis://localhost:6379/0\nDB_DSN=mysql:host=localhost;dbname=shop\nA=http://a:80/@me"),
        (".env", "DB_USER=warehouse\nDB_PASSWORD=warehouse\nDATABASE_URL=postgres://postgres:postgres@db/app"),
        (".env", "AUTH_USER_MODEL=accounts.User\nPASSWORD_HASHER=argon2id\nTOKEN_STORAGE=database"),
        (".env", "SECRET_KEY=\nAPI_KEY=your-key-here\nTOKEN=${OTHER}\nDB_PASSWORD=secret\nPASS=[redacted:PASS]"),
        (".env", "DATABASE_URL=postgres://app:${DB_PASSWORD}@db/app\nSSL_KEY=/etc/ssl/private/shop.key"),
        (".env", "API_KEY=undefined\nOPENAI_API_KEY=not-needed\nDB_PASSWORD=database\nSECRET_KEY=insecure"),
        (".git/config", f'[user]\n\tsigningkey = {HEX}\n[remote "o"]\n\turl = ssh://git@example.com/a.git'),
        (".envrc", 'export API_TOKEN="$(pass show api)"\nexport SECRET=$HOME/secret'),
        ("terraform.tfvars", 'key = "prod/terraform.tfstate"\nvpc = "vpc-0a1b2c3d4e5f6a7b8"\nzones = ["a", "b"]'),
        ("auth.json", '{"password": "Passwort", "forgotPassword": "Forgot it?", "newPassword": "At least 8 letters"}'),
        ("compose.override.yml", "services:\n  db:\n    secrets:\n      - db_password\n    auth: [required]"),
        ("db-secret.yml", "data:\n- secretKey: username\n  remoteRef:\n    key: prod/database"),
        ("ca.pem", f"-----BEGIN CERTIFICATE-----\n{KEY}{KEY}\n{KEY}==\n-----END CERTIFICATE-----"),
    ],
)
def test_settings_and_placeholders_are_no_secrets(name, text):
    assert values(name, text) == []


def test_a_password_that_is_kept_in_base64_is_also_found_decoded():
    assert "wintermute7" in values("secret.yaml", "data:\n  password: d2ludGVybXV0ZTc=")
    assert "wintermute7" in values(".npmrc", "_auth=YXBwOndpbnRlcm11dGU3")


def test_code_that_is_named_after_an_env_file_is_plain_unless_it_holds_a_secret():
    assert holds_no_secret(".env.d.ts", b"declare namespace NodeJS {\n  interface ProcessEnv {}\n}\n")
    assert not holds_no_secret(".env.mjs", b"export const env = { password: 'winter&mute7' };\n")
    assert not holds_no_secret(".env.mjs", f"connect('{KEY}');\n".encode())


def test_an_import_takes_a_connection_string_whatever_its_password_holds():
    found = envfile.parse(b"DATABASE_URL='postgres://app:s3c&r(et)pw@db/app'\nCACHE_URL=redis://cache:6379")
    assert [entry.name for entry in found.taken] == ["DATABASE_URL"]


@given(st.lists(st.sampled_from([*"=:'\"\\\n #@[{", "password", "://", KEY, "\\ud800", "é"]), max_size=30))
def test_any_text_can_be_read(pieces):
    for name in (".env", "secrets.json"):
        assert all(len(value.encode()) >= 8 for value in values(name, "".join(pieces)))


def test_in_python_settings_only_quoted_values_are_secrets():
    text = (
        """SECRET_KEY = os.environ.get("SECRET_KEY")\nAPI_TOKEN = config_token\nMAIL_PASSWORD = 'blue horse & cart'"""
    )
    assert values("local_settings.py", text) == ["blue horse & cart"]
