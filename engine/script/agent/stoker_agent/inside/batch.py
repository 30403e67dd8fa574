"""Describes a training pass for the host, in the form that engine/run/batches.h gives."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable

from ..checks.seen import calls, graphs
from ..core import writes
from ..core.link import Message
from ..pytorch.groups import Tensor
from . import pictures, words
from .passes import Pass, Scores

MOST_ROWS, MOST_TENSORS, MOST_VALUES = 24, 12, 8


def _named_inputs(this: Pass) -> list[tuple[str, Tensor]]:
    """Named as the model's `forward` names them."""
    torch, found = sys.modules["torch"], {}
    for call in this.called:
        model = calls.unwrapped(call.model())
        names = list(inspect.signature(model.forward).parameters) if model is not None else []
        prefix = f"{type(model).__name__}." if len(this.called) > 1 else ""
        for name, value in (*zip([*names, *["input"] * len(call.args)], call.args), *call.kwargs.items()):
            for each in calls.tensors_in(value):
                if type(each) is torch.Tensor and each.layout is torch.strided and not each.is_nested and each.numel():
                    found[id(each)] = prefix + name, each.detach()
    return list(found.values())[:MOST_TENSORS]


def _summary(name: str, tensor: Tensor) -> Message:
    values = (tensor.abs() if tensor.is_complex() else tensor).float()
    is_finite = values.isfinite()
    nonfinite = values.numel() - int(is_finite.sum())
    values = values[is_finite] if nonfinite else values
    summary = {"name": name, "shape": list(tensor.shape), "dtype": str(tensor.dtype).removeprefix("torch.")}
    if values.numel():
        summary.update(min=values.min().item(), max=values.max().item(), mean=values.mean().item())
    return {**summary, "nonfinite": nonfinite}


def _numbers(values: Tensor) -> str:
    flat = values.reshape(-1)
    shown = (f"{each:.4g}" if isinstance(each, float) else str(each) for each in flat[:MOST_VALUES].tolist())
    return " ".join(shown) + (" ..." if len(flat) > MOST_VALUES else "")


def _each_loss(scores: Scores) -> Tensor | None:
    """One for each target, with no class weights or label smoothing."""
    functional, outputs = sys.modules["torch"].nn.functional, scores.outputs
    if outputs is None:
        return scores.losses
    if scores.kind in graphs.LABEL_LOSSES:
        return functional.nll_loss(outputs.float(), scores.targets, ignore_index=scores.ignored, reduction="none")
    outputs, targets = outputs.float(), scores.targets.float()
    if scores.kind == "BinaryCrossEntropy":
        return -(targets * outputs.log().clamp(min=-100) + (1 - targets) * (1 - outputs).log().clamp(min=-100))
    function = {
        "BinaryCrossEntropyWithLogits": functional.binary_cross_entropy_with_logits,
        "MseLoss": functional.mse_loss,
        "L1Loss": functional.l1_loss,
        "SmoothL1Loss": functional.smooth_l1_loss,
        "HuberLoss": functional.huber_loss,
    }[scores.kind]
    return function(outputs, targets, reduction="none")


class Rows:
    """The labels, predictions and losses of a pass, by row."""

    def __init__(self, scores: Scores, count: int, is_transposed: bool) -> None:
        torch = sys.modules["torch"]

        def by_row(flat: Tensor) -> Tensor:
            is_columns = is_transposed and flat.numel() > count
            return (flat.reshape(-1, count).t() if is_columns else flat.reshape(count, -1)).cpu()

        self.has_classes = scores.kind in graphs.LABEL_LOSSES
        self.targets = by_row(scores.targets)
        self.counts = self.targets != scores.ignored if self.has_classes else torch.ones_like(self.targets).bool()
        each, predictions = _each_loss(scores), scores.outputs
        self.losses = None if each is None else by_row(each).where(self.counts, 0).sum(1) / self.counts.sum(1).clamp(1)
        if scores.predictions is not None:
            predictions = torch.full_like(scores.targets, -1)
            predictions[: len(scores.predictions)] = scores.predictions
        elif predictions is not None and self.has_classes:
            predictions = predictions.argmax(1)
        elif predictions is not None and scores.kind == "BinaryCrossEntropyWithLogits":
            predictions = predictions.sigmoid()
        self.predictions = None if predictions is None else by_row(predictions)

    def describe(self, row: int, name_of: Callable[[int], str], decode: words.Decode | None) -> Message:
        def shown(values: Tensor) -> str:
            values = values[self.counts[row] & (values >= 0)] if self.has_classes else values
            if self.has_classes and self.targets.shape[1] == 1:
                return "".join(map(name_of, values.tolist()))
            return words.text_of(values, decode) if self.has_classes and decode else _numbers(values)

        described: Message = {"label": shown(self.targets[row])}
        if self.predictions is not None:
            described["prediction"] = shown(self.predictions[row])
        if self.losses is not None:
            described["loss"] = self.losses[row].item()
        return described


def _is_transposed(this: Pass, ids: Tensor) -> bool:
    """A recurrent layer or a Transformer takes its sequences as columns, unless it is told otherwise."""
    modules = [each for call in this.called if (model := call.model()) is not None for each in model.modules()]
    firsts = {each.batch_first for each in modules if hasattr(each, "batch_first")}
    has_label_per_row = this.scores is not None and this.scores.targets.numel() == len(ids) != ids.shape[1]
    return firsts == {False} and not has_label_per_row


def _describe(this: Pass, reason: str) -> Message:
    inputs, scores = _named_inputs(this), this.scores
    tensors = [tensor for _, tensor in inputs if tensor.dim()]
    images = next(filter(None, map(pictures.Images.of, tensors)), None)
    ids = next((each for each in tensors if words.are_ids(each)), None) if images is None else None
    is_transposed = ids is not None and _is_transposed(this, ids)
    main = images.pixels if images else ids.t() if ids is not None and is_transposed else ids
    main = main if main is not None else next(iter(tensors), scores.targets if scores else None)
    count = len(main) if main is not None and main.dim() else 0
    is_aligned = scores and count and scores.targets.numel() % count == 0
    is_aligned = is_aligned and scores and (scores.outputs is None or len(scores.outputs) == len(scores.targets))
    rows = Rows(scores, count, is_transposed) if scores and is_aligned else None

    order = list(range(count))
    if reason and rows and rows.losses is not None:
        order = rows.losses.nan_to_num(math.inf).argsort(descending=True).tolist()
    models = [calls.unwrapped(call.model()) for call in this.called]
    decode, name_of = None if ids is None else words.find_decoder(), words.find_class_names(models)
    described = []
    for row in order[:MOST_ROWS]:
        one: Message = {"row": row, **(rows.describe(row, name_of, decode) if rows else {})}
        if images:
            one["image"] = images.picture(row)
        elif tensors and main is not None:
            one["text"] = words.text_of(main[row], decode) if ids is not None else _numbers(main[row])
        described.append(one)

    output = this.called[-1].output if this.called else None
    others = [("output", output), ("target", scores.targets if scores else None)]
    summaries = [_summary(name, each) for name, each in (*inputs, *others) if each is not None and each.numel()]
    about = {"step": this.step, "reason": reason, "count": count, "tensors": summaries, "rows": described}
    return about if math.isnan(this.loss) and not reason else {**about, "loss": this.loss}


def describe(this: Pass, reason: str) -> Message:
    """`reason` is why it is kept, or "". The rows of a kept batch are those with the highest losses."""
    with sys.modules["torch"].no_grad():
        return writes.unheard(_describe, this, reason)
