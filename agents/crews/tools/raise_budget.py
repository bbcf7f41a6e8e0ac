"""The `budget.raise` tool, whose card asks the operator to raise a limit or stop the run.

The console submits it. No model can call it.
"""

from pydantic import Field

from agents.crews import budget_cards, budgets
from agents.crews.limits import MAX_LIMIT, UNCONFIRMED, Measure
from agents.crews.models import Account
from agents.errors import Failed
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview


class RaiseArguments(Arguments):
    account: str = Field(max_length=200, pattern=r"^[\w./-]+$")
    measure: Measure = Field(strict=False)
    to: float = Field(gt=0, le=MAX_LIMIT)


class Raise(Tool[RaiseArguments]):
    name = budget_cards.RAISE_TOOL
    description = "Raise one limit of a budget."
    arguments = RaiseArguments
    metered = False

    def resolve(self, args: RaiseArguments, context: Context) -> Resolution:
        account = Account.objects.filter(id=args.account, seat=context.seat).first()
        if account is None or args.measure not in account.limits:
            raise Failed("no_such_budget", "The seat has no such budget.")
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.READ, always_ask="Only the operator can raise a limit.")
        return Resolution((touch,), _preview(account, args), record=args.model_dump(mode="json"))

    def act(self, args: RaiseArguments, resolution: Resolution, context: Context) -> Outcome:
        limit = budgets.raise_limit(args.account, args.measure, args.to)
        return Outcome({"measure": args.measure.value, "limit": limit})


def _preview(account: Account, args: RaiseArguments) -> Preview:
    show, limit = args.measure.show, account.limits[args.measure]
    if args.measure == Measure.REPEATS:
        warning = f"It has made the same failing call {limit:.0f} times running. Denying this stops the run."
        return Preview(f"go on after repeating a failing call, up to {args.to:.0f} times", warnings=(warning,))
    facts = [Passage("Limit", show(limit)), Passage("Spent", show(account.spent.get(args.measure, 0)))]
    if unconfirmed := account.spent.get(UNCONFIRMED.get(args.measure)):
        facts.append(Passage("Cut-off turns may have used", f"up to {show(unconfirmed)} more"))
    if need := account.needs.get(args.measure):
        facts.append(Passage("Its next step needs", f"up to {show(need)}"))
    warning = "Its next step could pass the limit. Approve to raise that, or deny to stop here."
    whose = "today's" if account.day else "this run's"
    return Preview(f"raise {whose} budget to {show(args.to)}", warnings=(warning,), facts=tuple(facts))


TOOL = Raise()
