"""What `stoker run` adds to a script's updates.

usage: python t/bench/scripts.py [--stoker PROGRAM] [--rounds N] [--pairs N] [WORKLOAD...]

Two copies of a training loop, one alone and one under Stoker, take turns at a burst of updates.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# Updates in a burst, which takes about a twentieth of a second.
WORKLOADS = {"transformer": 2, "tiny": 100, "deep": 1, "deep-batch-norm": 1, "deep-clipped": 1}
DEPTH, WIDTH = 300, 32
# The checks and the first checkpoints cost more at first. checks.py and resume.py measure those.
WARM_UP_SECONDS = 10


def build(workload: str) -> tuple[Any, Any, Any]:
    """Returns the model, its optimizer and a batch. The deep models have layers that cost almost only their calls."""
    import torch
    from torch import nn

    class Residual(nn.Sequential):
        def forward(self, x: Any) -> Any:
            return x + 0.1 * super().forward(x)

    def transformer(width: int, depth: int) -> Any:
        block = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0.0, batch_first=True)
        return nn.Sequential(nn.TransformerEncoder(block, depth), nn.Linear(width, 1))

    if workload == "tiny":
        model, inputs = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1)), torch.randn(4, 4)
    elif workload == "transformer":
        model, inputs = transformer(64, 3), torch.randn(12, 64, 64)
    elif workload == "deep-clipped":
        model, inputs = transformer(WIDTH, DEPTH // 6), torch.randn(4, 8, WIDTH)  # six layers in a block
    else:
        norm = nn.BatchNorm1d if workload == "deep-batch-norm" else nn.Identity
        blocks = [Residual(nn.Linear(WIDTH, WIDTH), norm(WIDTH), nn.Tanh()) for _ in range(DEPTH)]
        model, inputs = nn.Sequential(*blocks, nn.Linear(WIDTH, 1)), torch.randn(32, WIDTH)
    if workload == "deep-batch-norm":
        return model, torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9), inputs
    return model, torch.optim.AdamW(model.parameters(), lr=1e-4), inputs


def use_one_core() -> None:
    """Both copies get the same core, since cores differ in speed, and idle threads would spin in the other's turn."""
    sys.modules["torch"].set_num_threads(1)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def serve(workload: str) -> None:
    """For each line of input, makes a burst of updates and prints the seconds that one took."""
    import torch
    from torch import nn

    use_one_core()
    torch.manual_seed(0)
    model, optimizer, inputs = build(workload)
    targets = torch.randn(*inputs.shape[:-1], 1)
    for _ in sys.stdin:
        began = time.perf_counter()
        for _ in range(WORKLOADS[workload]):
            if workload == "deep-clipped":  # as Transformers' Trainer does
                model.train()
            optimizer.zero_grad()
            nn.functional.mse_loss(model(inputs), targets).backward()
            if workload == "deep-clipped":
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        print((time.perf_counter() - began) / WORKLOADS[workload], flush=True)


def burst(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def take_turns(stoker: str, workload: str, rounds: int) -> list[list[float]]:
    script = [sys.executable, __file__, "--serve", workload]
    with tempfile.TemporaryDirectory() as run:
        processes = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            for command in (script, [stoker, "run", "--run-dir", run, *script])
        ]
        burst(processes[0])
        burst(processes[1])
        warm_at = time.monotonic() + WARM_UP_SECONDS
        while time.monotonic() < warm_at:
            burst(processes[1])
        turns = [[burst(process) for process in processes] for _ in range(rounds)]
        for process in processes:
            process.communicate()
        if "update_ratio/" not in subprocess.check_output([stoker, "metrics", run], text=True):
            raise SystemExit("the agent sampled no layer, so nothing was measured")
    return turns


def compare(stoker: str, workload: str, rounds: int, pairs: int) -> None:
    """Two starts of one program differ in speed by a percent or two, so there are several pairs."""
    by_pair = [take_turns(stoker, workload, rounds) for _ in range(pairs)]
    medians = [[statistics.median(times) for times in zip(*turns, strict=True)] for turns in by_pair]
    ratios = sorted(watched / alone for alone, watched in medians)
    alone, ratio = statistics.median(alone for alone, _ in medians), statistics.median(ratios)
    # The means include the occasional samples of the layers and checkpoints, which the medians leave out.
    total_alone, total_watched = (sum(turn[at] for turns in by_pair for turn in turns) for at in (0, 1))
    print(
        f"{workload}: {alone * 1e3:.3f} ms alone; ratio {ratio:.3f} (pairs {ratios[0]:.3f} to {ratios[-1]:.3f};"
        f" of the means {total_watched / total_alone:.3f}); {(ratio - 1) * alone * 1e6:.0f} microseconds more"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stoker", default=str(Path(__file__).resolve().parents[2] / "build/stoker"))
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--serve", choices=WORKLOADS, help=argparse.SUPPRESS)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    options = parser.parse_args()
    if options.serve:
        serve(options.serve)
    else:
        for name in options.workloads or WORKLOADS:
            compare(options.stoker, name, options.rounds, options.pairs)
