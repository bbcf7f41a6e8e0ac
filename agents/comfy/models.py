"""The database models for ComfyUI: where its server is, and the workflows that the operator has pinned."""

from django.db import models

from agents.fields import Document

# The names of the tools. A workflow's is `RUN` and its own name.
START, STOP, RUN = "comfy.start", "comfy.stop", "comfy.run."
DEFAULT_URL = "http://127.0.0.1:8188"
DEFAULT_TIMEOUT_SECONDS = 600


class Sidecar(models.Model):
    """There is one row, or none."""

    url = models.TextField(default=DEFAULT_URL)
    # With no command, the console can neither start nor stop the server.
    command = Document(default=list)
    cwd = models.TextField(default="")
    # Names in the vault: of a bearer token for a proxy in front of it, and of a Comfy account's key for API nodes.
    secret = models.TextField(default="")
    api_secret = models.TextField(default="")
    # With none, it serves every seat.
    seats = Document(default=list)


class Workflow(models.Model):
    name = models.TextField(primary_key=True)
    description = models.TextField(default="")
    # A copy, so that no later change to the file changes what runs.
    graph = Document(default=dict)
    # Each `graphs.Input`, by its name.
    inputs = Document(default=dict)
    timeout_seconds = models.IntegerField(default=DEFAULT_TIMEOUT_SECONDS)
    # Of the graph and the inputs.
    digest = models.TextField()
