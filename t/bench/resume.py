"""What saving and resuming a plain script cost.

usage: python t/bench/resume.py [--stoker PROGRAM] [--seconds N] [--rounds N] [--workers N]

A script with its data in a variable trains under Stoker, and is stopped near the end of an epoch. Copies of that run
are then resumed, in turn with first starts of the script alone.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS, WIDTH, BATCH = 40_000, 784, 128
EPOCH_UPDATES = ROWS // BATCH


def train(workers: int) -> None:
    """Prints the clock after each update."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    data = torch.utils.data.TensorDataset(torch.randn(ROWS, WIDTH), torch.randint(10, (ROWS,)))
    loader = torch.utils.data.DataLoader(data, BATCH, shuffle=True, drop_last=True, num_workers=workers)
    model = nn.Sequential(nn.Linear(WIDTH, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
    if "--describe" in sys.stdin.read():
        began = time.monotonic()
        sum(1 for _ in loader)
        print(3 * sum(each.nbytes for each in model.parameters()), time.monotonic() - began)
        return
    for _ in range(1_000_000):
        for inputs, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
            print("@", time.monotonic(), flush=True)


def start(command: list[str]) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )


def seconds_to_first_update(command: list[str]) -> float:
    began = time.monotonic()
    with start(command) as process:
        assert process.stdout
        seconds = float(process.stdout.readline().split()[1]) - began
        process.terminate()
        process.stdout.read()
    return seconds


def measure_saving(stoker: str, script: list[str], run: Path, seconds: float) -> None:
    """A save's cost is by how much its update, and the one after it, took longer than the median."""
    clocks: list[float] = []
    with start([stoker, "run", "--run-dir", str(run), *script]) as process:
        assert process.stdout
        for line in process.stdout:
            clocks.append(float(line.split()[1]))
            if clocks[-1] - clocks[0] > seconds and len(clocks) % EPOCH_UPDATES == EPOCH_UPDATES - 20:
                break
        process.terminate()
        process.stdout.read()
    gaps = [0.0, 0.0, *(after - before for before, after in zip(clocks, clocks[1:], strict=False))]
    usual = statistics.median(gaps)
    saved = [int(line.split("step ")[1].split(":")[0]) for line in (run / "run.log").open() if ": checkpoint" in line]
    costs = [sum(gaps[step : step + 2]) - 2 * usual for step in saved if step + 2 <= len(gaps)]
    total = clocks[-1] - clocks[0]
    print(f"saving: {len(costs)} checkpoints took {sum(costs):.3f} s of {total:.0f} s, or {sum(costs) / total:.2%}")


def main(stoker: str, seconds: float, rounds: int, workers: int) -> None:
    script = [sys.executable, __file__, "--train", "--workers", str(workers)]
    least_bytes, epoch_seconds = map(float, subprocess.check_output(script, input="--describe", text=True).split())
    with tempfile.TemporaryDirectory() as folder:
        run, copy = Path(folder, "run"), Path(folder, "copy")
        measure_saving(stoker, script, run, seconds)
        step = json.loads((run / "status.json").read_text())["saved_step"]
        files = [run / f"checkpoints/step-{step}.safetensors", *(run / f"checkpoints/step-{step}").iterdir()]
        size = sum(file.stat().st_size for file in files)
        print(f"a checkpoint: {size / 1e6:.1f} MB, or {size / least_bytes:.3f} times the weights and the optimizer")
        turns = []
        for _ in range(rounds):
            shutil.copytree(run, copy)
            turns.append([seconds_to_first_update(each) for each in (script, [stoker, "resume", str(copy)])])
            shutil.rmtree(copy)
    alone, resumed = (statistics.median(times) for times in zip(*turns, strict=True))
    print(
        f"to the first update: {alone:.2f} s alone, {resumed:.2f} s in a resume at batch {step % EPOCH_UPDATES} of"
        f" {EPOCH_UPDATES}; ratio {resumed / alone:.2f}; loading an epoch takes {epoch_seconds:.2f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stoker", default=str(Path(__file__).resolve().parents[2] / "build/stoker"))
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        train(options.workers)
    else:
        main(options.stoker, options.seconds, options.rounds, options.workers)
