"""The `seatwarden doctor` command, which checks the installation and prints a fix for each problem."""

from dataclasses import asdict

import click

from console.cli.output import json_option, print_json, say
from console.doctor.findings import Finding, Level
from console.doctor.report import report
from console.doctor.run_checks import run_checks
from console.local.escape import one_line

COLOURS = {Level.OK: "green", Level.WARNING: "yellow", Level.FAULT: "red"}
LEVEL_WIDTH, NAME_WIDTH = 9, 16


@click.command()
@json_option
@click.option("--report", "for_report", is_flag=True, help="Print what a bug report needs, and no names or paths.")
def doctor(as_json: bool, for_report: bool) -> None:
    """Check this installation, and say how to mend what is wrong."""
    findings = []
    for finding in run_checks():
        findings.append(finding)
        if not (as_json or for_report):
            _print(finding)
    if for_report:
        print_json(report(findings))
    elif as_json:
        print_json([asdict(finding) for finding in findings])
    if faults := dict.fromkeys(finding.name for finding in findings if finding.level is Level.FAULT):
        raise click.ClickException(f"There is a fault in: {', '.join(faults)}. Apply its fix, and check again.")


def _print(finding: Finding) -> None:
    click.secho(finding.level.ljust(LEVEL_WIDTH), fg=COLOURS[finding.level], nl=False)
    say(f"{finding.name.ljust(NAME_WIDTH - 1)} {one_line(finding.detail)}")
    if finding.fix:
        say(" " * (LEVEL_WIDTH + NAME_WIDTH) + one_line(finding.fix), bold=True)
    if finding.attachment:
        say(f"\n{finding.attachment}")
