import tomllib

import pytest

from agents.confine.credentials import values
from agents.confine.sandbox import mirrors
from vault.placeholders import placeholder
from vault.redactor import Redactor

STORED, OTHER = "stored-value-0123", "other-value-4567"
FILES = {
    ".npmrc": f"@co:registry=https://m.test/npm/\n//m.test/:_authToken={STORED}\n//n.test/:_authToken={OTHER}\n",
    ".config/pip/pip.conf": f"[global]\nindex-url = https://me:{STORED}@m.test/simple\ncache-dir = /mine\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "https://me:{OTHER}@m.test/simple?key={OTHER}"\ndefault = true\n',
    ".config/go/env": f"GOPROXY=https://{OTHER}@go.test,direct\nGOFLAGS=-mod=mod\n",
    ".cargo/config.toml": f"""[source.crates-io]\nreplace-with = "co"
        [registries.co]\nindex = "sparse+https://m.test/cargo/"\ntoken = "{OTHER}"\n""",
}


def test_addresses_carry_over_and_credentials_do_not(tmp_path, monkeypatch):
    for path, text in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "UV_INDEX": f"https://m.test/{STORED}/simple"})
    monkeypatch.setattr(mirrors, "ETC", tmp_path / "etc")

    found, stand_in = mirrors.operator_mirrors(Redactor({"MIRROR": STORED})), placeholder("MIRROR")

    assert found.variables == {"GOPROXY": "https://go.test,direct", "NPM_CONFIG_GLOBALCONFIG": mirrors.NPM_SETTINGS}
    assert found.files[mirrors.NPM_SETTINGS] == f"@co:registry=https://m.test/npm/\n//m.test/:_authToken={stand_in}\n"
    assert found.files["/etc/pip.conf"] == f"[global]\nindex-url = https://me:{stand_in}@m.test/simple\n"
    assert tomllib.loads(found.files["/etc/uv/uv.toml"]) == {
        "index": [{"url": "https://m.test/simple", "default": True}]
    }
    assert tomllib.loads(found.files["/.cargo/config.toml"]) == {
        "source": {"crates-io": {"replace-with": "co"}},
        "registries": {"co": {"index": "sparse+https://m.test/cargo/"}},
    }
    assert found.among(["go.test"]) == mirrors.Mirrors({"GOPROXY": "https://go.test,direct"}, {})


@pytest.mark.parametrize(
    ("address", "kept"),
    [
        ("me:hunter2@go.test,direct", False),
        ("https://me:hun/ter2@go.test", False),
        ("https://me:hun?ter2@go.test", False),
        ("https://go.test:8443/@team/,https://[::1]:8443/@team/", True),
    ],
)
def test_an_address_whose_password_cannot_be_taken_out_is_left_out(tmp_path, monkeypatch, address, kept):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "GOPROXY": address})
    monkeypatch.setattr(mirrors, "ETC", tmp_path / "etc")
    assert mirrors.operator_mirrors(Redactor({})).variables == ({"GOPROXY": address} if kept else {})


def test_a_key_in_a_mirrors_path_still_serves_and_is_masked(tmp_path, monkeypatch):
    keyed, plain = "https://m.test/q7Xw2LmR9tZk4VbN/co/simple/", "https://m.test/DataPlatformNpmV2/npm/"
    addresses = {"PIP_INDEX_URL": keyed, "NPM_CONFIG_REGISTRY": plain}
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), **addresses})
    monkeypatch.setattr(mirrors, "ETC", tmp_path / "etc")
    (tmp_path / ".gradle").mkdir()
    (tmp_path / ".gradle/gradle.properties").write_text("mirror=https://m.test/Hp4Tz8cWq2NvB6yK/maven/")
    monkeypatch.setattr(values, "_mirror_keys", values._mirror_keys.__wrapped__)

    redactor = values.credential_values(tmp_path).added_to(Redactor())

    assert redactor.text(f"{keyed} {plain}") == f"https://m.test/[redacted:MIRROR_KEY]/co/simple/ {plain}"
    assert redactor.text("Hp4Tz8cWq2NvB6yK").startswith("[redacted:MIRROR_KEY")
    assert mirrors.operator_mirrors(redactor).variables == addresses
