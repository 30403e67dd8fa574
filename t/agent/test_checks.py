"""The checks of a script, and what runs them."""

import gc
import inspect
import sys
import weakref
from pathlib import Path

import pytest
import torch
from torch import nn

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def checks(host):
    return sys.modules["stoker_agent.checks"]


def clear_by_hand(training, how):
    for each in training.model.parameters():
        if each.grad is not None:
            how(each)


CLEARINGS = {
    "optimizer": lambda training: training.optimizer.zero_grad(),
    "module": lambda training: training.model.zero_grad(set_to_none=False),
    "none": lambda training: clear_by_hand(training, lambda each: setattr(each, "grad", None)),
    "data": lambda training: clear_by_hand(training, lambda each: each.grad.data.zero_()),
    "product": lambda training: clear_by_hand(training, lambda each: each.grad.mul_(0)),
}


def test_no_zero_grad_is_named_at_the_line_of_the_step(host, training, monkeypatch):
    monkeypatch.chdir(ROOT)
    for _ in range(30):
        training.loss().backward()
        training.optimizer.step()
    line = inspect.currentframe().f_lineno - 1
    (finding,) = host.values("finding")
    assert (finding["id"], finding["step"], finding["evidence"]) == ("no-zero-grad", 11, "Seen in 10 of 10 updates.")
    assert (finding["file"], finding["line"]) == ("t/agent/test_checks.py", line)
    assert finding["source"] == "        training.optimizer.step()"


@pytest.mark.parametrize("style", ["accumulation", "clipping", "scaler", "closure", "once an epoch", "another model"])
def test_no_zero_grad_is_named_with(host, training, style):
    optimizer = torch.optim.AdamW(training.model.parameters(), lr=1e-3)
    scaler = torch.amp.GradScaler("cpu", init_scale=4.0, enabled=style == "scaler")
    for update in range(15):
        if style == "once an epoch" and update % 8 == 0:
            optimizer.zero_grad()
        if style == "another model":
            nn.Linear(1, 1).zero_grad()
        if style == "closure":
            optimizer.step(lambda: training.loss().backward())
            continue
        for _ in range(3 if style == "accumulation" else 1):
            scaler.scale(training.loss()).backward()
        if style == "clipping":
            nn.utils.clip_grad_norm_(training.model.parameters(), 0.1)
        scaler.step(optimizer)
        scaler.update()
    assert [finding["id"] for finding in host.values("finding")] == ["no-zero-grad"]


@pytest.mark.parametrize("place", ["before backward", "after the step"])
@pytest.mark.parametrize("clearing", CLEARINGS)
def test_no_zero_grad_is_quiet_on_clearing_by(host, training, clearing, place):
    for _ in range(15):
        losses = [training.loss() for _ in range(2)]
        if place == "before backward":
            CLEARINGS[clearing](training)
        for loss in losses:
            loss.backward()
        training.optimizer.step()
        if place == "after the step":
            CLEARINGS[clearing](training)
    assert not host.sent("finding")
    assert not host.sent("warning")


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("forgets", [None, "critic", "generator"])
def test_no_zero_grad_tells_a_gans_optimizers_apart(host, forgets, set_to_none):
    torch.manual_seed(0)
    models = {"generator": nn.Linear(4, 4), "critic": nn.Linear(4, 1)}
    optimizers = {name: torch.optim.Adam(model.parameters()) for name, model in models.items()}
    for _ in range(15):
        for name, sign in ("critic", 1), ("generator", -1):
            if name != forgets:
                optimizers[name].zero_grad(set_to_none)
            (sign * models["critic"](models["generator"](torch.randn(8, 4))).mean()).backward()
            optimizers[name].step()
    assert len(host.sent("finding")) == bool(forgets)


@pytest.mark.parametrize("style", ["assigned", "overwritten", "lbfgs", "accumulating optimizer", "decayed"])
def test_no_zero_grad_is_quiet_on_a_gradient_that_is(host, training, style):
    parameters = list(training.model.parameters())

    class Accumulating(torch.optim.SGD):
        calls = 0

        def step(self):
            self.calls += 1
            if self.calls % 16 == 0:
                super().step()
                self.zero_grad()

    lbfgs, accumulating = torch.optim.LBFGS(parameters, lr=0.01, max_iter=2), Accumulating(parameters, lr=0.01)

    def closure():
        lbfgs.zero_grad()
        loss = training.loss()
        loss.backward()
        return loss

    for _ in range(20):
        if style == "lbfgs":
            lbfgs.step(closure)
            continue
        if style == "decayed":
            clear_by_hand(training, lambda each: each.grad.mul_(0.9))
        if style != "assigned":
            training.loss().backward()
        if style in ("assigned", "overwritten"):
            for each in parameters:
                each.grad = torch.randn_like(each)
        (accumulating if style == "accumulating optimizer" else training.optimizer).step()
    assert not host.sent("finding")
    assert not host.sent("warning")


def test_a_comment_silences_a_finding(host, training):
    for _ in range(15):
        training.loss().backward()
        training.optimizer.step()  # stoker: ignore
    assert not host.sent("finding")


def test_the_checks_wait_for_an_emulated_device_only_in_the_opening(host, training, emulated_device, checks):
    with emulated_device:
        for update in range(40):
            if update == checks.OPENING:
                emulated_device.waits.clear()
            training.loss().backward()
            training.optimizer.step()
    assert emulated_device.waits == []
    assert len(host.sent("finding")) == 1


def test_a_check_gets_the_events_that_it_asks_for_and_then_none(host, training, checks):
    seen = []

    @checks.check("example")
    def example():
        seen.append((yield host.events.forward).module)
        seen.append((yield host.events.mode_set, host.events.after_step).loss)
        return checks.Finding("Summary.", "Evidence.", "Fix.", None, explains=())

    loss = training.update()
    training.update(checks.OPENING)
    assert seen == [training.model[0], loss]
    assert host.values("finding") == [
        {"id": "example", "step": 1, "summary": "Summary.", "evidence": "Evidence.", "fix": "Fix.", "explains": []}
    ]
    assert not nn.modules.module._global_forward_hooks


def test_a_check_that_fails_retires_alone(host, training, checks):
    @checks.check("broken")
    def broken():
        yield host.events.before_step
        raise KeyError("a bug")

    for _ in range(15):
        training.loss().backward()
        training.optimizer.step()
    assert host.values("warning")[0].startswith("the check broken has stopped (KeyError")
    assert len(host.sent("finding")) == 1


def test_a_check_does_not_keep_a_finished_model_alive(host, training):
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    model(training.x).sum().backward()
    optimizer.step()
    weight = weakref.ref(model.weight)
    del model, optimizer
    training.update()
    gc.collect()
    assert weight() is None


@pytest.mark.parametrize("last", ["eval", "train", "load", "validate"])
def test_the_checks_keep_no_model_copy_or_state_after_the_opening(host, last):
    class Model(nn.Sequential):
        pass

    model = Model(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(15):
        optimizer.zero_grad()
        model(torch.randn(8, 4)).sum().backward()
        optimizer.step()
    assert [each for each in gc.get_objects() if type(each) is Model] == [model]
    state = {name: each.clone() for name, each in model.state_dict().items()}
    model.train(last == "train")
    if last == "load":
        model.load_state_dict(state)
    if last == "validate":
        with torch.no_grad():
            model(torch.randn(8, 4))
    held = weakref.ref(model), weakref.ref(state["0.weight"])
    del model, optimizer, state
    assert [each() for each in held] == [None, None]


@pytest.mark.parametrize("style", ["embeddings", "bfloat16", "cleared now and then"])
def test_no_zero_grad_is_named_in_a_model_with(host, style):
    torch.manual_seed(0)
    model = nn.Embedding(1000, 64) if style == "embeddings" else nn.Sequential(nn.Linear(8, 64), nn.LayerNorm(64))
    dtype = torch.bfloat16 if style == "bfloat16" else torch.float32
    optimizer = torch.optim.AdamW(model.to(dtype).parameters(), lr=1e-2)
    for update in range(15):
        if style == "cleared now and then" and update % 4 == 0:
            optimizer.zero_grad()
        x = torch.randint(1000, (32,)) if style == "embeddings" else torch.randn(16, 8, dtype=dtype)
        (model(x).float() - 1).pow(4).mean().backward()
        optimizer.step()
    assert [finding["id"] for finding in host.values("finding")] == ["no-zero-grad"]


@pytest.mark.parametrize("style", ["set after a probing pass", "dropped by a hook"])
def test_no_zero_grad_is_quiet_on_a_new_gradient_that_is(host, training, style):
    parameters = list(training.model.parameters())
    for each in parameters if style == "dropped by a hook" else ():
        each.register_hook(lambda _, each=each: setattr(each, "grad", None))
    for _ in range(15):
        training.loss().backward()
        if style == "set after a probing pass":
            for each, gradient in zip(parameters, torch.autograd.grad(training.loss(), parameters), strict=True):
                each.grad = gradient
        training.optimizer.step()
    assert not host.sent("finding")
