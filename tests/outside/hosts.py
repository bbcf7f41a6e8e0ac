"""The real hosts, each set up for a scripted model. They may be started only where there is nothing but loopback."""

import json
import os
import socket
import subprocess
from pathlib import Path

from tests.outside.programs import node_program
from tests.support.hooks import Machine
from tests.support.models import Say, call

PATIENCE_SECONDS = 120


class Host(Machine):
    def __init__(self, console, folder, model_url):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "a host runs only in a namespace with no network"
        programs = Path(node_program(self.command[0])).parent
        super().__init__(
            console, folder, PATH=os.pathsep.join([str(folder / "bin"), str(programs), os.environ["PATH"]])
        )
        self.stand_in("notify-send")
        self.variables = self.prepare(model_url)

    @property
    def own_environment(self):
        """As in the shell of a user who has the project's own modules on Python's path."""
        given = {name: value for name, value in self.environment.items() if value}
        return given | self.variables | {"PYTHONPATH": "."}

    def work_in(self, project):
        done = subprocess.run(
            self.command,
            cwd=project,
            env=self.own_environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr


class ClaudeCode(Host):
    # With no tools allowed here, a call runs only because the hook has answered the host's own prompt.
    command = ("claude", "-p", "go", "--permission-mode", "default")
    shell_tool = "Bash"
    settings = (".claude/settings.json", ".claude.json")

    def prepare(self, url):
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}

    def shell(self, command):
        return call("Bash", command=command)

    def create(self, path, text):
        return call("Write", file_path=str(path), content=text)

    def ours(self, tool, **args):
        return call(f"mcp__seatwarden__{tool}", **args)


class Codex(Host):
    command = ("codex", "exec", "-s", "workspace-write", "-c", "analytics.enabled=false", "go")
    shell_tool = "exec_command"
    settings = (".codex/hooks.json", ".codex/config.toml")

    def prepare(self, url):
        provider = f'name = "script"\nbase_url = "{url}/v1"\nenv_key = "SCRIPT_KEY"\nwire_api = "responses"\n'
        settings = 'model = "gpt-5.5"\nmodel_provider = "script"\n\n[features]\nplugins = false\n'
        self.write(".codex/config.toml", f"{settings}\n[model_providers.script]\n{provider}")
        return {"SCRIPT_KEY": "none"}

    def shell(self, command):
        return call("exec_command", cmd=command)

    def create(self, path, text):
        return Say(calls=(("apply_patch", f"*** Begin Patch\n*** Add File: {path.name}\n+{text}*** End Patch\n"),))

    def ours(self, tool, **args):
        return call(f"mcp__seatwarden/{tool}", **args)


class GeminiCli(Host):
    command = ("gemini", "-p", "go", "-m", "gemini-2.5-flash", "--approval-mode", "yolo")
    shell_tool = "run_shell_command"
    settings = (".gemini/settings.json",)

    def prepare(self, url):
        self.write(".gemini/settings.json", json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}))
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def shell(self, command):
        return call("run_shell_command", command=command)

    def create(self, path, text):
        return call("write_file", file_path=path.name, content=text)

    def ours(self, tool, **args):
        return call(f"mcp_seatwarden_{tool}", **args)


HOSTS = {"claude-code": ClaudeCode, "codex": Codex, "gemini": GeminiCli}
