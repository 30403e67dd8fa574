"""The callback that the agent adds to Lightning's Trainer, under either of its package names."""

from __future__ import annotations

import inspect
import itertools
import math
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from .. import resume
from ..core import barrier, patching
from ..core.agent import agent
from ..core.link import Message
from ..core.loop import Loop
from ..core.subscribers import Subscriber
from ..pytorch.updates import updates
from .frameworks import callback_guard, replaced, report_own_checkpoint, take_resume_path, undisturbed
from .loggers import scalars

FILE = "lightning.ckpt"


def _written_at(path: str) -> float | None:
    return os.path.getmtime(path) if os.path.exists(path) else None


_steering = callback_guard("Lightning")
_metrics = Subscriber("reading the metrics of Lightning")


class LightningLoop(Loop):
    name = "Lightning"
    has_callback = True

    def __init__(self, trainer: Any, callback: Any) -> None:
        self.trainer, self.callback = trainer, callback
        self.ended_at = -1  # the step at which the latest batch with an update ended
        self.batch_has_ended = False  # and barrier.between_updates has not run since

    def refusals(self) -> dict[str, str]:
        return {} if self.trainer.enable_validation else {"eval": "the LightningModule has no validation loop"}

    def keeps(self) -> Message:
        savers = self._savers()
        return {"monitor": savers[0].monitor, "rises": savers[0].mode == "max"} if savers else {"last": True}

    def _savers(self) -> list[Any]:
        """The ModelCheckpoints that keep the best by a monitor."""
        return [
            each for each in self.trainer.checkpoint_callbacks if getattr(each, "monitor", None) and each.save_top_k
        ]

    def best_so_far(self) -> Any:
        return [
            [(path, float(score), _written_at(path)) for path, score in saver.best_k_models.items()]
            for saver in self._savers()
        ]

    def restore_best(self, record: Any) -> bool:
        """Without this, ckpt_path="best" would load weights that the user has rejected."""
        torch = sys.modules["torch"]
        for saver, files in zip(self._savers(), record or itertools.repeat(())):
            kept = {path: torch.tensor(score) for path, score, written in files if written == _written_at(path)}
            ranked = sorted(kept, key=kept.__getitem__, reverse=saver.mode == "max")
            saver.best_k_models = kept
            saver.best_model_path, saver.kth_best_model_path = (ranked[0], ranked[-1]) if ranked else ("", "")
            saver.best_model_score = kept.get(saver.best_model_path)
            saver.kth_value = kept.get(saver.kth_best_model_path, saver.kth_value)
        return all(saver.best_k_models for saver in self._savers()[:1])

    def save(self, folder: str) -> None:
        self.trainer.save_checkpoint(os.path.join(folder, FILE), weights_only=False)

    def evaluate(self) -> None:
        """Validates as Lightning's own loop does, but hidden from the script's callbacks and loggers."""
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
        agent.report_metrics(scalars({name: value for name, value in fresh.items() if f"{name}_step" not in metrics}))


def _begin_next_epoch(fit_loop: Any) -> None:
    """From a checkpoint of an epoch's last batch, Lightning begins the next epoch without counting it or calling its
    hooks. A resume from any later checkpoint would then train one epoch too many."""
    epochs = fit_loop.epoch_progress.total
    if getattr(fit_loop, "restarted_mid_epoch", False) and epochs.started == epochs.completed:
        fit_loop.reset_restart_stage()


def _on_train_start(callback: Any, trainer: Any, *_: Any) -> None:
    if not (agent.on and trainer.optimizers):
        return
    if resume.PURPOSE:
        _begin_next_epoch(trainer.fit_loop)
    agent.loop = loop = LightningLoop(trainer, callback)
    updates.begin(trainer.optimizers, mid_update=True)
    loop.ended_at = agent.step
    if agent.rank == 0 and math.isfinite(trainer.num_training_batches):
        each = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        limits = [trainer.max_steps // len(trainer.optimizers), (trainer.max_epochs or -1) * each]
        steps = min((limit for limit in limits if limit > 0), default=0)
        done = trainer.global_step // len(trainer.optimizers)
        if steps:
            agent.plan = {"steps": agent.step - done + steps, "epochs": steps // each if steps % each == 0 else 0}
            agent.send_report({"plan": agent.plan})


def _after_batch(*_: Any) -> None:
    """Runs once the script's callbacks and the module's hook have seen the batch, since they may hold state to save."""
    loop = agent.loop
    if isinstance(loop, LightningLoop) and loop.batch_has_ended:
        loop.batch_has_ended = False
        _metrics.run(_report, loop.trainer)
        barrier.between_updates()


def _on_train_batch_end(callback: Any, trainer: Any, *_: Any) -> None:
    loop = agent.loop
    if isinstance(loop, LightningLoop) and loop.ended_at != agent.step:
        loop.ended_at, loop.batch_has_ended = agent.step, True
        _metrics.run(_report, trainer)


def _on_metrics(callback: Any, trainer: Any, *_: Any) -> None:
    _report(trainer)


def _on_train_end(callback: Any, trainer: Any, *_: Any) -> None:
    _metrics.run(_report, trainer)
    agent.end(has_failed=False)


def _after_saving(_: Any, trainer: Any, filepath: Any = "", weights_only: Any = None, *__: Any, **___: Any) -> None:
    if isinstance(agent.loop, LightningLoop) and not weights_only:
        report_own_checkpoint(str(filepath))


def install(module: ModuleType) -> None:
    package = module.__name__.removesuffix(".trainer.trainer")
    signature = inspect.signature(module.Trainer.fit)
    base: Any = import_module(f"{package}.callbacks.callback").Callback

    class StokerCallback(base):
        on_train_start = patching.callback(_on_train_start, _steering)
        on_train_batch_end = patching.callback(_on_train_batch_end, _steering)
        on_train_epoch_end = on_validation_end = on_test_end = patching.callback(_on_metrics, _metrics)
        on_train_end = patching.callback(_on_train_end, _steering)

        def __reduce__(self) -> Any:
            """A pickle must load without Stoker, so there this is a callback that does nothing."""
            return base, ()

    def add_callback(trainer: Any, *_: Any, **__: Any) -> None:
        """Runs in the process that trains: some strategies pickle the Trainer, and spawn their ranks."""
        if not any(isinstance(each, StokerCallback) for each in trainer.callbacks):
            trainer.callbacks.insert(0, StokerCallback())

    def before_fit(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        path = take_resume_path()
        if path is None:
            return None
        bound = signature.bind(trainer, *args, **kwargs)
        bound.arguments["ckpt_path"] = path if os.path.isfile(path) else os.path.join(path, FILE)
        return bound.args, bound.kwargs

    patching.wrap(module.Trainer, "fit", before_fit, subscriber=_steering)
    patching.wrap(module.Trainer, "_run", add_callback, subscriber=_steering)
    patching.wrap(module.Trainer, "save_checkpoint", after=_after_saving, subscriber=_steering)
    patching.wrap(module._LoggerConnector, "on_batch_end", _after_batch, subscriber=_steering)
