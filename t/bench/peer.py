"""The work of a recipe in etc/, in PyTorch. Prints one line of JSON.

usage: python t/bench/peer.py NAME DATA [--steps N] [--compile] [--threads N] ...

With --steps it times that many updates, after up to five untimed ones; without, it trains the whole recipe
and scores it.
"""

import argparse
import itertools
import json
import math
import time
from collections.abc import Iterable
from pathlib import Path

import torch
from workloads import WORKLOADS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--compile", action="store_true")
    for name, number in (("steps", None), ("threads", 2), ("seed", 1), ("batch", None)):
        parser.add_argument(f"--{name}", type=int, default=number)
    for name, text in (("device", "cpu"), ("precision", "fp32"), ("hidden", "512,256"), ("model", None)):
        parser.add_argument(f"--{name}", default=text)
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(arguments.seed)
    torch.set_float32_matmul_precision("high" if arguments.precision == "tf32" else "highest")
    work = WORKLOADS[arguments.name](arguments)
    if arguments.precision == "pure-bf16":
        work.model.to(torch.bfloat16)
    if arguments.compile:
        work.model.compile(dynamic=work.ragged)
    batch = arguments.batch or work.batch
    window = batch * work.accumulate
    total = work.epochs * math.ceil(work.rows / window)
    schedule = torch.optim.lr_scheduler.LambdaLR(work.optimizer, lambda t: work.factor(t, total))
    report: dict[str, object] = {"torch": torch.__version__}

    def train(windows: Iterable[torch.Tensor]) -> tuple[int, float]:
        examples, started = 0, time.perf_counter()
        work.model.train()
        for rows in windows:
            for part in torch.split(rows, batch):
                with torch.autocast(arguments.device, torch.bfloat16, enabled=arguments.precision == "bf16"):
                    loss = work.loss(part)
                torch.autograd.backward(loss * (len(part) / len(rows)) if work.accumulate > 1 else loss)
            torch.nn.utils.clip_grad_norm_(work.model.parameters(), work.clip, foreach=True)
            work.optimizer.step()
            work.optimizer.zero_grad()
            schedule.step()
            examples += len(rows)
            report.setdefault("first_update", time.time())
        loss.item()  # waits for the device
        return examples, time.perf_counter() - started

    def epoch() -> tuple[torch.Tensor, ...]:
        return torch.split(torch.randperm(work.rows, device=arguments.device), window)

    if arguments.steps:
        windows = (rows for _ in itertools.count() for rows in epoch() if len(rows) == window)
        train(itertools.islice(windows, min(5, arguments.steps)))
        spent = [train(itertools.islice(windows, arguments.steps))]
    else:
        spent, scores = [], []
        for _ in range(work.epochs):
            spent.append(train(epoch()))
            work.model.eval()
            with torch.no_grad():
                scores.append(work.score())
        report["scores"] = scores
    report["examples_per_second"] = sum(count for count, _ in spent) / sum(seconds for _, seconds in spent)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
