"""The vectors were made with Node's crypto module and the reference Argon2 library. They must never change."""

from vault import cipher
from vault.masterkey import MasterKey
from vault.models import Header, Source, Version

KEY_ID = "00112233445566778899aabbccddeeff"
KEY = bytes.fromhex("2cf86a3b83ef7486a879d0109be25d91a9e34fff98225c262676cb2115219aa7")
SECRET = bytes.fromhex("01000102030405060708090a0b70e24ef06a03dba53bab0bbaf766b16b7711e6d744166047ddb766b8")
PROOF = bytes.fromhex("01000102030405060708090a0bc74b5187e9f33aa6b837680feed706ab")
STRETCHED = bytes.fromhex("d858677b58b1bd641c25c3f07a429892a36995ec6b64b3daacccbb286677c194")


def version(ciphertext):
    return Version(name="MAIL", number=2, hosts=["api.example.com:443"], seats=["builder"], ciphertext=ciphertext)


def test_random_material_gives_the_frozen_key():
    assert cipher.key_from_random(bytes(range(32)), KEY_ID.encode()) == KEY


def test_a_passphrase_gives_the_frozen_key():
    assert cipher.key_from_passphrase("sept chênes sous la pluie", KEY_ID.encode()) == STRETCHED


def test_the_frozen_secret_decrypts():
    assert version(SECRET).decrypt(KEY) == "Grüße 1234"


def test_the_frozen_proof_fits_its_key_alone():
    header = Header(key_id=KEY_ID, proof=PROOF)
    assert [MasterKey(KEY_ID, Source.KEY_FILE, key).fits(header) for key in (KEY, STRETCHED)] == [True, False]


def test_a_ciphertext_that_is_cut_or_has_any_byte_changed_does_not_decrypt():
    for index, byte in enumerate(SECRET):
        assert version(SECRET[:index]).decrypt(KEY) is None
        assert version(SECRET[:index] + bytes([byte ^ 1]) + SECRET[index + 1 :]).decrypt(KEY) is None


def test_each_encryption_has_a_nonce_of_its_own():
    assert len({cipher.encrypt(KEY, b"same", ["same"])[1:13] for _ in range(1000)}) == 1000
