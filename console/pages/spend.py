"""The dashboard's chart of what each seat has spent."""

from typing import Any

from agents.crews import spending

DAYS = 14
SEATS = 8
HEIGHT = 24


def chart() -> dict[str, Any]:
    """Bars on one scale for all seats. They show cost, or tokens if some price is unknown."""
    spends = spending.by_seat(DAYS)[:SEATS]
    measure = "tokens" if any(each.total.cost is None for each in spends) else "cost"
    days = [day.isoformat() for day in spending.last_days(DAYS)]
    amounts = [[getattr(each.days.get(day), measure, 0) for day in days] for each in spends]
    tallest = max(map(max, amounts), default=0) or 1
    rows = [
        (
            each,
            [
                (day, each.days.get(day), max(1, round(HEIGHT * amount / tallest)))
                for day, amount in zip(days, row, strict=True)
            ],
        )
        for each, row in zip(spends, amounts, strict=True)
    ]
    return {"rows": rows, "measure": measure, "days": DAYS}
