"""The `seatwarden` command."""


def main() -> None:
    from console.cli import root

    root.run()


if __name__ == "__main__":
    main()
