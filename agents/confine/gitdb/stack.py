"""One worktree's stack of reftables. It is changed as git changes it, by adding a table on top."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from agents.confine.gitdb import reftable
from agents.confine.gitdb.reftable import Ref
from agents.confine.projection import Blocked


@dataclass(frozen=True)
class Stack:
    # The path of the list of tables.
    path: str
    # By name, oldest first.
    tables: Mapping[str, bytes]

    @cached_property
    def refs(self) -> dict[str, Ref]:
        with self._understood():
            return dict(record for table in self.tables.values() for record in reftable.refs(table))

    @cached_property
    def logs(self) -> dict[str, dict[int, str]]:
        """Each ref's log entries by the number of their update, oldest first."""
        with self._understood():
            entries = dict(record for table in self.tables.values() for record in reftable.logs(table))
        logs: defaultdict[str, dict[int, str]] = defaultdict(dict)
        for name, update in sorted(entries):
            if entry := entries[name, update]:
                logs[name][update] = entry
        return dict(logs)

    def next_table(
        self, id_bytes: int, refs: Mapping[str, Ref], logs: Mapping[str, Sequence[str]]
    ) -> tuple[str, bytes]:
        """The name and bytes of a table that gives these refs their values, and these logs exactly their entries."""
        first = last = 1 + max(map(reftable.last_update, self.tables.values()), default=0)
        records: dict[tuple[str, int], str | None] = {}
        for name, wanted in logs.items():
            kept = 0
            for update, entry in self.logs.get(name, {}).items():
                if kept < len(wanted) and entry == wanted[kept]:
                    kept += 1
                else:
                    records[name, update] = None
            records |= {(name, update): entry for update, entry in enumerate(wanted[kept:], first)}
            last = max(last, first + len(wanted) - kept - 1)
        with self._understood():
            table = reftable.write(range(first, last + 1), id_bytes, refs, records)
        return f"0x{first:012x}-0x{last:012x}-{secrets.token_hex(4)}.ref", table

    @contextmanager
    def _understood(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, IndexError, OverflowError) as error:
            raise Blocked(self.path, f"names a table that cannot be used ({error})") from error
