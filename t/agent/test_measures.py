"""The gradient's norm, the non-finite guard, and the copies of buffers."""

import copy
import math
import sys

import pytest
import torch
from torch import nn


def reference_norm(parameters):
    dense = [each.grad.to_dense() for each in parameters if each.grad is not None]
    return math.sqrt(sum(each.abs().double().square().sum().item() for each in dense))


def mixed_parameters():
    torch.manual_seed(0)
    shapes = [(), (0,), (1,), (7,), (3, 5), (4, 5), (2, 3, 3, 3), (64, 64), (300, 300), *[(40, 40)] * 30]
    dtypes = (torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.complex64)
    return [nn.Parameter(torch.ones(shape, dtype=dtype)) for dtype in dtypes for shape in shapes]


def test_the_norm_is_right_as_gradients_come_and_go_and_change_their_layout(host):
    parameters = mixed_parameters()
    optimizer = torch.optim.SGD(parameters, lr=0.0)
    expected = []
    for update in range(12):
        for number, each in enumerate(parameters):
            each.grad = None if (number + update) % 5 < update % 3 else torch.randn_like(each) * (1 + number % 7)
        if update in (6, 7):
            for each in (parameters[4], parameters[7], parameters[8]):
                each.grad = torch.randn_like(each).to_sparse()
        if update == 9:
            parameters[4].data = torch.ones(3, 6)
            parameters[4].grad = torch.ones(6, 3).t()
        expected.append(reference_norm(parameters))
        optimizer.step()
    assert host.values("norm") == pytest.approx(expected, rel=1e-5)
    assert not host.sent("warning")


def test_each_parameter_counts_toward_the_norm(host):
    parameters = [each for each in mixed_parameters() if each.numel()]
    optimizer = torch.optim.SGD([{"params": parameters}], lr=0.0)
    for each in parameters:
        each.grad = torch.zeros_like(each)
    for each in parameters:
        each.grad += 1
        optimizer.step()
        each.grad -= 1
    assert host.values("norm") == pytest.approx([math.sqrt(each.numel()) for each in parameters], rel=1e-5)


def test_the_norm_follows_an_optimizer_that_gains_parameters(host, training):
    training.update()
    extra = nn.Parameter(torch.ones(3))
    training.optimizer.add_param_group({"params": [extra]})
    (training.loss() + 100 * extra.sum()).backward()
    training.optimizer.step()
    assert host.values("norm")[-1] == pytest.approx(reference_norm([extra, *training.model.parameters()]), rel=1e-5)


def test_a_clip_gives_the_norm_whatever_the_order_of_its_parameters(host, training):
    parameters = list(training.model.parameters())
    parameters[0].requires_grad_(False)
    optimizer = torch.optim.SGD(parameters[:0:-1], lr=0.01)
    training.loss().backward()
    expected = reference_norm(parameters)
    nn.utils.clip_grad_norm_(training.model.parameters(), 1e-3)
    optimizer.step()
    assert host.values("norm") == pytest.approx([expected], rel=1e-5)


def test_a_skipped_update_leaves_the_weights_and_batch_norms_statistics(host, training):
    host.skips_nonfinite = True
    training.update(5)
    before = copy.deepcopy(training.model.state_dict())
    training.x[0, 0] = math.nan
    training.update()
    assert host.values("nonfinite") == ["loss"]
    torch.testing.assert_close(training.model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("how", ["in place", "by a new tensor", "through data", "growing"])
def test_a_skipped_update_restores_buffers_that_change(host, training, how):
    host.skips_nonfinite = True
    model = training.model
    model.register_buffer("count", torch.zeros(()))
    model.register_buffer("table", torch.zeros(2, 3))

    def change(name):
        if how == "by a new tensor":
            setattr(model, name, getattr(model, name) + 1)
        else:
            getattr(model, name).add_(1)
        if how == "through data":
            getattr(model, name).data = getattr(model, name).clone()

    for update in range(7):
        if how == "growing" and update == 4:
            model.table.data = model.table.repeat(2, 1)
        change("count")
        change("table")
        training.x[0, 0] = math.nan if update == 6 else 0
        training.update()
    assert model.count == 6
    assert model.table.eq(6).all()
    assert not host.sent("warning")


def test_no_update_after_the_opening_waits_for_an_emulated_device(host, training, emulated_device):
    host.histograms_every = 5
    losses, gradients = [], []
    with emulated_device:
        for update in range(30):
            if update == 12:
                emulated_device.waits.clear()
            training.optimizer.zero_grad()
            loss = training.loss()
            loss.backward()
            training.optimizer.step()
            losses.append(loss.detach())
            gradients.append(torch.cat([each.grad.flatten() for each in training.model.parameters()]))
    assert emulated_device.waits == []
    assert len(host.sent("group")) < 30
    host.agent.fetcher.flush()
    assert host.values("loss") == pytest.approx([each.item() for each in losses])
    assert host.values("norm") == pytest.approx([each.norm().item() for each in gradients], rel=1e-5)
    assert [update["step"] for update in host.sent("layers")] == [5, 10, 15, 20, 25, 30]
    assert host.values("layers")[0][0]["ratio"] > 0


def test_the_norm_of_many_16_bit_gradients_does_not_overflow(host, emulated_device):
    parameters = [nn.Parameter(torch.zeros(1000, dtype=torch.float16)) for _ in range(100)]
    for each in parameters:
        each.grad = torch.full_like(each, 300.0)
    with torch.autocast("cpu"):
        norm = sys.modules["stoker_agent.measure.norms"].norm(parameters)
    assert norm.item() == pytest.approx(300 * 100_000**0.5, rel=1e-3)
