"""Metrics that the script gives to TensorBoard or to Weights & Biases."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Mapping
from types import FrameType, ModuleType
from typing import Any

from ..core import patching, tracebacks
from ..core.agent import agent
from ..core.subscribers import Subscriber

FRAMEWORKS = ("transformers.integrations", "lightning.", "pytorch_lightning.", "lightning_fabric.")


def scalars(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """The values that are one number each, with nested dictionaries flattened."""
    found: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            found.update(scalars(value, f"{prefix}{name}/"))
        elif hasattr(value, "is_cpu"):
            if value.numel() == 1 and not value.is_complex():
                found[f"{prefix}{name}"] = value.detach().reshape(()).float()
        elif isinstance(value, numbers.Real):
            found[f"{prefix}{name}"] = float(value)
    return found


def _is_from_framework() -> bool:
    """Whether a framework's logger is passing on what our callback has reported already."""
    frame: FrameType | None = sys._getframe()
    while frame and agent.loop.has_callback:
        module = frame.f_globals.get("__name__", "")
        if not (module.startswith("torch.") or tracebacks.is_agents(frame)):
            return module.startswith(FRAMEWORKS)
        frame = frame.f_back
    return False


def _log(values: Any, step: Any) -> None:
    if isinstance(values, Mapping) and not _is_from_framework():
        agent.report_metrics(scalars(values), step)


def install_tensorboard(module: ModuleType) -> None:
    def one(_: Any, tag: Any = "", scalar_value: Any = None, global_step: Any = None, *__: Any, **___: Any) -> None:
        _log({tag: scalar_value}, global_step)

    def several(
        _: Any, main_tag: Any = "", tag_scalar_dict: Any = None, global_step: Any = None, *__: Any, **___: Any
    ) -> None:
        _log({main_tag: tag_scalar_dict}, global_step)

    subscriber = Subscriber("reading TensorBoard's metrics")
    patching.wrap(module.SummaryWriter, "add_scalar", one, subscriber=subscriber)
    patching.wrap(module.SummaryWriter, "add_scalars", several, subscriber=subscriber)


def install_wandb(module: ModuleType) -> None:
    def log(_: Any, data: Any = None, step: Any = None, *__: Any, **___: Any) -> None:
        _log(data, step)

    patching.wrap(module.Run, "log", log, subscriber=Subscriber("reading wandb's metrics"))
