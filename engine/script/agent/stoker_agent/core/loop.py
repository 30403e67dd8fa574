"""What steering needs from the script's training loop."""

from __future__ import annotations

from typing import Any

from .link import Message


class Loop:
    """A plain loop, which can do none of this. Each framework in loops/ has a subclass."""

    name = ""
    # Whether the framework's callback works. It then calls barrier.between_updates at the moments when the
    # framework's state can be saved. Otherwise that is called after the optimizer's step.
    has_callback = False

    def save(self, folder: str) -> None:
        """Writes what the framework needs in order to resume."""

    def evaluate(self) -> None:
        """Validates now."""

    def finish(self) -> None:
        """Ends training after this update."""

    def refusals(self) -> dict[str, str]:
        """The commands that this loop cannot carry out, each with the reason."""
        return {}

    def keeps(self) -> Message:
        """Which weights the script ends up with: the "last", or the best by a "monitor" that "rises" or not."""
        return {}

    def best_so_far(self) -> Any:
        """The framework's record of its best checkpoint, as JSON. A rollback restores it."""

    def restore_best(self, record: Any) -> bool:
        """Takes a record from best_so_far. Returns whether those weights are still on disk."""
        return True
