"""A subscriber that is broken or slow retires alone, and steering goes on."""

import signal
import sys
import types
from importlib import import_module

import pytest
import torch

MODULES = ["state.validations", "state.buffers", "state.copies", "state.saving"]
MODULES += ["measure.losses", "measure.gradients", "inside.passes", "measure.nonfinite"]
MODULES += ["measure.device_guard", "measure.layers", "measure.shard_layers"]
MODULES += ["resume.keeper", "resume.termination", "inside.memory", "inside.prompt", "provenance", "timing.phases"]


def broken(*_, **__):
    raise TypeError("a bug")


def assert_is_steered(host, training, folder):
    """The rate doubles, and a checkpoint is saved and loaded."""
    path, bias = str(folder / "weights.safetensors"), training.model[3].bias
    host.command({"do": "rates", "factors": {"": 2.0}, "cooldown": [0, 0]}, {"do": "save", "path": path})
    training.update()
    saved = bias.item()
    training.update()
    assert bias.item() == pytest.approx(saved - 0.02 * bias.grad.item())
    host.command({"do": "load", "path": path})
    training.update()
    assert bias.item() == saved
    assert host.values("done") == [True, True]
    assert [update["step"] for update in host.sent("group")] == list(range(1, host.step + 1))


@pytest.fixture
def clock(host):
    """A clock that only the test moves."""
    clock = types.SimpleNamespace(now=0.0)
    host.subscribers.perf_counter = host.barrier.perf_counter = lambda: clock.now
    return clock


def test_the_list_here_has_every_subscriber(host):
    listed = sys.modules["stoker_agent.pytorch"].SUBSCRIBERS
    assert [name for name in listed if not name.startswith("checks.")] == MODULES


@pytest.mark.parametrize("module", MODULES)
def test_steering_outlives_a_fault_in(host, training, tmp_path, module):
    subscriber = sys.modules["stoker_agent." + module].subscriber
    subscriber.subscribe(host.events.before_step, broken)
    training.update(3)
    assert subscriber.is_retired
    assert_is_steered(host, training, tmp_path)
    (warning,) = host.sent("warning")
    assert warning["id"] == "agent-part-retired"
    assert warning["warning"].startswith(f"{subscriber.name} has stopped (TypeError: a bug, at subscribers.py:")
    assert len(host.values("loss")) == (1 if module == "measure.losses" else host.step)


@pytest.mark.parametrize("event", ["zero_grad", "forward", "before_backward", "training_described", "after_step"])
def test_steering_outlives_a_fault_at(host, training, tmp_path, event):
    host.subscribers.Subscriber("the test").subscribe(getattr(host.events, event), broken)
    training.update(2)
    assert_is_steered(host, training, tmp_path)
    assert len(host.sent("warning")) == 1


def test_a_checkpoint_is_saved_although_the_search_for_copies_fails(host, training, tmp_path):
    sys.modules["stoker_agent.state.copies"]._candidates = broken
    training.update()
    assert_is_steered(host, training, tmp_path)
    assert "copies of the model" in host.values("warning")[0]


def test_a_library_that_cannot_be_hooked_costs_no_steering(host, training, tmp_path):
    sys.modules["stoker_agent"]._hook("wandb.sdk.wandb_run", types.ModuleType("without_a_run_class"))
    training.update()
    assert_is_steered(host, training, tmp_path)
    assert "cannot follow wandb" in host.values("warning")[0]


def test_a_framework_whose_callback_fails_is_steered_as_a_plain_loop(host, training, tmp_path):
    guard = import_module("stoker_agent.loops.frameworks").callback_guard("a framework")
    host.agent.loop.has_callback = True
    training.update()
    host.patching.callback(broken, guard)()
    assert_is_steered(host, training, tmp_path)


def test_a_slow_subscriber_retires_when_its_budget_is_spent(host, training, clock):
    def slow(_):
        clock.now += 0.2

    subscriber = host.subscribers.Subscriber("the test", host.subscribers.Budget(first_seconds=1.1, share=0.0))
    subscriber.subscribe(host.events.after_step, slow)
    training.update(10)
    assert clock.now == pytest.approx(6 * 0.2)
    assert "the test has stopped (it took too much" in host.values("warning")[0]


def test_the_budget_grows_with_the_run(host, training, clock):
    def steady(_):
        clock.now += 0.2

    subscriber = host.subscribers.Subscriber("the test", host.subscribers.Budget(first_seconds=1.0, share=0.1))
    subscriber.subscribe(host.events.after_step, steady)
    for _ in range(50):
        clock.now += 2
        training.update()
    assert not subscriber.is_retired


def test_neither_a_pause_nor_one_suspension_spends_the_budget(host, training, clock):
    def an_hour_passes(_):
        clock.now += 3600

    host.commands.COMMANDS["linger"] = host.commands.Command(an_hour_passes)
    training.update()
    subscriber = host.subscribers.Subscriber("the test", host.subscribers.Budget(first_seconds=1.0, share=0.0))
    subscriber.run(an_hour_passes, None)
    for _ in range(10):
        host.command({"do": "linger"})
        subscriber.run(host.barrier.wait_with_ranks)
    assert clock.now == 11 * 3600
    assert not subscriber.is_retired


def test_an_exception_from_the_scripts_signal_handler_is_no_fault(host, training):
    def handler(*_):
        raise TimeoutError("the script's alarm")

    subscriber = host.subscribers.Subscriber("the test")
    subscriber.subscribe(host.events.before_step, lambda _: signal.raise_signal(signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(TimeoutError):
            training.update()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert not subscriber.is_retired


def test_a_fault_in_steering_itself_leaves_the_script_running_at_its_rate(host, training):
    host.command({"do": "rates", "factors": {"": 2.0}, "cooldown": [0, 0]})
    training.update()
    host.barrier.between_updates = broken
    training.update(2)
    bias = training.model[3].bias
    before = bias.detach().clone()
    training.update()
    assert torch.allclose(bias, before - 0.02 * bias.grad)
    assert [warning["id"] for warning in host.sent("warning")] == ["agent-failed"]


def test_a_nonfinite_loss_is_held_back_without_the_gradients_norm(host, training):
    host.skips_nonfinite = True
    training.update(2)
    sys.modules["stoker_agent.measure.gradients"].subscriber.retire("a fault")
    training.x[0, 0] = float("nan")
    training.update()
    assert host.values("nonfinite") == ["loss"]
    assert training.model[0].weight.isfinite().all()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_failed_callback_ends_steering_only_if_other_ranks_would_wait_for_it(host, ranks):
    from stoker_agent.loops.frameworks import callback_guard

    host.agent.ranks = ranks
    callback_guard("Trainer").run(lambda: 1 / 0)
    assert host.agent.on == (ranks == 1)
