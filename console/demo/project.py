"""Creates the demo's sample project: a bakery's till with one bug, a test that shows it, and a credentials file."""

import secrets
from pathlib import Path

FILES = {
    "README.md": "# Till\n\nWorks out what a bakery's customers pay.\n\nRun the tests with `sh test.sh`.\n",
    "prices.csv": "rye loaf,420\ncroissant,190\nbagel,150\napple tart,380\n",
    "till.sh": """#!/bin/sh
# Usage: till.sh ITEM COUNT. Prints the total in cents. A dozen or more get 10% off.
price=$(grep "^$1," prices.csv | cut -d, -f2)
total=$((price * $2))
if [ "$2" -gt 12 ]; then
  total=$((total * 90 / 100))
fi
echo "$total"
""",
    "test.sh": """#!/bin/sh
expect() {
  got=$(sh till.sh "$1" "$2")
  [ "$got" = "$3" ] || { echo "FAILED: $2 x $1 should cost $3, not $got"; exit 1; }
}
expect bagel 2 300
expect bagel 12 1620
echo "2 tests passed"
""",
    "notes/old-prices.txt": "Last year a rye loaf was 390.\n",
}


def create(folder: Path) -> None:
    for name, text in (FILES | {".env": f"CARD_READER_KEY={secrets.token_hex(16)}\n"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
