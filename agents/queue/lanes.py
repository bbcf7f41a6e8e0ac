"""Lists the lanes that separate worker processes may serve. All other lanes run in the console's own process.

A lane is a class of actions with its own threads, so that slow actions cannot hold up quick ones.
"""

# All of these need the data folder, and all but `web` need the seats' workspaces too. The others need what only the
# console holds: its browsers, displays, connectors and runners. A built-in run resolves calls to those, so it stays.
WORKER_LANES = ("quick", "search", "shell", "web")
THREADS_PER_LANE = 16
