import pytest

from agents.confine import floor
from agents.policy.touches import WORKSPACE, Effect

CREDENTIALS = """
    .env .ENV web/.env.production .env-local prod.env .npmrc .netrc .pypirc .git-credentials auth.json credentials
    Credentials.JSON secrets.yaml id_rsa id_ed25519_work tls/server.KEY a.pem a.p12 a.pfx a.jks .ssh/config
    .aws/config .docker/config.json client_secret_1.json .env.example.pem
"""
ORDINARY = """
    .env.example .env.local.sample .env.template example.env id_rsa.pub auth.py credentials.ts src/auth/views.py
    environment.md config.json keys.py build build.py .gitignore .github/workflows/ci.yml
"""
SELF_RUNNING = """
    .envrc sub/.BASHRC .zshrc .mcp.json .claude/settings.local.json .codex/config.toml .gemini/settings.json .claude
    .vscode/tasks.json .husky/pre-commit .pre-commit-config.yaml .git .git/config .git/hooks/pre-push .git/hooks
    .git/modules/lib/config .git/worktrees/a/commondir vendor/lib/.git/hooks/post-merge
    .hg/hgrc docs/HEAD node_modules/a/HEAD venv/.git node_modules/a/.git/config .git/modules/venv/config
    .git/refs/a/objects .git/logs/a/commondir .claude/commands/venv/a.md
"""


def by_command(path):
    return floor.touch("files.create", path, Effect.CHANGE, by_command=True)


@pytest.mark.parametrize("path", CREDENTIALS.split())
def test_a_credential_file_is_never_read_or_written(path):
    assert floor.touch("files.read", path, Effect.READ).never
    assert by_command(path).never


@pytest.mark.parametrize("path", ORDINARY.split())
def test_templates_and_source_files_are_ordinary(path):
    touch = floor.touch("files.edit", path, Effect.CHANGE)
    assert (touch.never, touch.always_ask, touch.scope) == ("", "", WORKSPACE)


@pytest.mark.parametrize("path", SELF_RUNNING.split())
def test_what_runs_by_itself_always_asks_and_gets_no_grant(path):
    assert (bool(by_command(path).always_ask), by_command(path).scope) == (True, "")
    assert not floor.touch("files.read", path, Effect.READ).always_ask


@pytest.mark.parametrize(
    "path",
    [
        ".git/index",
        ".git/HEAD",
        ".git/refs/remotes/origin/HEAD",
        ".git/refs/heads/config",
        "dist/a.js",
        ".venv/certifi/cacert.pem",
        "node_modules/a/.vscode/b",
    ],
)
def test_only_a_command_writes_to_a_skipped_folder(path):
    assert floor.touch("files.create", path, Effect.CHANGE).never
    assert by_command(path).scope == WORKSPACE
