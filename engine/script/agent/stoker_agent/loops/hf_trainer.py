"""The callback that the agent adds to Transformers' Trainer."""

from __future__ import annotations

import glob
import inspect
import os
import sys
from types import ModuleType
from typing import Any

from ..core import barrier, events, patching
from ..core.agent import agent
from ..core.link import Message
from ..core.loop import Loop
from ..core.subscribers import Subscriber
from ..pytorch.hooks import note_saving
from ..pytorch.updates import updates
from .frameworks import callback_guard, replaced, report_own_checkpoint, take_resume_path, undisturbed
from .loggers import scalars

# Logged names that are not reported: counters, timings, and what the agent measures itself.
LEFT_OUT = ("epoch", "step", "learning_rate", "grad_norm", "total_flos", "runtime", "_per_second", "_time", "_seen")
BEST_FIELDS = ("best_metric", "best_global_step", "best_model_checkpoint")
STATE_FILE = "trainer_state.json"

_steering = callback_guard("Trainer")
_metrics = Subscriber("reading the metrics of Trainer")


class TrainerLoop(Loop):
    name = "Trainer"
    has_callback = True

    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer
        self.begun = False
        self.validations_ahead = 0  # Trainer's chances to validate and save before the next update

    def refusals(self) -> dict[str, str]:
        refused = {}
        if self.trainer.eval_dataset is None:
            refused["eval"] = "the Trainer has no eval_dataset"
        return refused

    def keeps(self) -> Message:
        args = self.trainer.args
        name = args.metric_for_best_model or ""
        monitor = name if not name or name.startswith("eval_") else f"eval_{name}"
        return {"last": not args.load_best_model_at_end, "monitor": monitor, "rises": bool(args.greater_is_better)}

    def best_so_far(self) -> Any:
        record = {name: getattr(self.trainer.state, name, None) for name in BEST_FIELDS}
        return {**record, "best_metric": None if record["best_metric"] is None else float(record["best_metric"])}

    def restore_best(self, record: Any) -> bool:
        """Without this, load_best_model_at_end would load weights that the user has rejected."""
        is_there = bool(record) and os.path.isdir(record["best_model_checkpoint"] or "")
        for name in BEST_FIELDS:
            if hasattr(self.trainer.state, name):
                setattr(self.trainer.state, name, record[name] if is_there else None)
        return is_there

    def save(self, folder: str) -> None:
        """Saves into the run's folder, so that the script's own checkpoints are neither added to nor rotated away."""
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
        """Validates without the script's callbacks, so that it counts toward no patience and no best model."""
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
        steps = agent.step - state.global_step + state.max_steps
        agent.plan = {"steps": steps, "epochs": epochs}
        agent.send_report({"plan": agent.plan})


def _on_step_end(args: Any, state: Any, *_: Any, **__: Any) -> None:
    """The barrier is where Trainer itself saves: after any validation, which draws random numbers."""
    loop = agent.loop
    if not isinstance(loop, TrainerLoop):
        return
    if loop.validations_ahead > 0:  # a subclass has replaced the method that we follow
        barrier.between_updates()
    loop.validations_ahead = 2 if float(state.epoch).is_integer() else 1


def _after_validation(*_: Any, **__: Any) -> None:
    loop = agent.loop
    if isinstance(loop, TrainerLoop):
        loop.validations_ahead -= 1
        if loop.validations_ahead == 0:
            barrier.between_updates()


def _on_log(args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
    agent.report_metrics(scalars({name: value for name, value in (logs or {}).items() if not name.endswith(LEFT_OUT)}))


def _on_save(args: Any, state: Any, *_: Any, **__: Any) -> None:
    folder = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
    if isinstance(agent.loop, TrainerLoop) and not getattr(args, "save_only_model", False):
        report_own_checkpoint(os.path.join(folder, STATE_FILE))


def _before_loading_best(*_: Any, **__: Any) -> None:
    if isinstance(agent.loop, TrainerLoop):
        events.training_ended.emit(False)


def _after_train(result: Any, *_: Any, **__: Any) -> None:
    agent.end(has_failed=result is None)


def _checkpoint_in(path: str) -> str:
    """`path` is Stoker's folder around a checkpoint, or the state file in one of the script's own."""
    if os.path.isfile(path):
        return os.path.dirname(path)
    (folder,) = glob.glob(os.path.join(glob.escape(path), "checkpoint-*"))
    return folder


def install(module: ModuleType) -> None:
    base: Any = module.TrainerCallback

    class StokerCallback(base):
        is_stokers = True
        on_step_begin = staticmethod(patching.callback(_on_step_begin, _steering))
        on_step_end = staticmethod(patching.callback(_on_step_end, _steering))
        on_log = staticmethod(patching.callback(_on_log, _metrics))
        on_save = staticmethod(patching.callback(_on_save, _steering))

        def __reduce__(self) -> Any:
            """A pickle must load without Stoker, so there this is a callback that does nothing."""
            return base, ()

    signature = inspect.signature(module.Trainer.train)

    def before_train(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        callbacks = trainer.callback_handler.callbacks
        if not any(isinstance(each, StokerCallback) for each in callbacks):
            callbacks.insert(1, StokerCallback())  # before those that print, so that the exact values come first
        agent.loop = TrainerLoop(trainer)
        path = take_resume_path()
        if path is None:
            return None
        bound = signature.bind(trainer, *args, **kwargs)
        bound.arguments["resume_from_checkpoint"] = _checkpoint_in(path)
        return bound.args, bound.kwargs

    patching.wrap(module.Trainer, "train", before_train, _after_train, subscriber=_steering)
    _metrics.run(note_saving, module.Trainer, "_save_checkpoint")
    patching.wrap(module.Trainer, "_load_best_model", _before_loading_best, subscriber=_steering)
    patching.wrap(module.Trainer, "_maybe_log_save_evaluate", after=_after_validation, subscriber=_steering)
