import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.vault.checks import refused
from vault import changes, masterkey, store
from vault.bindings import Bindings
from vault.encoded_forms import spellings
from vault.models import Header, Version

VALUE = "wq81Lm20xZ-first"
NEWER = "Pn55tR90aa-second"


def reveal(name="MAIL", seat="builder", host="api.example.com", port=443):
    return store.reveal(name, seat=seat, host=host, port=port)


def test_an_empty_vault_needs_no_key(home):
    store.start()
    assert not store.sealed()
    assert (store.listing(), store.status().source) == ([], None)


def test_the_first_secret_needs_no_set_up_where_a_key_file_is_configured(key_file, put):
    put("MAIL", VALUE, ["api.example.com"])
    store.start()
    assert reveal() == VALUE
    assert store.redactor().text(f"got {VALUE}") == "got [redacted:MAIL]"


def test_first_secrets_that_arrive_together_share_one_key(key_file, put):
    def store_one(number):
        put(f"S{number}", f"{VALUE}{number}")
        connection.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(store_one, range(8)))
    assert [store.reveal_locally(f"S{number}") for number in range(8)] == [f"{VALUE}{number}" for number in range(8)]


def test_neither_value_nor_key_is_in_the_data_folder(home, key_file, put):
    put("MAIL", VALUE)
    stored = b"".join(path.read_bytes() for path in home.iterdir())
    keys = [key_file.read_bytes(), store.key().secret]
    assert b"MAIL" in stored
    assert not [data for data in [*keys, *map(str.encode, spellings(VALUE))] if data in stored]


def test_a_replaced_value_is_no_longer_sent_and_stays_redacted(key_file, put):
    put("MAIL", VALUE, ["api.example.com"])
    secret = changes.put(changes.writing_key(), "MAIL", NEWER)
    assert (secret.version, secret.hosts, reveal()) == (2, ("api.example.com",), NEWER)
    assert store.redactor().text(f"{VALUE} {NEWER}") == "[redacted:MAIL@1] [redacted:MAIL]"


def test_only_so_many_versions_are_kept(key_file, put):
    with transaction.atomic():
        key = changes.writing_key()
        for number in range(changes.KEPT_VERSIONS + 2):
            changes.put(key, "MAIL", f"{VALUE}{number}")
    assert (Version.objects.count(), Version.objects.first().number) == (changes.KEPT_VERSIONS, 3)


@pytest.mark.parametrize("host", ["example.com", "x.api.example.com", "api.example.com.evil.test", "127.0.0.1"])
def test_a_secret_is_refused_to_a_host_that_it_is_not_bound_to(key_file, put, host):
    put("MAIL", VALUE, ["api.example.com", "127.0.0.1:8000"])
    with refused("host_not_bound"):
        reveal(host=host)


def test_a_secret_with_no_hosts_is_sent_nowhere(key_file, put):
    put("MAIL", VALUE)
    with refused("host_not_bound"):
        reveal()


def test_another_seats_secret_looks_as_if_it_did_not_exist(key_file, put):
    put("MAIL", VALUE, ["api.example.com"], ["writer"])
    put("SHARED", NEWER)
    assert reveal(seat="writer") == VALUE
    assert [secret.name for secret in store.listing("builder")] == ["SHARED"]
    with refused("unknown_secret"):
        reveal(seat="builder")


def test_rebinding_moves_a_secret_without_a_new_version(key_file, put):
    put("MAIL", VALUE, ["api.example.com"])
    assert changes.rebind(changes.writing_key(), "MAIL", Bindings.parse(["other.test"])).version == 1
    assert reveal(host="other.test") == VALUE
    with refused("host_not_bound"):
        reveal()


@pytest.mark.parametrize(
    "change", [{"hosts": ["evil.test"]}, {"seats": []}, {"number": 7}, {"name": "OTHER"}, {"ciphertext": b"\x01"}]
)
def test_a_row_altered_in_the_database_gives_no_value(key_file, put, change):
    put("MAIL", VALUE, ["api.example.com"], ["writer"])
    put("SOUND", NEWER)
    Version.objects.filter(name="MAIL").update(**change)
    store.start()
    name = change.get("name", "MAIL")
    with refused("damaged"):
        reveal(name, host="evil.test")
    with refused("damaged"):
        changes.put(changes.writing_key(), name, NEWER)
    assert store.status().damaged == (name,)
    assert store.reveal_locally("SOUND") == NEWER


def test_setting_a_damaged_secret_again_mends_it(key_file, put):
    put("MAIL", VALUE)
    Version.objects.update(ciphertext=b"")
    put("MAIL", NEWER, ["api.example.com"])
    assert (reveal(), store.status().damaged) == (NEWER, ())


def test_the_last_use_is_listed_and_no_value_is(key_file, put):
    assert put("MAIL", VALUE).last_used is None
    changes.mark_used("MAIL")
    assert store.listing()[0].last_used is not None
    assert VALUE not in repr([store.listing(), store.status(), store.key()])


def test_a_deleted_secret_cannot_be_used_and_stays_masked_until_it_is_unmasked(key_file, put):
    put("MAIL", VALUE)
    put("MAIL", NEWER)
    changes.delete("MAIL")
    changes.rekey(store.key(), masterkey.create())
    assert store.listing() == []
    assert store.redactor().text(f"{VALUE} {NEWER}").count("[redacted:MAIL@deleted") == 2
    for attempt in (store.reveal_locally, changes.delete, lambda name: changes.rebind(store.key(), name, Bindings())):
        with refused("unknown_secret"):
            attempt("MAIL")

    changes.delete("MAIL", unmask=True)
    assert (Version.objects.exists(), store.redactor().text(VALUE)) == (False, VALUE)


def test_a_secret_that_takes_a_deleted_ones_name_inherits_nothing(key_file, put):
    put("MAIL", VALUE, ["api.example.com"])
    changes.delete("MAIL")
    secret = changes.put(store.key(), "MAIL", NEWER)
    assert (secret.version, secret.hosts, store.reveal_locally("MAIL")) == (1, (), NEWER)
    assert store.redactor().text(f"{NEWER} {VALUE}").startswith("[redacted:MAIL] [redacted:MAIL@deleted")


def test_a_change_that_is_rolled_back_leaves_no_trace(key_file, put):
    with transaction.atomic():
        put("MAIL", VALUE)
        transaction.set_rollback(True)
    put("OTHER", NEWER)
    assert store.redactor().stored_name(VALUE) is None
    assert [secret.name for secret in store.listing()] == ["OTHER"]


@pytest.mark.parametrize("value", ["", " \n", "a\0b", "a\ud800", "x" * 65_537, "[redacted:MAIL]"], ids=range(6))
def test_a_value_that_cannot_be_meant_is_refused(key_file, put, value):
    with refused("bad_value"):
        put("MAIL", value)


@pytest.mark.parametrize("name", ["", "A B", "A@1", "A]", "A\n", "../A", "A" * 65])
def test_a_name_that_would_not_fit_a_placeholder_is_refused(key_file, put, name):
    with refused("bad_name"):
        put(name, VALUE)


def test_status_names_the_values_too_short_to_redact(key_file, put):
    put("PIN", "4711")
    put("MAIL", VALUE)
    assert store.status().unredacted == ("PIN",)


def test_the_redactor_and_the_seal_cost_no_query(key_file, put):
    put("MAIL", VALUE)
    with CaptureQueriesContext(connection) as queries:
        assert (store.redactor().stored_name(VALUE), store.sealed()) == ("MAIL", False)
    assert len(queries) == 0


def test_the_wrong_key_seals_the_vault_and_changes_nothing(key_file, put):
    put("MAIL", VALUE, ["api.example.com"])
    right = key_file.read_bytes()
    key_file.write_bytes(os.urandom(32))
    store.start()
    assert store.sealed()
    assert "not this vault's" in store.status().problem
    assert [secret.name for secret in store.listing()] == ["MAIL"]
    for attempt, code in [(reveal, "sealed"), (lambda: put("B", NEWER), "sealed"), (store.unlock, "wrong_key")]:
        with refused(code):
            attempt()
    key_file.write_bytes(right)
    store.unlock()
    assert reveal() == VALUE


def test_deleting_the_secrets_is_the_way_out_of_a_lost_key(key_file, put):
    put("MAIL", VALUE)
    key_file.write_bytes(os.urandom(32))
    store.start()
    changes.delete("MAIL")
    assert not store.sealed()
    put("MAIL", NEWER, ["api.example.com"])
    assert reveal() == NEWER


def test_secrets_whose_header_is_gone_are_sealed(key_file, put):
    put("MAIL", VALUE)
    Header.objects.all().delete()
    store.start()
    assert store.sealed()
    changes.delete("MAIL")
    assert not store.sealed()
