"""Checks of updates that 16-bit arithmetic loses."""

from __future__ import annotations

from .. import lines
from ..core import events
from ..pytorch.groups import Group, Tensor
from . import POOR_LEARNING, Finding, Watch, check, spaced_values, suspicions, torch
from .seen import made

# A GradScaler halves its factor at each overflow, and starts at 2 ** 16. No gradient overflows at a factor of 1.
FEWEST_SKIPS, MOST_UPDATES = 20, 200
SKIPPED_SHARE, UNMOVED_SHARE = 0.9, 0.6
ROUNDED_UPDATES, MOST_WARM_UP = 5, 5000
SAMPLED_WEIGHTS, SAMPLE_SIZE = 8, 2048


@check("updates-skipped", for_each_optimizer=True)
def updates_skipped(group: Group) -> Watch:
    scaler = yield events.loss_scaled, events.after_step
    if not hasattr(scaler, "get_scale"):
        scaler = yield events.loss_scaled, events.after_step
    skips = 0
    for count in range(1, MOST_UPDATES if hasattr(scaler, "get_scale") else 0):
        if not (yield events.after_step).in_scaler:
            return None
        state = scaler._per_optimizer_states.get(id(group.optimizer()), {})
        skips += any(map(bool, state.get("found_inf_per_device", {}).values()))
        if count - skips > max(2, (1 - SKIPPED_SHARE) * count):
            return None
        suspicions.add("updates-skipped")
        if skips >= FEWEST_SKIPS and (scaler.get_scale() < 1 or count == MOST_UPDATES - 1):
            return Finding(
                "The GradScaler skips nearly every update, because the gradient is never finite.",
                f"It has skipped {skips} of {count} updates, and its factor has fallen to {scaler.get_scale():g}.",
                "Find what overflows in the forward pass or the loss, and compute it in float32 or bfloat16.",
                lines.user_line(),
                explains=("non-finite", "lr-too-high", *POOR_LEARNING),
            )
    return None


@check("updates-rounded-away", for_each_optimizer=True)
def updates_rounded_away(group: Group) -> Watch:
    """Only PyTorch's own optimizers are judged, since others may keep the lost bits. A warm-up is waited out."""
    narrow = [
        each
        for each in group.parameters
        if each.requires_grad and each.is_floating_point() and each.element_size() == 2
    ]
    trained = sum(each.numel() for each in group.parameters if each.requires_grad)
    is_pytorchs = type(group.optimizer()).__module__.startswith("torch.")
    if 2 * sum(each.numel() for each in narrow) <= trained or not is_pytorchs:
        return None
    weights = sorted(narrow, key=lambda each: -each.numel())[:SAMPLED_WEIGHTS]

    def sample(tensors: list[Tensor]) -> Tensor:
        return torch().cat([spaced_values(each, SAMPLE_SIZE).float().cpu() for each in tensors])

    shares, rate = [], 0.0
    for _ in range(MOST_WARM_UP):
        step = yield events.before_step
        is_rising, rate = not isinstance(step.rate, float) or step.rate > rate, step.rate
        dense = [each for each in weights if each.grad is not None and not each.grad.is_sparse]
        if is_rising or not rate or not dense:
            continue
        before, has_gradient = sample(dense), sample([each.grad for each in dense]) != 0
        yield events.after_step
        shares.append(float((sample(dense) == before)[has_gradient].float().mean()))
        if not shares[-1] > UNMOVED_SHARE:
            return None
        if len(shares) == ROUNDED_UPDATES:
            name = str(narrow[0].dtype).removeprefix("torch.")
            casts = lines.search(r"\.(half|bfloat16)\(\)|\.to\(.*float16|dtype\s*=.*float16")
            of_model = [line for line in casts if "autocast" not in lines.text_of(line)]
            return Finding(
                f"The weights are kept in {name}, which rounds most of each update away.",
                f"In each update, {sum(shares) / len(shares):.0%} of the weights that had a gradient did not move.",
                "Keep the weights in float32, and compute in 16 bits with torch.autocast.",
                of_model[0] if of_model else made.line_of(group.optimizer()),
            )
    return None
