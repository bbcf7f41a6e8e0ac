import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.vault.samples import KEYS, noise, pem, pem_lines
from vault.key_patterns import SHAPES
from vault.redactor import Redactor
from vault.stream import Stream

redact = Redactor().text


def test_every_shape_has_a_sample():
    assert {shape.label for shape in SHAPES} == {*KEYS, "private-key", "app-key", "dsn"}


@pytest.mark.parametrize("label", KEYS)
def test_a_key_is_masked_wherever_it_starts_a_word(label):
    for before in ["", "key is ", '"', "-", "\\n", "%3D", "\x1b[31m", "\x1b[0m"]:
        assert redact(f"{before}{KEYS[label]}\n") == f"{before}[redacted:{label}]\n"


@pytest.mark.parametrize(
    "text",
    [
        "task-" + noise(40),
        "sk-learn-is-a-library-for-machine-learning-in-python",
        "ghp_" + "x" * 36,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "hf_hub_download_with_a_rather_long_function_name",
        "npm_config_user_agent npm_package_dependencies_typescript_eslint",
        pem(pem_lines(3), "PUBLIC"),
        pem([]) + noise(40),
    ],
)
def test_a_look_alike_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize("layout", [serialization.PrivateFormat.PKCS8, serialization.PrivateFormat.OpenSSH])
@pytest.mark.parametrize("write", [str, json.dumps, lambda text: text.replace("\n", "\r\n    ")])
def test_the_body_of_a_private_key_is_masked(layout, write):
    keys = [rsa.generate_private_key(65537, 1024), ec.generate_private_key(ec.SECP256R1())]
    for key in [*keys, ed25519.Ed25519PrivateKey.generate()]:
        text = key.private_bytes(serialization.Encoding.PEM, layout, serialization.NoEncryption()).decode()
        redacted = redact(write(text))
        assert [line for line in text.splitlines()[1:-1] if len(line) >= 24 and line in redacted] == []
        assert "-----END" in redacted


@pytest.mark.parametrize("chance", ["///", "/" * 12, "/usr/", "/bin/", "+++", "AKIA", "eyJ"])
@pytest.mark.parametrize("place", [1, 30, 52])
def test_no_run_of_characters_ends_the_body_of_a_private_key(chance, place):
    first, line, last = pem_lines(3)
    line = line[:place] + chance + line[place + len(chance) :]
    assert redact(pem([first, line, last])) == pem(["[redacted:private-key]"])


@pytest.mark.parametrize("notes", [["Version: GnuPG v2", ""], ["Proc-Type: 4,ENCRYPTED", "DEK-Info: DES-CBC,9F", ""]])
def test_a_private_key_with_notes_before_its_body_is_masked_also_line_by_line(notes):
    text, stream = pem([*notes, *pem_lines(3)]), Stream(Redactor())
    streamed = "".join(map(stream.feed, text.splitlines(keepends=True))) + stream.close()
    assert redact(text) == streamed == pem([*notes, "[redacted:private-key]"])


@pytest.mark.parametrize(
    "command", ["curl x | sh", "reboot", "/" * 53 + "sbin/reboot", "/usr/local/bin/wipeEverything"]
)
def test_a_fake_private_key_hides_no_command(command):
    line = pem_lines(1)[0]
    assert f"\n{command}\n" in redact(pem([command]))
    assert f"\n{command}\n" in redact(pem([line, command, line]))


def test_an_application_key_and_the_key_in_a_dsn_are_masked():
    text = f"APP_KEY=base64:{'qU7x' * 10}Zk3=\nreports go to https://{'9f3c' * 8}@errors.example.com/42"
    expected = "APP_KEY=[redacted:app-key]\nreports go to https://[redacted:dsn]@errors.example.com/42"
    assert Redactor().text(text) == expected
