"""What the checks add to a script's run.

usage: python t/bench/checks.py [--stoker PROGRAM] [--seconds N] [WORKLOAD...]

Two copies of a script run under Stoker, one of them without the checks. They take turns at a short epoch.
"""

import argparse
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from scripts import burst, use_one_core

# The checks of a validation go on waiting in a script that has none.
WORKLOADS = ("cnn", "gpt-with-no-validation")
BATCHES, OPENING_EPOCHS = 2, 12


def build(workload: str) -> tuple[Any, Any, Any]:
    """Returns a model, and the inputs and targets of two epochs."""
    import torch
    from torch import nn

    class Gpt(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embed, self.out = nn.Embedding(200, 64), nn.Linear(64, 200)
            self.blocks = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 256, batch_first=True), 2)

        def forward(self, ids: Any) -> Any:
            return self.out(self.blocks(self.embed(ids), nn.Transformer.generate_square_subsequent_mask(64))).mT

    rows = 2 * BATCHES * 16
    if workload != "cnn":
        text = torch.randint(200, (rows, 65))
        return Gpt(), text[:, :-1], text[:, 1:]
    layers = nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.MaxPool2d(2), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(32 * 144, 10)), torch.randn(rows, 1, 28, 28), torch.randint(10, (rows,))


def serve(workload: str, has_checks: bool) -> None:
    """For each line of input, trains for an epoch and prints the seconds that it took.

    At the end, it prints the seconds that the checks have spent, by their own clocks.
    """
    if not has_checks:
        hooks: Any = import_module("stoker_agent.pytorch")
        hooks.SUBSCRIBERS = [name for name in hooks.SUBSCRIBERS if not name.startswith("checks.")]
    import torch
    from torch.nn.functional import cross_entropy
    from torch.utils.data import DataLoader, TensorDataset

    use_one_core()
    torch.manual_seed(0)
    model, inputs, targets = build(workload)
    train_loader, val_loader = (DataLoader(TensorDataset(inputs[at::2], targets[at::2]), 16) for at in (0, 1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for _ in sys.stdin:
        began = time.perf_counter()
        model.train()
        for x, y in train_loader:
            optimizer.zero_grad()
            cross_entropy(model(x), y).backward()
            optimizer.step()
        if workload == "cnn":
            model.eval()
            with torch.no_grad():
                sum(cross_entropy(model(x), y).item() for x, y in val_loader)
        print(time.perf_counter() - began, flush=True)
    kind = import_module("stoker_agent.core.subscribers").Budget
    print(sum(each.spent for each in gc.get_objects() if type(each) is kind and each.first_seconds == 1))


def compare(stoker: str, workload: str, seconds: float) -> None:
    turns: list[list[float]] = []
    with tempfile.TemporaryDirectory() as folder:
        processes = [
            subprocess.Popen(
                [stoker, "run", "--run-dir", f"{folder}/{mode}", sys.executable, __file__, f"--serve={mode}", workload],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for mode in ("without", "with")
        ]
        while sum(turn[0] for turn in turns) < seconds:
            turns.append([burst(process) for process in processes])
        spent = [float(process.communicate()[0]) for process in processes]
    opening = sum(checked - without for without, checked in turns[:OPENING_EPOCHS])
    without, checked = (statistics.median(times) for times in zip(*turns[OPENING_EPOCHS:], strict=True))
    low, _, high = statistics.quantiles(checked / without for without, checked in turns[OPENING_EPOCHS:])
    print(
        f"{workload}: {without / BATCHES * 1e3:.1f} ms an update; the opening takes {opening:.2f} s more;"
        f" then the ratio is {checked / without:.3f} (quartiles of the turns {low:.3f} to {high:.3f});"
        f" by their own clocks the checks took {spent[1] - spent[0]:.2f} s of {sum(turn[1] for turn in turns):.0f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stoker", default=str(Path(__file__).resolve().parents[2] / "build/stoker"))
    parser.add_argument("--seconds", type=float, default=30, help="for which each copy trains")
    parser.add_argument("--serve", choices=("with", "without"), help=argparse.SUPPRESS)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    options = parser.parse_args()
    if options.serve:
        serve(options.workloads[0], options.serve == "with")
    else:
        for name in options.workloads or WORKLOADS:
            compare(options.stoker, name, options.seconds)
