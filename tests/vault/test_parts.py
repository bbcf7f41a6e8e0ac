"""A value that a program has coloured, shortened or broken over lines."""

import base64
import shutil
import string
import subprocess
import textwrap

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from hypothesis import given
from hypothesis import strategies as st

from vault.redactor import Redactor
from vault.secretfiles import secret_values
from vault.stream import Stream

VALUE = "Zq8vT2mXw9Lk4RbN7cYd1HsF6gJp3EuA5oKi0WxB"
REDACTOR = Redactor({"S": VALUE})


def shows(text, length):
    return any(VALUE[start : start + length] in text for start in range(len(VALUE) - length + 1))


@given(st.lists(st.integers(0, len(VALUE)), max_size=6))
def test_colour_does_not_split_a_value(places):
    text = VALUE
    for place in sorted(places, reverse=True):
        text = f"{text[:place]}\x1b[01;31m\x1b[K{text[place:]}"
    assert REDACTOR.text(f"é {text} b").replace("\x1b[01;31m\x1b[K", "") == "é [redacted:S] b"
    assert not shows(REDACTOR.data({"output": text})["output"], 3)


def test_colour_does_not_split_a_key_of_a_known_shape():
    assert Redactor().text(f"gh\x1b[31mp_{VALUE[:9]}\x1b[m{VALUE[9:36]}") == "[redacted:github-token]"


def test_every_part_of_15_characters_or_more_is_masked_whole():
    for start in range(len(VALUE) - 14):
        for end in range(start + 15, len(VALUE) + 1):
            assert REDACTOR.data([f"is {VALUE[start:end]}; next"]) == ["is [redacted:S]; next"]


@pytest.mark.parametrize("width", [1, 4, 10, 39])
@pytest.mark.parametrize("spelling", [VALUE, VALUE.encode().hex()])
def test_a_folded_value_is_masked(width, spelling):
    assert REDACTOR.data([f"a\n{textwrap.fill(spelling, width)}\nb"]) == ["a\n[redacted:S]\nb"]


@pytest.mark.parametrize("command", ["xxd", "xxd -g1", "hexdump -C", "hexdump", "od -c", "od -tx1", "od -x"])
@pytest.mark.parametrize("before", ["KEY=", "A_LONGER_NAME=="])
def test_a_dump_shows_nothing_of_a_value(command, before):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command} is not installed")

    def dumped(value):
        given = f"{before}{value}\r\n".ljust(96, "-").encode()
        rows = subprocess.run(command.split(), input=given, capture_output=True, check=True).stdout.decode()
        stream = Stream(Redactor({"S": value}))
        return "".join(map(stream.feed, rows.splitlines(keepends=True))) + stream.close()

    assert dumped(VALUE) == dumped(VALUE[::-1])
    assert "2d" in dumped(VALUE) or "-" in dumped(VALUE)


def test_a_line_that_imitates_a_dump_hides_no_command():
    row = f"00000000: {VALUE[:16].encode().hex(' ', 2)}  ; rm -r src"
    assert REDACTOR.text(row) == "00000000: [redacted:S]  ; rm -r src"


def test_a_folded_value_that_arrives_line_by_line_shows_less_than_a_block():
    stream = Stream(REDACTOR)
    shown = "".join(stream.feed(f"{line}\n") for line in textwrap.wrap(VALUE, 4)) + stream.close()
    assert not shows(shown.replace("\n", ""), 8)


@pytest.mark.parametrize("known", [8, 11, 16])
def test_a_right_guess_of_the_next_character_looks_like_a_wrong_one(known):
    assert len({REDACTOR.text(VALUE[:known] + guess) for guess in string.ascii_letters + string.digits}) == 1


@pytest.mark.parametrize(
    ("value", "ordinary"),
    [
        ("postgres://app:Xw9Lk4RbN7cY@localhost:5432/warehouse_main", "postgres://app@localhost:5432/warehouse_main"),
        ("django-insecure-k2#v9x!m4q7z", 'startswith("django-insecure-")'),
        ("development-password-2024", "the development password"),
        (f"-----BEGIN PRIVATE KEY-----\n{VALUE}\n-----END PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----"),
        (f'{{"type": "service_account", "key": "{VALUE}"}}', '{"type": "service_account", "key": key}'),
    ],
)
def test_the_ordinary_part_of_a_value_is_left_alone(value, ordinary):
    assert Redactor({"S": value}).text(ordinary) == ordinary


@pytest.mark.parametrize("form", [PrivateFormat.OpenSSH, PrivateFormat.PKCS8])
def test_the_public_half_of_a_private_key_is_left_alone(form):
    keys = [ed25519.Ed25519PrivateKey.from_private_bytes(VALUE[:32].encode()), rsa.generate_private_key(65537, 2048)]
    for key in (*keys, ec.derive_private_key(int.from_bytes(VALUE[:31].encode()), ec.SECP256R1())):
        private = key.private_bytes(Encoding.PEM, form, NoEncryption()).decode()
        (from_file,) = secret_values("key.pem", private)
        redactor = Redactor({"S": private, "F": from_file.value}).only_values()
        der = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        in_certificates = [base64.encodebytes(b"0" * shift + der + b"more") for shift in range(3)]
        for public in (key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH), *in_certificates):
            assert redactor.value_in(public) is None
    private = keys[1].private_bytes(Encoding.PEM, form, NoEncryption()).decode()
    for line in private.splitlines()[15:-3]:
        assert Redactor({"S": private}).value_in(line[5:55].encode()) == "S"


def test_a_long_part_of_a_passphrase_is_masked():
    assert "horse" not in Redactor({"S": "correct horse battery staple"}).text("correct horse batter")
