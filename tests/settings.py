"""The product's settings, pointed away from the data folder and keyring of whoever runs the tests."""

import os

for name in [name for name in os.environ if name.startswith("SEATWARDEN_")]:
    del os.environ[name]
# Nothing can be created here, so a test that forgets the `home` fixture fails at once.
os.environ["SEATWARDEN_HOME"] = os.path.join(os.devnull, "home")
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"
for name in ("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION"):
    os.environ.pop(name, None)

from console.settings import *  # noqa: E402, F403
