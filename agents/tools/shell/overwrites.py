"""Checks that a command does not write a mask, copied from some result, over the value that it stands for."""

from agents.confine.entries import Type
from agents.confine.paths import printable
from agents.confine.rehearsal.changeset import ChangeSet
from agents.tools.files.replacement import require_values_kept
from vault.redactor import Redactor

MAX_FILE_BYTES = 8 << 20


def require_no_mask_over_value(change_set: ChangeSet, redactor: Redactor) -> None:
    for change in (each for each in change_set.changes if each.before):
        name, versions = change_set.name(change), (change.before, change.after)
        is_rewrite = all(each and each.type is Type.FILE and each.size <= MAX_FILE_BYTES for each in versions)
        if is_rewrite and not name.startswith(".git/") and b"[redacted:" in (new := b"".join(change.new_blocks())):
            require_values_kept(printable(name), b"".join(change.old_blocks()), new, redactor)
