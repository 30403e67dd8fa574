"""The callback that the agent adds to Transformers' Trainer."""

from __future__ import annotations

import glob
import inspect
import os
import sys
from types import ModuleType
from typing import Any

from . import patching
from .agent import PLAIN, Loop, agent
from .frameworks import replaced, take_resume_folder, undisturbed
from .loggers import scalars
from .updates import updates

# Of what Trainer logs: counters, timings, and what the agent measures itself.
LEFT_OUT = ("epoch", "step", "learning_rate", "grad_norm", "total_flos", "runtime", "_per_second", "_time", "_seen")


class TrainerLoop(Loop):
    name = "Trainer"

    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer
        self.begun = False
        self.validations_ahead = 0  # Trainer's chances to validate and save before the next update

    def refusals(self) -> dict[str, str]:
        refused = {}
        if self.trainer.eval_dataset is None:
            refused["eval"] = "the Trainer has no eval_dataset"
        return refused

    def save(self, folder: str) -> None:
        """Into our folder, so that the script's own checkpoints are neither added to nor rotated away."""
        trainer = self.trainer
        elsewhere = {"output_dir": folder, "save_total_limit": None, "push_to_hub": False, "save_only_model": False}
        best = trainer.state.best_model_checkpoint
        bars = sys.modules["transformers"].utils.logging
        with (
            replaced(trainer.args, **elsewhere),
            replaced(trainer.state, best_model_checkpoint=best),
            replaced(bars, _tqdm_active=False),  # none may show in the script's output
        ):
            trainer._save_checkpoint(trainer.model_wrapped, trial=None)

    def evaluate(self) -> None:
        """Hidden from the script's callbacks, so that it counts toward no patience and no best model."""
        trainer = self.trainer
        own = [each for each in trainer.callback_handler.callbacks if getattr(each, "is_stokers", False)]
        history = list(trainer.state.log_history)
        with (
            replaced(trainer.control, **vars(trainer.control)),
            replaced(trainer.state, log_history=history),
            replaced(trainer.callback_handler, callbacks=own),
            undisturbed(trainer.model),
        ):
            trainer.evaluate()

    def finish(self) -> None:
        self.trainer.control.should_training_stop = True


def _on_step_begin(args: Any, state: Any, control: Any, optimizer: Any = None, **_: Any) -> None:
    loop = agent.loop
    if not isinstance(loop, TrainerLoop) or loop.begun or not agent.on:
        return
    loop.begun = True
    while hasattr(optimizer, "optimizer"):  # Accelerate's wrapper
        optimizer = optimizer.optimizer
    updates.begin([optimizer], mid_update=True)
    if agent.rank == 0:
        epochs = int(state.num_train_epochs) if args.max_steps <= 0 else 0
        agent.send({"plan": {"steps": agent.step - state.global_step + state.max_steps, "epochs": epochs}})


def _on_step_end(args: Any, state: Any, *_: Any, **__: Any) -> None:
    """The host is met where Trainer saves: after any validation, which draws random numbers."""
    loop = agent.loop
    if not isinstance(loop, TrainerLoop):
        return
    if loop.validations_ahead > 0:  # a subclass has replaced the method that we follow
        agent.between_updates()
    loop.validations_ahead = 2 if float(state.epoch).is_integer() else 1


def _after_validation(*_: Any, **__: Any) -> None:
    loop = agent.loop
    if isinstance(loop, TrainerLoop):
        loop.validations_ahead -= 1
        if loop.validations_ahead == 0:
            agent.between_updates()


def _on_log(args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
    agent.report(scalars({name: value for name, value in (logs or {}).items() if not name.endswith(LEFT_OUT)}))


def install(module: ModuleType) -> None:
    step_begin, log = patching.Hook(_on_step_begin), patching.Hook(_on_log)
    step_end = patching.Hook(_on_step_end)
    base: Any = module.TrainerCallback

    class StokerCallback(base):
        is_stokers = True

        def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
            step_begin.call(*args, **kwargs)

        def on_step_end(self, *args: Any, **kwargs: Any) -> None:
            step_end.call(*args, **kwargs)

        def on_log(self, *args: Any, **kwargs: Any) -> None:
            log.call(*args, **kwargs)

    signature = inspect.signature(module.Trainer.train)

    def before_train(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        callbacks = trainer.callback_handler.callbacks
        if not any(isinstance(each, StokerCallback) for each in callbacks):
            callbacks.insert(1, StokerCallback())  # before those that print, so that the exact values come first
        agent.loop = TrainerLoop(trainer)
        folder = take_resume_folder()
        if folder is None:
            return None
        bound = signature.bind(trainer, *args, **kwargs)
        (bound.arguments["resume_from_checkpoint"],) = glob.glob(os.path.join(glob.escape(folder), "checkpoint-*"))
        return bound.args, bound.kwargs

    def after_train(*_: Any, **__: Any) -> None:
        agent.loop = PLAIN
        agent.send({"trained": True})

    patching.wrap(module.Trainer, "train", before_train, after_train)
    patching.wrap(module.Trainer, "_maybe_log_save_evaluate", after=_after_validation)
