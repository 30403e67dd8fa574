"""The phases of the time, on a clock that the tests move by hand."""

from importlib import import_module

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

PHASES = ("data", "forward", "backward", "optimizer", "validation", "saving", "other", "waiting")


class Time:
    def __init__(self):
        self.now = 0.0

    def spend(self, seconds, result=None):
        self.now += seconds
        return result


@pytest.fixture
def time(host):
    stand_in = Time()
    import_module("stoker_agent.timing.clock").perf_counter = lambda: stand_in.now
    import_module("stoker_agent.timing.gaps").LEAST_SHARE = 1
    return stand_in


def reported(host):
    host.events.training_ended.emit(False)
    totals = map(sum, zip(*host.values("time"), strict=True))
    return {phase: seconds for phase, seconds in zip(PHASES, totals, strict=True) if seconds}


class Script:
    """A batch takes 1 second, a forward pass 10, and a backward pass 100."""

    def __init__(self, time):
        self.time, self.model = time, nn.Linear(1, 1)
        self.model.register_forward_pre_hook(lambda *_: time.spend(10))
        self.model.bias.register_hook(lambda _: time.spend(100))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)
        self.update(torch.ones(1, 1))

    def loader(self, count):
        return DataLoader(range(count), collate_fn=lambda _: self.time.spend(1, torch.ones(1, 1)))

    def update(self, x):
        self.model(x).sum().backward()
        self.optimizer.step()

    def evaluate(self):
        with torch.no_grad():
            for x in self.loader(3):
                self.model(x)


def test_a_validations_loading_counts_as_validation(host, time, tmp_path):
    class Slow:
        def __reduce__(self):
            return time.spend(1000, (dict, ()))

    script = Script(time)
    for number, x in enumerate(script.loader(4)):
        script.update(x)
        if number % 2:
            script.evaluate()
            torch.save(Slow(), tmp_path / "saved")
    assert reported(host) == {"data": 4, "forward": 40, "backward": 400, "validation": 66, "saving": 2000}
    places = host.values("places")[-1]
    assert (places["validation"]["count"], places["validation"]["source"].strip()) == (2, "script.evaluate()")
    assert (places["saving"]["count"], places["loader"]["workers"]) == (2, 0)


def test_a_validation_at_an_epochs_end_is_not_counted_as_too_often(host, time):
    script = Script(time)
    loader = script.loader(2)
    for _ in range(3):
        for x in loader:
            script.update(x)
        script.evaluate()
    assert reported(host)["validation"] == 99
    assert "validation" not in host.values("places")[-1]


def test_a_teacher_counts_as_forward_and_a_pause_as_nothing(host, time):
    script = Script(time)
    host.commands.COMMANDS["linger"] = host.commands.Command(lambda _: time.spend(1000))
    host.command({"do": "linger"})
    for _ in range(2):
        with torch.no_grad():
            x = script.model(torch.ones(1, 1))
        script.update(x)
    assert reported(host) == {"forward": 40, "backward": 200}


def test_a_gpus_stamps_are_read_only_once_it_has_passed_them(host):
    """With a stand-in for CUDA's events, which has no way to wait."""
    device = Time()

    class Cuda:
        queued = 0.0

        @staticmethod
        def is_current_stream_capturing():
            return False

        class Event:
            def __init__(self, enable_timing):
                assert enable_timing

            def record(self):
                self.at = Cuda.queued

            def query(self):
                return self.at <= device.now

            def elapsed_time(self, later):
                assert self.query() and later.query()
                return 1000 * (later.at - self.at)

    module = import_module("stoker_agent.timing.clock")
    clock, phase = module.Clock(), module.Phase
    clock.start([0], module.DeviceStamps(Cuda))
    for each, seconds in ((phase.FORWARD, 1), (phase.BACKWARD, 2), (phase.OPTIMIZER, 4), (phase.DATA, 0)):
        clock.enter(each, settles=True)
        Cuda.queued += seconds
    device.spend(2)
    assert clock.read() == [(phase.FORWARD, 1)]
    device.spend(5)
    assert clock.read() == [(phase.BACKWARD, 2), (phase.OPTIMIZER, 4)]
