"""The loss, the norm and the rate of updates whose backward passes or clipping are unusual."""

import math
import pickle
import threading

import pytest
import torch
from torch import nn


def on_another_thread(function):
    found = []
    thread = threading.Thread(target=lambda: found.append(function()))
    thread.start()
    thread.join()
    return found[0]


class Updates:
    """Each closure here computes one update's gradient, and returns its loss."""

    def __init__(self):
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).double()
        self.x = torch.randn(16, 4).double()
        self.norm = None  # before any clipping

    def losses(self, inputs=None):
        return (self.model(self.x if inputs is None else inputs) - 3).square().flatten()

    def backward(self, loss, *args):
        loss.backward(*args)
        self.norm = math.sqrt(sum(each.grad.square().sum().item() for each in self.model.parameters()))
        return loss.sum().item()

    def plain(self):
        return self.backward(self.losses().mean())

    def after_saliency_maps(self):
        for _ in range(3):
            self.losses(self.x.clone().requires_grad_()).mean().backward()
        self.model.zero_grad(set_to_none=False)
        return self.plain()

    def after_an_input_gradient(self):
        inputs = self.x.clone().requires_grad_()
        self.losses(inputs).mean().backward(inputs=[inputs])
        return self.plain()

    def after_a_dropped_batch(self):
        (self.losses().mean() * math.nan).backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for parameter in self.model.parameters():
            parameter.grad = None
        return self.plain()

    def with_a_gradient_given(self):
        return self.backward(self.losses().mean(), torch.tensor(1.0).double())

    def with_a_loss_for_each_example(self):
        return self.backward(self.losses(), torch.ones(16).double())

    def _clipping(self, *parts, **options):
        loss = self.plain()
        for part in parts:
            pickle.loads(pickle.dumps(nn.utils.clip_grad_norm_))(part.parameters(), 0.1, **options)
        return loss

    def with_all_clipped(self):
        return self._clipping(self.model)

    def with_one_layer_clipped(self):
        return self._clipping(self.model[0])

    def with_each_layer_clipped(self):
        return self._clipping(self.model[0], self.model[2])

    def with_clipping_by_another_norm(self):
        return self._clipping(self.model, norm_type=1)

    def with_an_inner_pass(self):
        head = self.model[2]

        class InnerPass(torch.autograd.Function):
            """Reentrant activation checkpointing as CUDA runs it: the inner backward pass is on another thread."""

            @staticmethod
            def forward(context, hidden):
                context.hidden = hidden.detach().requires_grad_()
                return head(hidden)

            @staticmethod
            def backward(context, gradient):
                on_another_thread(lambda: torch.autograd.backward(head(context.hidden), gradient))
                return context.hidden.grad

        return self.backward((InnerPass.apply(self.model[:2](self.x)) - 3).square().mean())

    def with_all_on_another_thread(self):
        return on_another_thread(self.plain)


@pytest.mark.parametrize("closure", [name for name in vars(Updates) if name.startswith(("after_", "with_"))])
def test_the_update_that_is_applied_is_reported(host, closure):
    updates = Updates()
    optimizer = torch.optim.SGD(updates.model.parameters(), lr=0.01)
    bias = updates.model[2].bias
    host.command({"do": "rates", "factors": {"": 2.0}, "cooldown": [0, 0]})
    optimizer.step(updates.plain)
    for name in (closure, "plain"):
        optimizer.zero_grad()
        before = bias.item()
        loss = optimizer.step(getattr(updates, name))
        assert host.values("loss")[-1] == pytest.approx(loss)
        assert host.values("norm")[-1] == pytest.approx(updates.norm, rel=1e-5)
        assert (before - bias.item()) / bias.grad.item() == pytest.approx(0.02)
    assert not host.sent("nonfinite")
    assert not host.sent("warning")
