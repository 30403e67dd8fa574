"""What `stoker run` adds to a script's updates.

usage: python t/bench/scripts.py [--stoker PROGRAM] [--rounds N]

Two copies of a training loop, one alone and one under Stoker, take turns at a burst of updates.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Updates in a burst, which takes about a tenth of a second.
WORKLOADS = {"transformer": 5, "tiny": 200}


def serve(workload: str) -> None:
    """For each line of input, makes a burst of updates and prints the seconds that one took."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    if workload == "tiny":
        model, inputs = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 1)), torch.randn(4, 4)
    else:
        block = nn.TransformerEncoderLayer(64, 4, 256, dropout=0.0, batch_first=True)
        model = nn.Sequential(nn.TransformerEncoder(block, 3), nn.Linear(64, 1))
        inputs = torch.randn(12, 64, 64)
    targets = torch.randn(*inputs.shape[:-1], 1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for _ in sys.stdin:
        began = time.perf_counter()
        for _ in range(WORKLOADS[workload]):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()
        print((time.perf_counter() - began) / WORKLOADS[workload], flush=True)


def burst(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(stoker: str, workload: str, rounds: int) -> None:
    script = [sys.executable, __file__, "--serve", workload]
    with tempfile.TemporaryDirectory() as run:
        processes = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            for command in (script, [stoker, "run", "--run-dir", run, *script])
        ]
        turns = [[burst(process) for process in processes] for _ in range(rounds + 2)][2:]
        for process in processes:
            process.communicate()
        if "update_ratio/" not in subprocess.check_output([stoker, "metrics", run], text=True):
            raise SystemExit("the agent sampled no layer, so nothing was measured")
    alone, watched = (statistics.median(times) for times in zip(*turns, strict=True))
    low, _, high = statistics.quantiles(under / without for without, under in turns)
    print(
        f"{workload}: {alone * 1e3:.3f} ms alone, {watched * 1e3:.3f} ms under Stoker; ratio {watched / alone:.3f}"
        f" (quartiles of the turns {low:.3f} to {high:.3f}); {(watched - alone) * 1e6:.0f} microseconds more"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stoker", default=str(Path(__file__).resolve().parents[2] / "build/stoker"))
    parser.add_argument("--rounds", type=int, default=400)
    parser.add_argument("--serve", choices=WORKLOADS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve)
    else:
        for name in WORKLOADS:
            compare(options.stoker, name, options.rounds)
