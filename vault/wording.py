"""What the operator is told of the master key, in the same words on a page and in a terminal."""

UNLOCK = "`seatwarden secret unlock`"
SUGGESTED_KEY_FILE = "~/.config/seatwarden-master.key"


def sealed_notice(problem: str) -> str:
    notice = f"The vault is sealed, so no action can run. {problem}"
    return notice if UNLOCK in problem else f"{notice} Then run {UNLOCK}."


def describe_source(source: str | None, key_file: str | None) -> str:
    match source:
        case "keyring":
            return "Its master key is in the OS keyring."
        case "passphrase":
            return "Its master key comes from a passphrase, which is asked for after each start."
        case "key-file":
            return f"Its master key comes from {key_file or 'SEATWARDEN_KEY_FILE'}. Keep a copy, apart from backups."
    return "It has no master key yet, and gets one with the first secret."
