import subprocess

from tests.support.chats import Slack, stand_in


def test_slacks_tokens_are_read_in_either_order_from_a_file_that_powershell_saved(console):
    saved = "{app_token} \r\n{token}\r\n".format(**Slack.tokens).encode("utf-16")
    with stand_in(Slack) as slack:
        command = [*console.command, "chat", "connect", "slack", "--url", slack.site.url]
        done = subprocess.run(command, input=saved, env=console.environment, capture_output=True, check=True)
        # With the full stop that follows the code.
        slack.say(done.stdout.decode().split()[4].upper())

        slack.find("Paired.")
        assert console.call("GET", "/chat")["state"] == "paired"
        console.call("DELETE", "/chat")
