"""Checks of train() and eval()."""

from __future__ import annotations

import re
import weakref
from collections.abc import Generator
from typing import Any

from .. import lines
from ..core import events
from ..core.agent import agent
from ..pytorch.updates import Step, updates
from . import NO_VALIDATION, Finding, Watch, check, torch
from .seen import calls, validations
from .seen.validations import Place

MOST_VALIDATIONS, MOST_SWITCHES, REPEATS = 3, 20, 2
ON_PURPOSE = re.compile(r"(?i)(?<![a-z])mc(?![a-z])|monte|uncertain|bayes|update_bn|calibrat|adapt")


def _is_on_purpose(place: Place) -> bool:
    """Monte Carlo dropout runs the same input again and again, or switches on only the dropout layers."""
    first = [sample for sample in place.samples[:2] if sample.rows]
    repeats = any(
        one.shape == other.shape and one.row_keys() == other.row_keys() for one, other in zip(first, first[1:])
    )
    is_mixed = not place.is_training_mode and place.has_layer_in_training_mode
    return repeats or is_mixed or bool(ON_PURPOSE.search(place.names()))


@check("validated-in-train-mode", until_then=NO_VALIDATION, looks_inside=True)
def validated_in_train_mode() -> Watch:
    for _ in range(MOST_VALIDATIONS):
        validation = yield validations.validated
        measured = [place for place in validation.places if place.makes_metric()]
        for place in (each for each in measured if each.live and not _is_on_purpose(each)):
            what = " and ".join(dict.fromkeys(each.what.lower() for each in place.live))
            if place.is_training_mode:
                return Finding(
                    "The model is validated in training mode, so its scores are off.",
                    f"In a pass over held-out data, {what} behaved as in training.",
                    "Call model.eval() before validating, and model.train() afterwards.",
                    place.stack[0] if place.stack else None,
                    explains=("overfitting", "no-signal"),
                )
            return Finding(
                f"This {place.live[0].what.lower()} ignores eval(), so the validation's scores are off.",
                "It behaved as in training, in a pass over held-out data with the model in eval mode.",
                "Make it depend on self.training, or use a layer that is an attribute of the model.",
                place.live[0].line,
                explains=("overfitting", "no-signal"),
            )
        if measured and validation.is_over:
            break
    return None


def _layers_with_modes(model: Any) -> list[str]:
    """The kinds of layer in the model that behave otherwise in eval mode."""
    nn, found = torch().nn, []
    for module in model.modules():
        code = getattr(type(module).forward, "__code__", None)
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            found += ["batch norm"] * bool(module.track_running_stats)
        elif isinstance(module, nn.modules.dropout._DropoutNd):
            found += ["dropout"] * (module.p > 0)
        elif isinstance(module, (nn.RNNBase, nn.MultiheadAttention)):
            found += ["dropout"] * (module.dropout > 0 and getattr(module, "num_layers", 2) > 1)
        elif code and lines.is_users(code.co_filename) and "training" in code.co_names:
            found += ["dropout"] * any("dropout" in name for name in code.co_names)
    return list(dict.fromkeys(found))


def _is_in_eval_mode(model: Any) -> bool:
    return model is not None and not any(module.training for module in model.modules())


def _stays_in_eval_mode(model: Any, line: lines.Line | None, first_step: int) -> Finding | None:
    layers = _layers_with_modes(model)
    if not layers or (not first_step and not all(each.requires_grad for each in model.parameters())):
        return None
    return Finding(
        f"The model stays in eval mode after this call, so it trains with no {' or '.join(layers)}.",
        f"The updates at {lines.user_line()} were made with every layer in eval mode.",
        "Call model.train() before the training goes on.",
        line,
        explains=("overfitting", "lr-too-high"),
    )


def _next_eval() -> Generator[Any, Any, tuple[weakref.ref[Any], bool]]:
    """Waits for the script's own call of eval(). Returns the model, and whether that was in training mode."""
    while True:
        mode = yield events.mode_set
        if not mode.training and (updates.optimizers() or agent.step) and lines.is_called_by_user():
            return weakref.ref(calls.unwrapped(mode.module)), mode.was_training
        del mode  # or it would keep a model alive


@check("trained-in-eval-mode", until_then="")
def trained_in_eval_mode() -> Watch:
    """eval() is on purpose if no validation follows it, or if a model with frozen weights has always trained so."""
    for _ in range(MOST_SWITCHES):
        model, was_training = yield from _next_eval()
        line, first_step = lines.user_line(), agent.step
        has_validated, count = events.forward.switch is None, 0  # a compiled model's calls are not seen
        while count < REPEATS and _is_in_eval_mode(model()):
            wanted = events.mode_set, events.after_step
            record = yield wanted if has_validated or count else (*wanted, calls.ended)
            has_validated |= isinstance(record, calls.Call) and not record.has_grad
            is_step = isinstance(record, Step)
            is_trained = is_step and any(model() is each for each in record.group.live_models())
            count, record = count + is_trained, None
            if is_step and not is_trained and agent.step > first_step + 2 * REPEATS:
                break
        is_meant = not has_validated or not was_training
        if count == REPEATS and not is_meant and (finding := _stays_in_eval_mode(model(), line, first_step)):
            return finding
    return None
