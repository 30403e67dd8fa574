"""Stoker against PyTorch on the recipes of etc/: alternating runs, compared by their medians.

It needs torch, transformers, PEFT and pandas. Data that the folder given by --data lacks is made up, in the
same shape; the folder is laid out as STOKER_TEST_DATA is. The cases minilm and bert-base run only
when named; they and instructions download a model. With --ranks, two one-thread ranks are compared with one.
With --bf16, mixed precision is compared with Stoker's 32 bits, and with PyTorch under autocast and wholly in bf16.
With --against, this build is compared with another Stoker, such as an earlier release or the wheel's.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generate import complete
from measure import measure

HERE = Path(__file__).resolve().parent
Report = dict[str, Any]


@dataclass
class Case:
    recipe: str
    steps: int  # of a round
    peer_steps: int
    settings: str  # {0} is the data's folder
    model: str = ""


IMAGES = " ".join(
    f"data.{setting}{ending}={{0}}/fashion/{part}-{name}-ubyte.gz"
    for setting, part in (("train", "train"), ("valid", "t10k"))
    for ending, name in (("", "images-idx3"), ("_labels", "labels-idx1"))
)
MRPC = "data.train={0}/mrpc/train.tsv data.valid= data.valid_share=0.002"
CHATS = "data.train={0}/chat/instructions.json data.valid_share=0.002 eval.reply_tokens=1"
CASES = {
    "fashion": Case("fashion", 2000, 700, IMAGES),
    "sst2": Case(
        "sst2", 120, 20, "data.train={0}/sst2/train.tsv data.valid={0}/sst2/dev.tsv data.vocab={0}/bert/vocab.txt"
    ),
    "translate": Case(
        "translate",
        60,
        12,
        "data.train={0}/multi30k/train.en,{0}/multi30k/train.de data.valid= data.valid_share=0.002 eval.metrics=loss",
    ),
    "clicks": Case("clicks", 80, 25, "data.train={0}/clicks.csv"),
    "instructions": Case("instructions", 20, 5, CHATS, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "minilm": Case("mrpc", 8, 3, MRPC, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert-base": Case("mrpc", 2, 1, MRPC, "google-bert/bert-base-uncased"),
}


def run_stoker(case: Case, arguments: argparse.Namespace, *flags: str, program: Path | None = None) -> Report:
    settings = [*case.settings.split(), f"train.max_steps={case.steps}"]
    settings += [f"model.pretrained={case.model}"] if case.model else []
    stoker = str((program or arguments.build / "stoker").resolve())
    with tempfile.TemporaryDirectory() as run:
        command = [stoker, "train", str(HERE.parent.parent / f"etc/{case.recipe}.cfg"), "--json", "--device=cpu"]
        command += [f"--set={setting.format(arguments.data)}" for setting in settings]
        report = measure([*command, f"--run-dir={run}", f"--threads={arguments.threads}", *flags])
        losses = subprocess.check_output([stoker, "metrics", run, "--tag", "train/loss"], text=True)
    return report | {"first_update": float(losses.splitlines()[1].split(",")[2])}


def run_peer(case: Case, arguments: argparse.Namespace, *flags: str) -> Report:
    data = arguments.data / "fashion" if case.recipe == "fashion" else arguments.data
    command = [sys.executable, str(HERE / "peer.py"), case.recipe, str(data), f"--model={case.model}", *flags]
    return measure([*command, f"--threads={arguments.threads}", f"--steps={case.peer_steps}"])


def medians(reports: list[Report]) -> tuple[float, ...]:
    """Examples per second, peak memory, and the seconds to the first update."""
    rows = [(r["examples_per_second"], r["peak"], r["first_update"] - r["started"]) for r in reports]
    return tuple(map(statistics.median, zip(*rows, strict=True)))


def compare(name: str, arguments: argparse.Namespace) -> None:
    case = CASES[name]
    modes: dict[str, list[str]] = {"eager": []}
    if not (arguments.eager or case.model):
        modes["compiled"] = ["--compile"]
    ours, shares = [], []
    theirs: dict[str, list[Report]] = {mode: [] for mode in modes}
    for _ in range(arguments.rounds):
        limit = measure([str(arguments.build.resolve() / "t/bench/limit"), str(arguments.threads)])["flops"]
        ours.append(run_stoker(case, arguments))
        shares.append((ours[-1]["flops_per_example"] * ours[-1]["examples_per_second"], limit))
        for mode, flags in modes.items():
            theirs[mode].append(run_peer(case, arguments, *flags))
    reached, limit = map(statistics.median, zip(*shares, strict=True))
    work = ours[0]["flops_per_example"] / 1e6
    print(f"{name}: {work:.3g} MFLOP an example; {reached / limit:.0%} of {limit / 1e9:.0f} GFLOP/s")
    for who, reports in {"stoker": ours, **theirs}.items():
        print("  {:9}{:9.1f} examples/s {:6.0f} MiB {:6.1f} s to the first update".format(who, *medians(reports)))
    print(
        f"  {medians(ours)[0] / max(medians(reports)[0] for reports in theirs.values()):.2f} times the faster",
        flush=True,
    )


def compare_bf16(name: str, arguments: argparse.Namespace) -> None:
    case = CASES[name]
    modes = {"autocast": ["--precision=bf16"], "all bf16": ["--precision=pure-bf16"]}
    if not (arguments.eager or case.model):
        modes |= {f"{mode}, compiled": [*flags, "--compile"] for mode, flags in modes.items()}
    reports: dict[str, list[Report]] = {who: [] for who in ("bf16", "fp32", *modes)}
    for _ in range(arguments.rounds):
        for who, own in reports.items():
            peer = who in modes
            own.append(
                run_peer(case, arguments, *modes[who])
                if peer
                else run_stoker(case, arguments, f"--set=precision={who}")
            )
    found = {who: medians(own) for who, own in reports.items()}
    print(f"{name}:")
    for who, figures in found.items():
        print("  {:20}{:9.2f} examples/s {:6.0f} MiB".format(who, *figures))
    (speed, peak, _), peer_speed, peer_peak, _ = found["bf16"], *max(found[mode] for mode in modes)
    print(f"  {speed / found['fp32'][0]:.2f} times fp32; {speed / peer_speed:.2f} times PyTorch's fastest", end="")
    print(f", in {peak / peer_peak:.2f} of its memory", flush=True)


def compare_ranks(name: str, arguments: argparse.Namespace) -> None:
    rounds = [
        [run_stoker(CASES[name], arguments, "--threads=1", f"--ranks={n}") for n in (1, 2)]
        for _ in range(arguments.rounds)
    ]
    one, two = (medians(list(reports))[0] for reports in zip(*rounds, strict=True))
    waiting = statistics.median(pair[1]["waiting_share"] for pair in rounds)
    print(f"{name}: one rank {one:.0f} examples/s, two {two:.0f}, {two / one:.2f} times; {waiting:.0%} waiting")


def compare_programs(name: str, arguments: argparse.Namespace) -> None:
    limits, ours, theirs = [], [], []
    for _ in range(arguments.rounds):
        limits.append(measure([str(arguments.build.resolve() / "t/bench/limit"), str(arguments.threads)])["flops"])
        ours.append(run_stoker(CASES[name], arguments))
        theirs.append(run_stoker(CASES[name], arguments, program=arguments.against))
    (speed, peak, _), (other_speed, other_peak, _) = medians(ours), medians(theirs)
    share = ours[0]["flops_per_example"] * speed / statistics.median(limits)
    print(
        f"{name}: {speed:.1f} examples/s, {share:.0%} of the limit, {speed / other_speed:.2f} times the other", end=""
    )
    print(f"; {peak:.0f} MiB against {other_peak:.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[name for name, case in CASES.items() if case.recipe != "mrpc"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument("--ranks", action="store_const", dest="compare", const=compare_ranks, default=compare)
    parser.add_argument("--bf16", action="store_const", dest="compare", const=compare_bf16)
    parser.add_argument("--against", type=Path, metavar="PROGRAM")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        complete(Path(folder), arguments.data)
        arguments.data = Path(folder)
        for name in arguments.names:
            (compare_programs if arguments.against else arguments.compare)(name, arguments)


if __name__ == "__main__":
    main()
