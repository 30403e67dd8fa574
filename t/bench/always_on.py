"""What timing the phases, holding the latest batch and watching the memory add to a script's updates.

usage: python t/bench/always_on.py [--stoker PROGRAM] [--seconds N] [WORKLOAD...]

Two processes differ in speed by more than this cost. So one script under Stoker takes turns with itself, with those
parts of the agent switched on and off.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from checks import build
from scripts import use_one_core

WORKLOADS = ("cnn", "gpt", "mlp")
PARTS = ("timing.phases", "inside.passes", "inside.memory")
WARM_UP_SECONDS, TURN_SECONDS = 5, 0.1


def measure(workload: str, seconds: float) -> None:
    hooks: Any = import_module("stoker_agent.pytorch")
    hooks.SUBSCRIBERS = [name for name in hooks.SUBSCRIBERS if not name.startswith("checks.")]
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    use_one_core()
    model, inputs, targets = build("gpt" if workload == "gpt" else "cnn")
    if workload == "mlp":
        model = nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
    loader, optimizer = DataLoader(TensorDataset(inputs, targets), 16), torch.optim.AdamW(model.parameters(), lr=1e-5)
    subscribers = [sys.modules[f"stoker_agent.{name}"].subscriber for name in PARTS]
    subscriptions = [(each, *pair) for each in subscribers for pair in each._subscriptions.items()]

    def turn(is_on: bool, length: float) -> float:
        """Returns the seconds of an update."""
        for subscriber, handler, event in subscriptions:
            subscriber.unsubscribe(handler)
            if is_on:
                subscriber.subscribe(event, handler)
        began, count = time.perf_counter(), 0
        while time.perf_counter() - began < length:
            for x, y in loader:
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(x), y).backward()
                optimizer.step()
                count += 1
        return (time.perf_counter() - began) / count

    turn(True, WARM_UP_SECONDS)
    turns, began = [], time.perf_counter()
    while time.perf_counter() - began < seconds:
        turns.append((turn(False, TURN_SECONDS), turn(True, TURN_SECONDS)))
    off, on = (statistics.median(times) for times in zip(*turns, strict=True))
    low, middle, high = statistics.quantiles(with_them / without for without, with_them in turns)
    print(
        f"{workload}: {off * 1e3:.2f} ms an update; ratio {on / off:.4f} (quartiles of {len(turns)} turns {low:.3f},"
        f" {middle:.4f}, {high:.3f}); {(middle - 1) * off * 1e6:.0f} microseconds more"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stoker", default=str(Path(__file__).resolve().parents[2] / "build/stoker"))
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--measure", choices=WORKLOADS, help=argparse.SUPPRESS)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    options = parser.parse_args()
    if options.measure:
        measure(options.measure, options.seconds)
    for name in () if options.measure else options.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as run:
            script = [sys.executable, __file__, f"--measure={name}", f"--seconds={options.seconds}"]
            subprocess.run([options.stoker, "run", "--run-dir", run, *script], check=True)
