"""Django's settings. They are all derived from the data folder and the environment, so none needs editing."""

import os
import secrets
from pathlib import Path

from console import logs
from console.local import backends, data_folder

HOME = data_folder.folder()
KEY_FILE = Path(key).expanduser().resolve() if (key := os.environ.get("SEATWARDEN_KEY_FILE")) else None
DATABASE_URL = backends.DATABASE.url()
REDIS_URL = backends.REDIS.url()
BACKEND_PORTS = backends.ports()

# Nothing that outlives the process is signed with this.
SECRET_KEY = secrets.token_urlsafe(32)
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 4 * 1024 * 1024

INSTALLED_APPS = [
    "django_htmx",
    "vault",
    "audit",
    "agents",
    "agents.comfy",
    "agents.connectors",
    "agents.crews",
    "agents.computer",
    "agents.drafts",
    "agents.launch",
    "agents.remote",
    "agents.scripts",
    "console",
    "console.chat",
]
# Host, origin and sign-in checks are in `console.web`, where they also cover WebSockets and the gate's own routes.
MIDDLEWARE = ["console.api.root.wrong_method_as_problem"]
ROOT_URLCONF = "console.urls"
ASGI_APPLICATION = "console.asgi.application"
CELERY_APPLICATION = "console.workers.app.app"
# By default a socket drops out of its group after a day, and a tab may stay open for as long as its sign-in lasts.
CHANNEL_LAYERS = {
    "default": {"BACKEND": "channels.layers.InMemoryChannelLayer", "CONFIG": {"group_expiry": 30 * 24 * 3600}}
}
if REDIS_URL:
    CHANNEL_LAYERS["default"] = {"BACKEND": "console.workers.redis_client.ChannelLayer"}
STATIC_URL = "/static/"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES: dict[str, dict[str, object]] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / data_folder.DATABASE,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            # Every commit is synced; on macOS only `fullfsync` reaches the disk. Deleted bytes are overwritten.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON; "
                # Every thread has a connection, and each one's cache is emptied whenever another writes.
                "PRAGMA cache_size=-256"
            ),
        },
    }
}
if DATABASE_URL:
    DATABASES["default"] = backends.postgresql_settings(DATABASE_URL)

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacted": logs.formatter_settings()},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "redacted"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # These two warn of every refused request and of every client that hangs up.
        "django": {"handlers": [], "level": "ERROR"},
        "daphne": {"level": "ERROR"},
        # It has a traceback for every second that Redis is away, which the console says once.
        "channels_redis": {"level": "CRITICAL"},
    },
}
