import subprocess

from agents.confine.sandbox.git_remotes import forge_variables
from tests.support.forges import ENVIRONMENT, sh
from vault.forges import hosts_of
from vault.placeholders import placeholder


def test_git_signs_in_with_a_placeholder_only_where_it_is_bound_and_reaches_ssh_remotes_by_https(tmp_path):
    sh(tmp_path, "git init -q; git remote add origin ssh://deploy@code.test:2222/team/app.git")
    bound = {"API_KEY": ["code.test:8443"], "GITEA_TOKEN": ["code.test:8443"], "PAT": hosts_of("github.com")}
    variables = forge_variables(bound, tmp_path, {})

    def git(*arguments, given=""):
        environment = ENVIRONMENT | variables | {"GIT_TERMINAL_PROMPT": "0"}
        done = subprocess.run(
            ["git", *arguments], input=given, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stdout.split()

    def sign_in(url):
        return git("credential", "fill", given=f"url={url}\n")[2:]

    assert sign_in("https://api.github.com") == ["username=x-access-token", f"password={placeholder('PAT')}"]
    assert sign_in("https://pat@code.test:8443") == ["username=pat", f"password={placeholder('GITEA_TOKEN')}"]
    assert sign_in("https://code.test") == sign_in("https://github.com.other.test") == []
    for remote, reached in {
        "origin": "https://code.test:8443/team/app.git",
        "git@github.com:me/app.git": "https://github.com/me/app.git",
        "git@other.test:me/app.git": "git@other.test:me/app.git",
    }.items():
        assert git("ls-remote", "--get-url", remote) == [reached]
    assert variables["GH_TOKEN"] == placeholder("PAT") and "GH_HOST" not in variables
