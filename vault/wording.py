"""The messages about the master key and a sealed vault that the pages and the command line share."""

UNLOCK = "`seatwarden secret unlock`"
SUGGESTED_KEY_FILE = "~/.config/seatwarden-master.key"


def sealed_notice(problem: str) -> str:
    return f"The vault is sealed, so no action can run. {way_to_unseal(problem)}"


def way_to_unseal(problem: str) -> str:
    return problem if UNLOCK in problem else f"{problem} Then run {UNLOCK}."


def describe_source(source: str | None, key_file: str | None) -> str:
    match source:
        case "keyring":
            return "The master key is in the OS keyring."
        case "passphrase":
            return "The master key comes from a passphrase, which is asked for after each start."
        case "key-file":
            return f"The master key comes from {key_file or 'SEATWARDEN_KEY_FILE'}. Keep a copy, apart from backups."
    return "There is no master key yet. The first secret brings one."
