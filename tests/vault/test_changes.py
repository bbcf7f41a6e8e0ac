import itertools
import multiprocessing
import os
import signal

from django.db import connection

from tests.vault.checks import refused
from vault import changes, masterkey, store
from vault.models import Source, Version

VALUES = {f"S{number}": f"wq81Lm20xZ-{number}" for number in range(3)}
PASSPHRASE = "seven oaks in the rain"


def fill(put):
    put("S0", "an-older-value-1")
    for name, value in VALUES.items():
        put(name, value)


def revealed():
    return {name: store.reveal_locally(name) for name in VALUES}


def in_another_process(function):
    connection.close()
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    process.join()
    return process.exitcode


def test_a_rotation_re_encrypts_every_version_and_can_change_the_source(key_file, put):
    fill(put)
    old = store.key()
    assert changes.rekey(old, masterkey.create(passphrase=PASSPHRASE)) == 4
    assert [row.decrypt(old.secret) for row in Version.objects.all()] == [None] * 4
    assert (revealed(), store.status().source) == (VALUES, Source.PASSPHRASE)
    store.start()
    assert store.sealed()
    store.unlock(passphrase=PASSPHRASE)
    assert store.redactor().stored_name("an-older-value-1") == "S0@1"


def test_a_rotation_killed_at_any_statement_leaves_a_vault_that_opens(key_file, put, tmp_path):
    fill(put)

    def rotate_until(last):
        count = itertools.count()

        def kill(statement):
            if next(count) == last:
                os.kill(os.getpid(), signal.SIGKILL)

        connection.ensure_connection()
        connection.connection.set_trace_callback(kill)
        changes.rekey(store.key(), masterkey.create(key_file=tmp_path / f"{last}.key"))

    rotated = set()
    for last in itertools.count():
        before = store.key().id
        code = in_another_process(lambda last=last: rotate_until(last))
        store.start()
        assert (revealed(), store.status().damaged) == (VALUES, ())
        if code != -signal.SIGKILL:
            break
        rotated.add(store.key().id != before)
    assert (code, rotated) == (0, {False, True})


def test_a_damaged_row_stops_a_rotation(key_file, put):
    fill(put)
    Version.objects.filter(name="S2").update(ciphertext=b"\x01" * 40)
    with refused("damaged"):
        changes.rekey(store.key(), masterkey.create())


def test_a_rotation_whose_rows_do_not_read_back_is_undone(key_file, put):
    fill(put)
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE TRIGGER spoil AFTER UPDATE ON vault_version "
            "BEGIN UPDATE vault_version SET ciphertext = x'01' WHERE id = NEW.id; END"
        )
    with refused("rekey_failed"):
        changes.rekey(store.key(), masterkey.create())
    assert revealed() == VALUES


def test_a_vault_with_secrets_gets_no_new_key_without_the_old_one(key_file, put):
    fill(put)
    with refused("sealed"):
        changes.rekey(None, masterkey.create())


def test_a_key_fetched_before_a_rotation_writes_nothing(key_file, put):
    fill(put)
    stale = changes.writing_key()
    changes.rekey(stale, masterkey.create())
    with refused("key_changed"):
        changes.put(stale, "LATE", "wq81Lm20xZ-late")
    with refused("key_changed"):
        changes.rekey(stale, masterkey.create())


def test_a_refresh_takes_in_what_another_process_stored(key_file, put):
    assert in_another_process(lambda: fill(put)) == 0
    store.refresh()
    assert store.redactor().stored_name(VALUES["S1"]) == "S1"


def test_a_process_that_is_sealed_by_a_rotation_elsewhere_goes_on_masking(key_file, put):
    fill(put)
    assert in_another_process(lambda: changes.rekey(store.key(), masterkey.create(passphrase=PASSPHRASE))) == 0
    store.refresh()
    assert (store.sealed(), store.redactor().stored_name(VALUES["S1"])) == (True, "S1")
