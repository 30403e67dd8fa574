"""What the hooks emit."""

import copy
import pickle
import warnings

import pytest
import torch
from torch import nn
from torch.nn.modules.module import _global_forward_hooks
from torch.utils.data import DataLoader


def listen(host, *names):
    heard = []
    subscriber = host.subscribers.Subscriber("the test")
    for name in names:
        subscriber.subscribe(getattr(host.events, name), lambda record, name=name: heard.append((name, record)))
    return subscriber, heard


def test_an_update_emits_its_events_in_order(host, training):
    order = ["batch", "mode_set", "zero_grad", "forward", "before_backward", "after_backward", "clipped"]
    order += ["before_step", "after_step"]
    _, heard = listen(host, *order)
    layer, rows = training.model[0], list(training.x)
    for batch in DataLoader(rows, batch_size=16):
        training.model.train()
        training.optimizer.zero_grad()
        output = layer(batch)
        loss = output.sum()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
        training.optimizer.step()
    assert [name for name, _ in heard] == order
    records = dict(heard)
    assert records["batch"].iterator._dataset is rows
    assert records["batch"].value is batch
    assert records["forward"].module is layer
    assert records["forward"].inputs[0] is batch
    assert records["forward"].output is output
    assert records["before_backward"].tensors is loss
    assert records["clipped"].total_norm is norm
    assert (records["after_step"].loss, records["after_step"].norm) == (loss.item(), norm.item())


def test_a_change_of_mode_is_one_event_however_deep_the_model(host, training):
    _, heard = listen(host, "mode_set")
    model = training.model
    model.eval()
    model.train()
    model[1].train(False)
    with pytest.raises(ValueError, match="boolean"):
        model.train("no")
    model.train(mode=False)
    assert [record[:2] for _, record in heard] == [(model, False), (model, True), (model[1], False), (model, False)]


def test_a_backward_pass_inside_another_emits_nothing(host, training):
    _, heard = listen(host, "before_backward", "after_backward")
    x = training.x.clone().requires_grad_()
    torch.utils.checkpoint.checkpoint(training.model, x, use_reentrant=True).sum().backward()
    assert [name for name, _ in heard] == ["before_backward", "after_backward"]


def test_modules_are_hooked_only_while_a_subscriber_wants_forward_passes(host, training):
    training.update(12)  # the checks want them until then
    assert not _global_forward_hooks
    subscriber, heard = listen(host, "forward")
    training.loss()
    assert [record.module for _, record in heard] == [*training.model, training.model]
    assert b"stoker" not in pickle.dumps(copy.deepcopy(training.model))
    subscriber.retire()
    assert not _global_forward_hooks
    assert not host.sent("warning")


def test_forward_passes_are_not_hooked_once_the_script_compiles(host, training):
    listen(host, "forward")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*global hooks")
        torch.compile(nn.Linear(4, 1), backend="eager", fullgraph=True)(training.x)
    listen(host, "forward")
    assert not _global_forward_hooks


def test_the_scripts_exceptions_show_no_frame_of_the_agent(host, training):
    with pytest.raises(RuntimeError, match="scalar outputs") as raised:
        training.model(training.x).backward()
    assert not [entry for entry in raised.traceback if "stoker_agent" in str(entry.path)]
    training.update()
    assert host.step == 1
