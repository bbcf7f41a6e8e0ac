"""A runner's SQLite log of used capabilities, started steps, receipts and reports.

A step is on disk before it begins, and its receipt is on disk before the reply is sent.
"""

import sqlite3
import threading
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agents.runner import signing
from agents.runner.messages import RECEIPTS_AT_ONCE, Capability, Receipt, Reply, Report, Signed

_SCHEMA = """
PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON;
CREATE TABLE IF NOT EXISTS spent (nonce TEXT PRIMARY KEY, expires INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS spent_by_expiry ON spent (expires);
CREATE TABLE IF NOT EXISTS begun (nonce TEXT PRIMARY KEY, capability TEXT NOT NULL, networked INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS receipts (
    seq INTEGER PRIMARY KEY, nonce TEXT NOT NULL UNIQUE, text TEXT NOT NULL, signature BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS reports (nonce TEXT PRIMARY KEY, action TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS reports_by_action ON reports (action);
"""


class Ledger:
    def __init__(self, path: Path, key: Ed25519PrivateKey) -> None:
        self._key = key
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def spend(self, capability: Capability, networked: bool = False) -> bool:
        """Use the capability up. False if it has been used before."""
        with self._lock, self._database as database:
            database.execute("DELETE FROM spent WHERE expires < ?", [time.time()])
            row = [capability.nonce, capability.expires]
            if (
                self.reply(capability)
                or not database.execute("INSERT OR IGNORE INTO spent VALUES (?, ?)", row).rowcount
            ):
                return False
            if capability.step.has_receipt:
                row = [capability.nonce, capability.model_dump_json(), networked]
                database.execute("INSERT INTO begun VALUES (?, ?, ?)", row)
            return True

    def conclude(self, capability: Capability, report: Report) -> Reply:
        text = report.model_dump_json(exclude_defaults=True)
        with self._lock, self._database as database:
            seq, previous = self.head()
            receipt = Receipt(seq=seq + 1, previous=previous, capability=capability, report=signing.digest(text))
            signed = signing.sign(receipt, self._key)
            row = [receipt.seq, capability.nonce, signed.text, signed.signature]
            database.execute("INSERT INTO receipts VALUES (?, ?, ?, ?)", row)
            database.execute("INSERT INTO reports VALUES (?, ?, ?)", [capability.nonce, capability.action, text])
            database.execute("DELETE FROM begun WHERE nonce = ?", [capability.nonce])
        return Reply(report=text, receipt=signed)

    def void(self, capability: Capability, report: Report) -> Reply | None:
        """Conclude a capability that has not arrived, so that it never can. One that has keeps its own reply, which
        is None while it is being worked on."""
        with self._lock:
            if self._database.execute("SELECT 1 FROM begun WHERE nonce = ?", [capability.nonce]).fetchone():
                return None
            return self.reply(capability) or self.conclude(capability, report)

    def reply(self, capability: Capability) -> Reply | None:
        query = "SELECT receipts.text, signature, reports.text FROM receipts LEFT JOIN reports USING (nonce)"
        with self._lock:
            row = self._database.execute(f"{query} WHERE nonce = ?", [capability.nonce]).fetchone()
        return Reply(report=row[2] or "", receipt=Signed(text=row[0], signature=row[1])) if row else None

    def unconcluded(self) -> list[tuple[Capability, bool]]:
        """Each step that has begun and has no receipt, and whether it could reach the network."""
        with self._lock:
            rows = self._database.execute("SELECT capability, networked FROM begun").fetchall()
        return [(Capability.model_validate_json(text), bool(networked)) for text, networked in rows]

    def head(self) -> tuple[int, str]:
        with self._lock:
            row = self._database.execute("SELECT seq, text FROM receipts ORDER BY seq DESC LIMIT 1").fetchone()
        return (row[0], signing.digest(row[1])) if row else (0, signing.ORIGIN)

    def receipts(self, after: int) -> tuple[Signed, ...]:
        query = "SELECT text, signature FROM receipts WHERE seq > ? ORDER BY seq LIMIT ?"
        with self._lock:
            rows = self._database.execute(query, [after, RECEIPTS_AT_ONCE]).fetchall()
        return tuple(Signed(text=text, signature=signature) for text, signature in rows)

    def forget(self, actions: tuple[str, ...]) -> None:
        """Drop the reports, which may hold a file's contents. The receipts stay."""
        with self._lock, self._database as database:
            database.executemany("DELETE FROM reports WHERE action = ?", [[action] for action in actions])
