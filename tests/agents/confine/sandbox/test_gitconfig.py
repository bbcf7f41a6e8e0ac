import random
import subprocess

from agents.confine.sandbox import gitconfig

PIECES = (
    *("\n[Core]", '\n[a "B.c\\"\\\\d"]', "\n[a.B] ", "\nkey", "\nKey-2 = ", "\nk=", "\nk=", "\nk=", "\r\n", "\n"),
    *(" ", "  ", "x", "é", "=", '"', '" y # "', "#", ";", "\\\n", "\\n", "\\t", '\\"', "\\\\", "\\", "[", "]"),
)


def listed_by_git(file):
    done = subprocess.run(["git", "config", "--file", file, "--list", "-z"], capture_output=True, cwd="/")
    rows = (row.partition("\n") for row in done.stdout.decode().split("\0")[:-1])
    return None if done.returncode else [(key, value if assigned else None) for key, assigned, value in rows]


def test_files_are_read_and_written_as_git_reads_them(tmp_path):
    chance, file, valid = random.Random(1), tmp_path / "config", 0
    for _ in range(300):
        text = "[s]\nk=" + "".join(chance.choices(PIECES, k=chance.randint(1, 8)))
        file.write_bytes(text.encode())
        try:
            settings = list(gitconfig.read(file))
        except ValueError:
            settings = None
        assert settings == listed_by_git(file), text
        if settings:
            valid += 1
            file.write_bytes(gitconfig.render(settings).encode())
            assert listed_by_git(file) == settings, text
    assert valid > 100
