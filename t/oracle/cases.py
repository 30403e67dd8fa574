"""Reference cases for t/models/cases.c: a safetensors file each, made with PyTorch in double precision.

The metadata holds the recipe and its text files. The tensors are `start.NAME` (weights to set),
`outputs` and `gradient.NAME` before the first update, `losses` of each update, and `end.NAME`.
Every update takes all rows, so their order does not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).with_name("cases")
Weights = dict[str, torch.Tensor]


@dataclass
class Case:
    recipe: str
    files: dict[str, str]
    tensors: Weights = field(default_factory=dict)

    def keep(self, prefix: str, weights: Weights) -> None:
        self.tensors |= {prefix + name: value.detach().float().contiguous().clone() for name, value in weights.items()}

    def follow(
        self,
        weights: Weights,
        forward: Callable[[], tuple[torch.Tensor, torch.Tensor]],
        updates: int,
        step: Callable[[], object],
    ) -> None:
        """`forward` gives the loss and the outputs; `step` moves the weights, given their gradient."""
        losses = []
        for update in range(max(updates, 1)):
            for weight in weights.values():
                weight.grad = torch.zeros_like(weight)
            loss, outputs = forward()
            torch.autograd.backward(loss)
            losses.append(loss.item())
            if not update:
                self.keep("", {"outputs": outputs})
                self.keep("gradient.", {name: w.grad for name, w in weights.items() if w.grad is not None})
            if updates:
                step()
        self.keep("", {"losses": torch.tensor(losses)})
        if updates:
            self.keep("end.", weights)

    def save(self, path: Path) -> None:
        save_file(self.tensors, path, {"recipe.cfg": self.recipe, **self.files})


def clipped_step(optimizer: torch.optim.Optimizer, limit: float) -> Callable[[], object]:
    def step() -> None:
        torch.nn.utils.clip_grad_norm_([p for group in optimizer.param_groups for p in group["params"]], limit)
        optimizer.step()

    return step
