"""What the agent makes of a batch, and of the origin of a non-finite value."""

import base64
import math
from importlib import import_module

import pytest
import torch
from torch import nn
from torch.nn import functional


def update(model, loss_of, count=1):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    for _ in range(count):
        optimizer.zero_grad()
        loss_of().backward()
        optimizer.step()


def latest():
    return import_module("stoker_agent.inside.passes").passes.describe_latest()


class Normalize:
    def __init__(self):
        self.mean, self.std = torch.tensor([0.5, 0.4, 0.3]), torch.tensor([0.2, 0.3, 0.4])


def test_images_come_back_in_their_own_colours_with_each_rows_loss(host):
    normalize, classes = Normalize(), ["cat", "dog"]
    images, labels = torch.randint(60, 200, (5, 3, 8, 8)), torch.tensor([0, 1, 1, 0, 1])
    given = (images / 255 - normalize.mean[:, None, None]) / normalize.std[:, None, None]
    model = nn.Sequential(nn.Flatten(), nn.Linear(192, 2))
    update(model, lambda: functional.cross_entropy(model(given), labels) / 4)
    rows, logits = latest()["rows"], model(given)
    assert list(base64.b64decode(rows[3]["image"]["pixels"])) == images[3].permute(1, 2, 0).flatten().tolist()
    assert [each["label"] for each in rows] == [classes[each] for each in labels]
    assert [each["prediction"] for each in rows] == [classes[each] for each in logits.argmax(1)]
    expected = functional.cross_entropy(logits, labels, reduction="none").tolist()
    assert [each["loss"] for each in rows] == pytest.approx(expected)


@pytest.mark.parametrize("is_time_first, vocabulary", [(False, 8), (True, 8), (False, 200_000)])
def test_tokens_come_back_as_text(host, is_time_first, vocabulary):
    itos = [*"abcdefgh", *"z" * (vocabulary - 8)]

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Embedding(8, 4), nn.Linear(4, len(itos))
            self.rnn = nn.GRU(4, 4, batch_first=not is_time_first)

        def forward(self, ids):
            return self.head(self.rnn(self.embed(ids))[0])

    model, text = Model(), torch.tensor([[0, 1, 2, 3, 4], [7, 6, 5, 4, 3]])
    targets = text[:, 1:].clone()
    targets[1, 3] = -100
    ids, flat = (text[:, :4].t(), targets.t().flatten()) if is_time_first else (text[:, :4], targets.flatten())
    update(model, lambda: functional.cross_entropy(model(ids).flatten(0, 1), flat))
    rows = latest()["rows"]
    assert [(each["text"], each["label"]) for each in rows] == [("abcd", "bcde"), ("hgfe", "gfe")]
    logits = model(ids).transpose(0, 1) if is_time_first else model(ids)
    expected = [functional.cross_entropy(logits[row], targets[row]).item() for row in range(2)]
    assert [each["loss"] for each in rows] == pytest.approx(expected)


def test_a_loss_written_by_hand_still_gives_each_tensors_shape_and_range(host, training):
    training.update()
    described = latest()
    assert [(each["name"], each["shape"]) for each in described["tensors"]] == [("input", [16, 4]), ("output", [16, 1])]
    assert described["tensors"][0]["max"] == training.x.max().item()
    assert "label" not in described["rows"][0]


def test_a_spike_is_kept_on_a_device_whose_loss_comes_late(host, training, emulated_device):
    training.update(20)
    usual, training.x = training.x, training.x * 100
    training.update()
    training.x = usual
    training.update(5)
    assert [(each["step"], each["reason"]) for each in host.values("batch")] == [(21, "spike")]


class Block(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, 0

    def forward(self, x):
        self.calls += 1
        return self.function(x, self.calls)


def masked(x, _):
    return x.masked_fill(torch.tensor([True, False, False]), -math.inf).softmax(1)


@pytest.mark.parametrize(
    "function, place, how",
    [
        (lambda x, _: (x - 100).sqrt(), "2 (Block)", "sqrt() made NaN from finite values"),
        (lambda x, _: (x + 100).exp() * 0, "2 (Block)", "exp() made an infinity"),
        (lambda x, _: x.masked_fill(x < 2, -math.inf).softmax(1), "2 (Block)", "softmax() made NaN from an infinity"),
        (lambda x, _: (x * 0).sqrt(), "2 (Block)", "The gradient of sqrt()"),
        (lambda x, calls: x * (math.nan if calls == 1 else 1), "0 or just after", "the graph was read"),
    ],
)
def test_the_origin_of_a_nonfinite_value_is_named(host, function, place, how):
    model = nn.Sequential(nn.Linear(3, 3), Block(masked), Block(function), nn.Linear(3, 1))
    update(model, lambda: model(torch.ones(2, 3)).sum())
    (origin,) = host.values("origin")
    assert (origin["summary"], how in origin["evidence"]) == (place, True)
    assert origin["line"] == function.__code__.co_firstlineno or "after" in place


@pytest.mark.parametrize(
    "x, y, offset, place", [(math.nan, 1, 9, "inputs"), (1, math.nan, 9, "labels"), (1, 1, -99, "loss")]
)
def test_an_origin_outside_the_model_is_named(host, x, y, offset, place):
    model, inputs, labels = nn.Linear(3, 1), torch.full((2, 3), float(x)), torch.full((2, 1), float(y))
    update(model, lambda: (functional.mse_loss(model(inputs), labels) + offset).log())
    assert host.values("origin")[0]["summary"].endswith(place)
