"""The callback that the agent adds to Lightning's Trainer, under either of its package names."""

from __future__ import annotations

import inspect
import math
import os
from importlib import import_module
from types import ModuleType
from typing import Any

from . import patching
from .agent import PLAIN, Loop, agent
from .frameworks import replaced, take_resume_folder, undisturbed
from .loggers import scalars
from .updates import updates

FILE = "lightning.ckpt"


class LightningLoop(Loop):
    name = "Lightning"

    def __init__(self, trainer: Any, callback: Any) -> None:
        self.trainer, self.callback = trainer, callback
        self.met_at = -1

    def refusals(self) -> dict[str, str]:
        return {} if self.trainer.enable_validation else {"eval": "the LightningModule has no validation loop"}

    def save(self, folder: str) -> None:
        self.trainer.save_checkpoint(os.path.join(folder, FILE), weights_only=False)

    def evaluate(self) -> None:
        """As Lightning's own loop does it, but hidden from the script's callbacks and loggers."""
        trainer = self.trainer
        connector = trainer._logger_connector
        caches = {name: dict(getattr(connector, name)) for name in ("_callback_metrics", "_progress_bar_metrics")}
        with (
            replaced(trainer, callbacks=[self.callback], loggers=[]),
            replaced(trainer.state, stage=trainer.state.stage),
            replaced(connector, _first_loop_iter=None, **caches),
            undisturbed(trainer.lightning_module),
        ):
            trainer.validating = True
            trainer.fit_loop.epoch_loop.val_loop.run()

    def finish(self) -> None:
        self.trainer.fit_loop.min_epochs = self.trainer.fit_loop.epoch_loop.min_steps = None
        self.trainer.should_stop = True


_reported: dict[str, Any] = {}


def _report(trainer: Any) -> None:
    """Sends what has been logged since the last time. Lightning makes a new tensor for each new value."""
    metrics = trainer.callback_metrics  # on every rank, since it may all-reduce
    fresh = {name: value for name, value in metrics.items() if _reported.get(name) is not value}
    _reported.update(fresh)
    if not trainer.sanity_checking:
        # One that is logged both by step and by epoch is there three times.
        agent.report(scalars({name: value for name, value in fresh.items() if f"{name}_step" not in metrics}))


def _on_train_start(callback: Any, trainer: Any) -> None:
    if not (agent.on and trainer.optimizers):
        return
    agent.loop = loop = LightningLoop(trainer, callback)
    updates.begin(trainer.optimizers, mid_update=True)
    loop.met_at = agent.step
    if agent.rank == 0 and math.isfinite(trainer.num_training_batches):
        each = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        limits = [trainer.max_steps // len(trainer.optimizers), (trainer.max_epochs or -1) * each]
        steps = min((limit for limit in limits if limit > 0), default=0)
        done = trainer.global_step // len(trainer.optimizers)
        if steps:
            agent.send(
                {"plan": {"steps": agent.step - done + steps, "epochs": steps // each if steps % each == 0 else 0}}
            )


def _on_train_batch_end(trainer: Any) -> None:
    loop = agent.loop
    if isinstance(loop, LightningLoop) and loop.met_at != agent.step:
        loop.met_at = agent.step
        _report(trainer)
        agent.between_updates()


def _on_train_end() -> None:
    agent.loop = PLAIN
    agent.send({"trained": True})
    agent.fetcher.flush()


_start = patching.Hook(_on_train_start)
_batch_end = patching.Hook(_on_train_batch_end)
_end = patching.Hook(_on_train_end)
_metrics = patching.Hook(_report)


def make_callback(package: str) -> Any:
    base: Any = import_module(package).Callback

    class StokerCallback(base):
        is_stokers = True

        def __reduce__(self) -> Any:
            """Strategies that spawn their ranks pickle the Trainer."""
            return make_callback, (package,)

        def on_train_start(self, trainer: Any, *_: Any) -> None:
            _start.call(self, trainer)

        def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
            _batch_end.call(trainer)

        def on_train_epoch_end(self, trainer: Any, *_: Any) -> None:
            _metrics.call(trainer)

        on_validation_end = on_test_end = on_train_epoch_end

        def on_train_end(self, trainer: Any, *_: Any) -> None:
            _metrics.call(trainer)
            _end.call()

    return StokerCallback()


def install(module: ModuleType) -> None:
    package = module.__name__.removesuffix(".trainer.trainer")
    signature = inspect.signature(module.Trainer.fit)

    def add_callback(trainer: Any, *_: Any, **__: Any) -> None:
        if not any(getattr(each, "is_stokers", False) for each in trainer.callbacks):
            trainer.callbacks.insert(0, make_callback(package))

    def before_fit(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        add_callback(trainer)
        folder = take_resume_folder()
        if folder is None:
            return None
        bound = signature.bind(trainer, *args, **kwargs)
        bound.arguments["ckpt_path"] = os.path.join(folder, FILE)
        return bound.args, bound.kwargs

    patching.wrap(module.Trainer, "fit", before_fit)
    patching.wrap(module.Trainer, "test", add_callback)
