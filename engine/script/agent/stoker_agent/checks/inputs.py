"""Checks of the model's inputs, in training and in validation."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from .. import lines
from ..core import events
from ..lines import Line
from ..pytorch.graph import kind_of
from ..pytorch.groups import Tensor
from ..resume.state import arrays
from . import NO_VALIDATION, POOR_LEARNING, Finding, Watch, check, spaced_values, torch
from .seen import graphs, made, validations
from .seen.validations import Place, Sample, Source, observer

MOST_VALIDATIONS = 4
FEWEST_BATCHES, FEWEST_ROWS = 4, 16  # of training, and of a validation, for a comparison
FEWEST_SHARED, LEAST_SHARE = 5, 0.08  # real data sets have a few copies


class Rows(NamedTuple):
    """Which rows of which data a loader reads."""

    data: Any
    indices: set[int]


def _rows_of(source: Source) -> Rows | None:
    """Two data sets over the same array or the same files are the same data, whatever their transforms."""
    data, sampler = torch().utils.data, getattr(source.sampler, "sampler", source.sampler)
    dataset = source.dataset
    if isinstance(dataset, data.IterableDataset) or not type(sampler).__module__.startswith("torch."):
        return None
    indices = list(map(int, sampler.indices if hasattr(sampler, "indices") else range(len(dataset))))
    while isinstance(dataset, data.Subset):
        chosen = dataset.indices.tolist() if hasattr(dataset.indices, "tolist") else dataset.indices
        indices, dataset = [int(chosen[at]) for at in indices], dataset.dataset
    held: Any = getattr(dataset, "__dict__", {})
    array, files = held.get("data"), held.get("samples")
    if arrays.is_array(array) and array.ndim > 1 and len(array) == len(dataset) and "object" not in str(array.dtype):
        return Rows((type(dataset), arrays.fingerprint(array)), set(indices))
    return Rows(files if isinstance(files, list) and len(files) == len(dataset) else id(dataset), set(indices))


def _share_by_indices(place: Place) -> float | None:
    own = place.source and _rows_of(place.source)
    others = [each for each in map(_rows_of, observer.training_sources) if own and each and each.data == own.data]
    return max(len(own.indices & each.indices) / len(own.indices) for each in others) if own and others else None


def _is_telling(key: tuple[Any, ...]) -> bool:
    """Whether a row is too rich to recur by chance."""
    values = {value for part in key for value in part}
    return len(values) >= 12 or sum(value != round(value, 2) for value in values if math.isfinite(value)) >= 2


def _share_by_values(place: Place, training: list[Sample]) -> float | None:
    """The share of the place's rows that are training rows, as far as the sample of those shows. None if unknown."""
    batches = [sample.row_keys() for sample in place.samples]
    own, seen = [key for batch in batches for key in batch], [key for sample in training for key in sample.row_keys()]
    trained = set(seen)
    if (
        len(own) < FEWEST_ROWS
        or not seen
        or any(batch == seen[: len(batch)] == seen[len(batch) : 2 * len(batch)] for batch in batches)
    ):
        return None  # a graph network reads all its nodes in training and in validation
    shared = {key for key in own if key in trained}
    copies = len(own) - len(set(own)) + (not all(map(_is_telling, own[:32])))
    by_chance = 2 * copies * len(trained) / len(own)
    if len(shared) < max(FEWEST_SHARED, 10 * by_chance):
        return 0.0
    is_whole = len(seen) > 1.5 * len(trained)  # the training has come round to the same rows
    sizes = [len(each.dataset) for each in observer.training_sources if hasattr(each.dataset, "__len__")]
    scale = 1 if is_whole or not sizes else max(1, sizes[0] / len(trained))
    large = [batch for batch in batches if len(batch) >= 8 * len(own) / len(shared)]
    may_read_both = not place.source and re.search(r"(?i)train(?!\()", place.code() + place.names())
    if may_read_both and not all(map(trained.intersection, large)):
        return None  # one loop over both splits
    return min(1.0, scale * len(shared) / len(set(own)))


def _held_out_assignment(line: Line | None) -> Line | None:
    """The last assignment to a variable such as `x_val` that the line reads."""
    read = lines.names_read_at(line) if line else []
    names = (name for name in read if validations.HELD_OUT.search(name) and not re.search("args|size", name))
    return next(filter(None, (lines.assignment_of(name, line) for name in names if line)), None)


def _line_of_data(place: Place) -> Line | None:
    """Where the held-out data was defined. If it is the training data itself, where it was handed on."""
    line = place.source and (made.line_of(place.source.sampler) or made.line_of(place.source.dataset))
    if place.source is None or line is None:
        return next(filter(None, map(_held_out_assignment, place.stack)), place.stack[0] if place.stack else None)
    is_trainings = any(each.dataset is place.source.dataset for each in observer.training_sources)
    return line if is_trainings else _held_out_assignment(line) or lines.origin(line, "Loader")


def _training_for(place: Place) -> list[Sample]:
    return [sample for sample in observer.training if sample.model == place.samples[0].model]


@check("split-overlap", until_then=NO_VALIDATION, looks_inside=True)
def split_overlap() -> Watch:
    """Scoring the training data beside the held-out data is no mistake, and neither is doing so under its own name."""
    for _ in range(MOST_VALIDATIONS):
        validation = yield validations.validated
        if not validation.is_over or len(observer.training) < FEWEST_BATCHES:
            continue
        shares = {place: _share_by_indices(place) for place in validation.places if place.makes_metric()}
        shares = {
            place: _share_by_values(place, _training_for(place)) if share is None else share
            for place, share in shares.items()
        }
        has_clean = any(share is not None and share < LEAST_SHARE for share in shares.values())
        for place, share in shares.items():
            is_named = place.is_named_held_out() or place.is_announced
            if share and share >= LEAST_SHARE and is_named and (not has_clean or place.is_named_held_out()):
                return Finding(
                    "The validation rows are also training rows, so the validation's scores are too good.",
                    f"{'All' if share > 0.9 else f'About {share:.0%}'} of its rows are trained on.",
                    "Hold the validation rows out of the training data.",
                    _line_of_data(place),
                    explains=("cut-short",),
                )
        if has_clean or validation.is_announced():
            break
    return None


class Scale(NamedTuple):
    mean: float
    deviation: float
    low: float
    high: float

    def __str__(self) -> str:
        return (
            f"run from {self.low:.3g} to {self.high:.3g}, with mean {self.mean:.2g} and deviation {self.deviation:.2g}"
        )

    def is_standard(self) -> bool:
        return abs(self.mean) < 0.3 and 0.7 < self.deviation < 1.4

    def form(self) -> tuple[float, float]:
        """What stays the same when the values are shifted and stretched."""
        return (self.mean - self.low) / (self.high - self.low), self.deviation / (self.high - self.low)


def _scale_of(tensors: list[Tensor]) -> Scale | None:
    values = torch().cat([each.float().cpu() for each in tensors]) if tensors else None
    if values is None or len(values) < 32 or not values.isfinite().all() or values.min() == values.max():
        return None
    return Scale(float(values.mean()), float(values.std()), float(values.min()), float(values.max()))


def _is_image(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 4 and shape[-1] * shape[-2] >= 36) or math.prod(shape[1:]) in (784, 3072)


def _differ(training: Scale, held_out: Scale, shape: tuple[int, ...]) -> bool:
    """Held-out data may well drift, above all in a time series, so only images are judged finely."""
    narrow, wide = sorted([training, held_out], key=lambda each: each.deviation)
    ratio, shift = wide.deviation / narrow.deviation, abs(training.mean - held_out.mean) / wide.deviation
    if _is_image(shape):
        is_same_form = all(
            abs(one - other) < 0.25 * max(one, other) for one, other in zip(training.form(), held_out.form())
        )
        ends = abs(training.low - held_out.low) + abs(training.high - held_out.high)
        is_unit = [each.low >= 0 and each.high <= 1 for each in (training, held_out)]
        has_other_range = ends > 0.2 * (wide.high - wide.low) and (
            is_same_form or (is_unit.count(True) == 1 and shift > 0.3)
        )
        return ratio >= 2.5 or (has_other_range and (ratio >= 1.5 or shift >= 0.5))
    sizes = sorted(math.hypot(each.mean, each.deviation) for each in (training, held_out))
    is_table = len(shape) == 2 and shape[1] > 1
    return sizes[1] >= 8 * sizes[0] or (is_table and narrow.is_standard() and (ratio >= 2.5 or abs(wide.mean) >= 2))


def _odd_pixels(backward: events.Backward) -> Finding | None:
    """It looks at what the first layer gets, since a model may scale its input itself."""
    for node in graphs.all_nodes(backward):
        position, name = {"Convolution": (0, "input"), "Addmm": (1, "mat1")}.get(kind_of(node), (0, ""))
        given = graphs.saved(node, name) if name and node.next_functions[position][0] is None else None
        if given is None or not _is_image(tuple(given.shape)):
            continue
        sample = spaced_values(given, 65536)
        scale = _scale_of([sample])
        if scale and scale.low >= 0 and 200 <= scale.high <= 255:
            summary, fix = (
                "The images reach the first layer with pixels from 0 to 255.",
                "Divide them by 255, or normalise them.",
            )
        elif scale and (
            (scale.low >= 0 and 0.002 < scale.high <= 1.01 / 255)
            or (scale.high - scale.low < 0.03 and abs(scale.mean) > 0.2)
        ):
            summary, fix = (
                "The images have been divided by 255 twice, so they are nearly blank.",
                "Divide only once: ToTensor() already does.",
            )
        else:
            continue
        divisions = (
            lines.search(r"(/=?|div_?\()\s*255")
            if scale.high < 200
            else lines.search(r"\*=?\s*255|PILToTensor|\.float\(\)|astype")
        )
        sources = observer.training_sources
        line = lines.origin(made.line_of(sources[0].dataset), "Loader") if sources else observer.training_line
        return Finding(
            summary,
            f"Its inputs {scale}.",
            fix,
            divisions[-1 if scale.high < 200 else 0] if divisions else line,
            explains=("lr-too-high", *POOR_LEARNING),
        )
    return None


@check("input-mismatch", until_then=NO_VALIDATION, looks_inside=True)
def input_mismatch() -> Watch:
    yield events.after_backward
    finding = _odd_pixels((yield events.before_backward))
    for _ in range(0 if finding else MOST_VALIDATIONS):
        validation = yield validations.validated
        places = [place for place in validation.places if place.makes_metric()]
        for place in places:
            training, own = _training_for(place), place.samples
            scales = [
                _scale_of([each.values for each in samples if each.values is not None]) for samples in (training, own)
            ]
            has_enough = (
                sum(each.shape[0] for each in own) >= FEWEST_ROWS
                and training
                and len(training[0].shape) == len(own[0].shape)
            )
            if has_enough and scales[0] and scales[1] and _differ(scales[0], scales[1], own[0].shape):
                return Finding(
                    "The validation inputs are scaled otherwise than the training inputs.",
                    f"In training they {scales[0]}. In validation they {scales[1]}.",
                    "Apply the training data's normalisation to the validation data too.",
                    _line_of_data(place),
                    explains=("overfitting", "no-signal"),
                )
        if places and validation.is_over:
            break
    return finding
