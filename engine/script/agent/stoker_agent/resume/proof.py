"""After the checkpoint of a stop, tells the host the loss of the next update. A resume must find the same."""

from __future__ import annotations

from ..core import barrier, events
from ..core.agent import agent
from ..core.subscribers import Subscriber
from ..pytorch.updates import Step

ANSWER_SECONDS = 3.0

subscriber = Subscriber("measuring the next loss")


def _offer_loss(step: Step) -> None:
    """The host interrupts the script while it waits here, before the weights have moved."""
    subscriber.unsubscribe(_offer_loss)
    is_first = step.group is agent.groups()[0] and step.loss is not None
    barrier.offer("probed", ANSWER_SECONDS, mid_update=True, loss=float(step.loss) if is_first else None)


def probe() -> None:
    if agent.rank == 0:
        subscriber.subscribe(events.before_step, _offer_loss)
