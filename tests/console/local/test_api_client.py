from console.local import api_client, operator_token
from tests.support.consoles import until


def test_a_command_keeps_the_token_for_a_moment_and_then_follows_a_rotation(tmp_path, monkeypatch):
    monkeypatch.setenv("SEATWARDEN_HOME", str(tmp_path))
    monkeypatch.delenv("SEATWARDEN_TOKEN", raising=False)
    monkeypatch.setattr(api_client, "TOKEN_KEPT_SECONDS", 10**6)
    (stored := tmp_path / operator_token.FILE).write_text("first")
    assert api_client.operator_token() == "first"

    stored.write_text("second")
    assert api_client.operator_token() == "first"

    monkeypatch.setattr(api_client, "TOKEN_KEPT_SECONDS", 0.01)
    until(lambda: api_client.operator_token() == "second")
