import subprocess

from tests.support.chats import Slack, stand_in


def test_slacks_tokens_are_read_in_either_order_from_a_file_that_powershell_saved(console):
    saved = "{app_token} \r\n{token}\r\n".format(**Slack.tokens).encode("utf-16")
    with stand_in(Slack) as slack:
        command = [*console.command, "chat", "connect", "slack", "--url", slack.site.url]
        subprocess.run(command, input=saved, env=console.environment, capture_output=True, check=True)

        assert console.call("GET", "/chat")["state"] == "pairing"
        console.call("DELETE", "/chat")
