"""Training on a GPU. The CPU emulates one here, so nothing in this file has run on a GPU."""

import copy
import math
import sys
import types
from importlib import import_module

import pytest
import torch


def update(training, poison=1.0):
    training.optimizer.zero_grad()
    (training.model(training.x * poison) - training.x[:, :1]).square().mean().backward()
    training.optimizer.step()


def floats_of(training):
    state = [each for kept in training.optimizer.state.values() for each in kept.values()]
    return [each.clone() for each in (*training.model.state_dict().values(), *state) if each.is_floating_point()]


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("kind", ["sgd", "fused", "foreach"])
def test_a_nonfinite_update_is_held_back_without_a_wait(host, training, emulated_device, kind, poison):
    if kind != "sgd":
        training.optimizer = torch.optim.AdamW(training.model.parameters(), **{kind: True})
    training.update(15)
    before = floats_of(training)
    with emulated_device:
        update(training, poison)
    assert [each for each in emulated_device.waits if each != "item" or kind != "foreach"] == []  # Adam reads its step
    after = floats_of(training)
    assert all(each.isfinite().all() for each in after)
    assert all(map(torch.equal, before, after)) == (kind != "foreach")  # whose momentum goes on
    assert math.isfinite(training.update(2))
    assert not torch.equal(before[0], floats_of(training)[0])
    host.agent.fetcher.flush()
    assert [(each["step"], each["guard"]) for each in host.sent("norm") if not math.isfinite(each["norm"])] == [
        (16, "held")
    ]


@pytest.mark.parametrize("kind", ["fused", "foreach"])
def test_the_guard_changes_no_bit_of_a_finite_update(host, training, emulated_device, kind):
    twin = copy.deepcopy(training)
    for each in training, twin:
        each.optimizer = torch.optim.AdamW(each.model.parameters(), **{kind: True})
        each.update(20)
        host.agent.fetcher.flush()
        host.agent.switch_off()
    assert host.values("guard") == ["held"] * 20
    assert all(map(torch.equal, floats_of(training), floats_of(twin)))
    assert not hasattr(training.optimizer, "found_inf")


def test_a_slow_update_is_shown_before_the_next_begins(host, training, emulated_device):
    host.fetch.SLOW_SECONDS, host.fetch.WAITING_SHARE = 0, 1000
    for count in range(1, 16):
        training.update()
        assert len(host.sent("group")) == count


def test_replays_of_a_captured_pass_are_measured_and_the_capture_gains_nothing(host, training, monkeypatch):
    class Graph:
        """Like a real graph, it runs no Python when it is replayed, and writes into the same tensors."""

        def capture_end(self):
            monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)

        def replay(self):
            loss.data.add_(1)

    class ListCalls(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            calls.append(function.__name__)
            return function(*args, **(kwargs or {}))

    sys.modules["stoker_agent.pytorch.cuda_graphs"].install(
        types.SimpleNamespace(cuda=types.SimpleNamespace(CUDAGraph=Graph))
    )
    training.update(2)
    graph, calls = Graph(), []
    with monkeypatch.context() as capture:
        capture.setattr(torch.cuda, "is_initialized", lambda: True)
        capture.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
        capture.setattr(torch.Tensor, "item", lambda _: calls.append("item"))
        with ListCalls():
            loss = training.loss()
        loss.backward()
    graph.capture_end()
    assert not {"item", "clone", "isfinite", "tolist"} & set(calls)
    first = loss.item()
    for _ in range(3):
        graph.replay()
        training.optimizer.step()
    assert host.values("loss")[2:] == pytest.approx([first + 1, first + 2, first + 3])
    assert not host.sent("warning")


def test_the_gateway_serves_only_those_who_know_the_secret(host, monkeypatch):
    tunnel, socket = import_module("stoker_agent.distributed.tunnel"), import_module("socket")
    served = []

    def connect_locally():
        ours, theirs = socket.socketpair()
        ours.sendall(b"welcome\n")
        served.append(ours)
        return theirs

    monkeypatch.setattr(tunnel.link, "connect_locally", connect_locally)
    gateway = tunnel.Gateway(is_local=True)
    with socket.create_connection(("127.0.0.1", gateway.port)) as connection, pytest.raises(ConnectionError):
        tunnel.Channel(connection, b"another secret", is_gateway=False)
    with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        channel = tunnel.Channel(connection, gateway.secret, is_gateway=False)
        assert channel.receive() == b"welcome\n"
        assert len(served) == 1
        connection.sendall(b"\0\0\0\3{}\n" + bytes(tunnel.MAC_BYTES))
        with served[0], served[0].makefile() as heard:
            assert heard.read().replace(" ", "") == '{"remote":true}\n'
