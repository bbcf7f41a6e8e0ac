import os


def test_a_toolchain_on_the_terminals_path_is_offered_and_added_in_one_step(console, tmp_path):
    (workspace := tmp_path / "app").mkdir()
    (workspace / "package.json").write_text("{}")
    for program in ("pnpm", "greet"):
        (tmp_path / program).mkdir()
        (tmp_path / program / program).write_text(f"echo I am {program}")
        (tmp_path / program / program).chmod(0o755)
    path = f"{tmp_path}/pnpm:{tmp_path}/greet:{os.defpath}"

    made = console.cli("seat", "create", "noder", "--workspace", workspace, PATH=path)
    assert f"{tmp_path}/pnpm" in made.stderr
    assert "seatwarden seat toolchains noder" in made.stderr
    assert "not on your PATH" in console.cli("seat", "toolchains", "noder", "absent", check=False).stderr
    console.cli("seat", "toolchains", "noder", "greet", PATH=path)

    action = {"tool": "shell.run", "args": {"command": "pnpm; greet"}}
    reply = console.client(made.stdout.strip()).post("/actions", json=action).json()
    assert reply["result"]["output"] == "I am pnpm\nI am greet\n"
