import os
from pathlib import Path

HOME = Path(os.environ.get("SEATWARDEN_HOME", "/tmp/seatwarden-home"))
KEY_FILE = None
SECRET_KEY = "x"
USE_TZ = True
INSTALLED_APPS = ["vault", "audit", "agents"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / "seatwarden.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
        },
    }
}
