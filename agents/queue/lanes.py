"""Where each lane's actions may run. A lane that is not named here stays in the console's own process."""

# All of these need the data folder, and all but `web` need the seats' workspaces too. The others need what only the
# console holds: its browsers, displays, connectors and runners. A built-in run resolves calls to those, so it stays.
WORKER_LANES = ("quick", "search", "shell", "web")
THREADS_PER_LANE = 16
