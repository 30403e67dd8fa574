"""The table of commands, and the replies to requests."""

import pytest


def test_a_reply_has_the_result_and_the_id_of_its_request(host, training):
    host.commands.COMMANDS["add"] = host.commands.Command(lambda request: {"sum": sum(request["terms"])}, True)
    training.update()
    host.command({"do": "add", "terms": [1, 2], "request": 7}, {"do": "add", "terms": [3], "request": 8})
    training.update()
    assert [(reply["request"], reply["done"], reply["result"]) for reply in host.sent("done")] == [
        (7, True, {"sum": 3}),
        (8, True, {"sum": 3}),
    ]


def test_a_request_that_fails_is_answered_with_the_reason(host, training, tmp_path):
    training.update()
    host.command({"do": "load", "path": str(tmp_path / "absent"), "request": 1})
    training.update(2)
    (reply,) = host.sent("done")
    assert not reply["done"]
    assert "No such file" in reply["reason"]
    assert host.step == 3


def test_a_result_that_is_not_json_fails_only_its_request(host, training):
    host.commands.COMMANDS["odd"] = host.commands.Command(lambda _: {"value": object()}, True)
    training.update()
    host.command({"do": "odd"})
    training.update(2)
    assert host.values("done") == [False]
    assert host.step == 3


def test_a_request_for_an_earlier_barrier_is_ignored(host, training, tmp_path):
    training.update()
    host.command({"do": "save", "path": str(tmp_path / "late"), "barrier": 1})
    training.update()
    assert not host.sent("done")
    assert not list(tmp_path.iterdir())


def test_another_command_that_fails_is_a_warning(host, training):
    training.update()
    host.command({"do": "rates"})
    training.update(2)
    assert [warning["id"] for warning in host.sent("warning")] == ["command-failed"]
    assert host.step == 3


def test_finishing_decays_the_rate_and_the_script_never_sees_that(host, training):
    training.update()
    host.command({"do": "rates", "factors": {}, "cooldown": [2, 6]})
    training.update()
    bias, rates = training.model[3].bias, []
    for _ in range(4):
        before = bias.item()
        training.update()
        rates.append((before - bias.item()) / bias.grad.item())
        assert training.optimizer.param_groups[0]["lr"] == 0.01
    assert rates == pytest.approx([0.01, 0.0075, 0.005, 0.0025], rel=1e-3)
