"""Sweeps of 24 trials: pruned against unpruned, against Optuna driving PyTorch, and two jobs against one.

usage: sweeps.py --build DIR --data DIR [--seeds N] [--epochs N] [SAMPLE...]

Both sides train the same MLP on the same split, two trials at a time on a thread each. Stoker's time
is that of its whole command. Optuna's leaves out Python's imports and the reading of the data.
"""

import argparse
import json
import multiprocessing
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median, stdev

import optuna
import pandas as pd
import torch
from samples import SAMPLES, Sample, write_table

TRIALS, JOBS, BATCH, WARMUP = 24, 2, 128, 0.02
SPACE = {"optimizer.lr": (1e-4, 1e-1), "optimizer.weight_decay": (1e-4, 1.0), "model.dropout": (0.0, 0.5)}
Split = tuple[torch.Tensor, torch.Tensor]


@dataclass
class Outcome:
    seconds: float
    best: float
    updates: int


def by_stoker(stoker: Path, sample: Sample, folder: Path, epochs: int, seed: int, *more: str) -> Outcome:
    task = "regression" if sample.regresses else "classification"
    command = [str(stoker), "sweep", "train.csv", "--valid=valid.csv", "--target=y", f"--set=data.task={task}"]
    command += ["--set=model.kind=mlp"]
    command += [f"--epochs={epochs}", f"--batch-size={BATCH}", f"--seed={seed}", "--set=eval.patience=0"]
    command += [f"--vary={key}={low}..{high}" for key, (low, high) in SPACE.items()]
    command += [f"--trials={TRIALS}", f"--jobs={JOBS}", "--threads=1", "--run-dir=sweep", "--json", *more]
    started = time.perf_counter()
    report = json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)
    seconds = time.perf_counter() - started
    shutil.rmtree(folder / "sweep")
    return Outcome(seconds, report["best"]["score"], sum(trial["step"] for trial in report["trials"]))


def read_splits(sample: Sample, folder: Path) -> tuple[Split, Split]:
    """Standardised numbers and one-hot categories."""
    train, valid = (pd.read_csv(folder / name) for name in ("train.csv", "valid.csv"))
    table, count = pd.concat([train, valid], ignore_index=True), len(train)
    numbers = table.select_dtypes("number").columns
    table[numbers] = ((table[numbers] - train[numbers].mean()) / train[numbers].std().clip(lower=1e-9)).fillna(0)
    x = torch.tensor(pd.get_dummies(table.drop(columns="y")).to_numpy("float32"))
    y = torch.tensor(table.y.to_numpy("float32")[:, None] if sample.regresses else pd.factorize(table.y)[0])
    return (x[:count], y[:count]), (x[count:], y[count:])


def train_trial(trial: optuna.Trial, train: Split, valid: Split, epochs: int) -> float:
    lr, decay, dropout = (trial.suggest_float(key, low, high, log=low > 0) for key, (low, high) in SPACE.items())
    (x, y), nn = train, torch.nn
    loss_of, outputs = (nn.MSELoss(), 1) if y.is_floating_point() else (nn.CrossEntropyLoss(), int(y.max()) + 1)
    model = nn.Sequential(
        *(nn.Linear(x.shape[1], 256), nn.ReLU(), nn.Dropout(dropout)),
        *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(dropout)),
        nn.Linear(128, outputs),
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr, weight_decay=decay, fused=True)
    steps = epochs * -(-len(x) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, steps, pct_start=WARMUP, cycle_momentum=False)
    best = float("inf")
    for epoch in range(1, epochs + 1):
        model.train()
        for rows in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            loss_of(model(x[rows]), y[rows]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            best = min(best, loss_of(model(valid[0]), valid[1]).item())
        trial.report(best, epoch)
        if epoch < epochs and trial.should_prune():
            raise optuna.TrialPruned
    return best


def open_study(journal: Path, epochs: int, seed: int) -> optuna.Study:
    return optuna.create_study(
        study_name="sweep",
        storage=optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(journal))),
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=epochs // 9, reduction_factor=3),
        load_if_exists=True,
    )


def by_optuna(sample: Sample, folder: Path, epochs: int, seed: int) -> Outcome:
    train, valid = read_splits(sample, folder)
    journal, processes = folder / f"optuna-{seed}.log", multiprocessing.get_context("fork")
    study, tickets = open_study(journal, epochs, seed), processes.Semaphore(TRIALS)

    def work(job: int) -> None:
        torch.manual_seed(JOBS * seed + job)
        own = open_study(journal, epochs, JOBS * seed + job)
        while tickets.acquire(block=False):
            own.optimize(lambda trial: train_trial(trial, train, valid, epochs), n_trials=1)

    workers = [processes.Process(target=work, args=(job,)) for job in range(JOBS)]
    started = time.perf_counter()
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    seconds = time.perf_counter() - started
    trained = sum(trial.last_step for trial in study.trials)
    return Outcome(seconds, study.best_value, trained * -(-len(train[0]) // BATCH))


def compare(stoker: Path, sample: Sample, folder: Path, epochs: int, seeds: int) -> None:
    outcomes: dict[str, list[Outcome]] = {"pruned": [], "optuna": [], "unpruned": [], "one job": []}
    for seed in range(1, seeds + 1):
        outcomes["pruned"].append(by_stoker(stoker, sample, folder, epochs, seed))
        outcomes["optuna"].append(by_optuna(sample, folder, epochs, seed))
        outcomes["unpruned"].append(by_stoker(stoker, sample, folder, epochs, seed, "--no-prune"))
        outcomes["one job"].append(by_stoker(stoker, sample, folder, epochs, seed, "--jobs=1"))
    for name, own in outcomes.items():
        scores = [outcome.best for outcome in own]
        print(
            f"{sample.name:9} {name:9} {median(outcome.seconds for outcome in own):6.1f} s"
            f"  best loss {mean(scores):.4f} +- {stdev(scores):.4f}"
            f"  {mean(outcome.updates for outcome in own):7.0f} updates",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("build", "data"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=27)
    parser.add_argument("samples", nargs="*", default=["adult", "housing", "fashion"])
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    torch.set_num_threads(1)
    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])  # its first use imports more
    for sample in (SAMPLES[name] for name in options.samples):
        header, *body = sample.read(options.data)
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder, "valid.csv"), [header, *body[: len(body) // 5]])
            write_table(Path(folder, "train.csv"), [header, *body[len(body) // 5 :]])
            compare(options.build / "stoker", sample, Path(folder), options.epochs, options.seeds)


if __name__ == "__main__":
    main()
