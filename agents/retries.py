"""An allowed action whose caller never heard how it ended. Sent again, the same request joins it."""

from agents.models import Action
from agents.states import Status
from audit.transaction import transactional

_NEVER_RAN = (Status.DENIED, Status.EXPIRED, Status.CANCELLED)


@transactional
def expect(action_id: str) -> None:
    Action.objects.filter(id=action_id).exclude(status__in=_NEVER_RAN).update(awaited=True)
