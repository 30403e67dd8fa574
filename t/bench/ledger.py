"""Estimates an update in bf16 on an H100, from the emulation's ledger. No GPU runs.

The jobs are BERT-base on 32 texts of 128 tokens, and LoRA at Qwen2.5-0.5B's shape on 8 of 512; each also with ragged
texts. Launches are counted on the whole model. Time is extrapolated from models of two and three layers, since the
emulation is slow. It needs the emulation, which `make check` builds.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from gpu_jobs import BERT_BASE, QWEN, TINY, Shape, write_bert, write_lora

# NVIDIA's figures for the H100 SXM, without sparsity. A kernel's only counted arithmetic is on tensor cores.
FLOPS = {"bf16": 989e12, "kernel": 989e12, "tf32": 494e12, "fp32": 67e12}
MEMORY, LINK = 3.35e12, 64e9  # bytes a second: of the device's memory, and of PCIe 5 one way
JOBS = {"bert": (write_bert, BERT_BASE), "lora": (write_lora, QWEN)}
Entry = tuple[str, float, float]  # what, arithmetic, bytes


class Emulation:
    def __init__(self, build: Path, state: Path) -> None:
        self._stoker, self._state = f"{build}/stoker", state
        self._environment = os.environ | {"STOKER_CUDA_MODULE": f"{build}/t/emulation.so", "XDG_STATE_HOME": str(state)}
        # The check on first use needs real arithmetic, so a small model goes first.
        self._train(write_bert(state, TINY, is_ragged=False), 1, {})

    def _train(self, recipe: Path, steps: int, variables: dict[str, str]) -> None:
        command = [self._stoker, "train", recipe.name, "--device=cuda", f"--set=train.max_steps={steps}"]
        command += ["--set=log.histograms_every=0", "--set=data.valid_share=0"]
        done = subprocess.run(command, cwd=recipe.parent, env=self._environment | variables, capture_output=True)
        if done.returncode:
            raise SystemExit(done.stderr.decode(errors="replace"))

    def record(self, job: str, shape: Shape, is_ragged: bool, steps: int, skips: str) -> list[list[Entry]]:
        """The later half of the updates, each from the wait for one gradient to the wait for the next."""
        with tempfile.TemporaryDirectory(dir=self._state) as folder:
            counting = {"EMULATION_LEDGER": "ledger", "EMULATION_SKIPS": skips, "EMULATION_MEGABYTES": "80000"}
            self._train(JOBS[job][0](Path(folder), shape, is_ragged), steps, counting)
            lines = (Path(folder) / "ledger").read_text().splitlines()
        updates: list[list[Entry]] = [[]]
        for what, flops, moved in map(str.split, lines):
            updates[-1].append((what, float(flops), float(moved)))
            if what == "wait" and any(entry[0] == "bf16" for entry in updates[-1]):
                updates.append([])
        return updates[-1 - steps // 2 : -1]


def count(update: list[Entry], *kinds: str) -> int:
    return sum(entry[0] in kinds for entry in update)


def launches(update: list[Entry]) -> int:
    return len(update) - count(update, "wait", "graph")


def replayed(update: list[Entry]) -> float:
    """How many of the launches are nodes of a graph."""
    return sum(nodes for what, _, nodes in update if what == "graph")


def seconds(what: str, flops: float, moved: float) -> float:
    if what == "graph":
        return 0
    return max(flops / FLOPS[what] if flops else 0, moved / (LINK if what == "transfer" else MEMORY))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--counts", action="store_true", help="only count, which runs no kernel and is quick")
    parser.add_argument("--steps", type=int, default=200, help="to count; the second half of them are reported")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as state:
        emulation = Emulation(arguments.build.resolve(), Path(state))
        for job, is_ragged in ((job, is_ragged) for job in arguments.jobs for is_ragged in (False, True)):
            shape = JOBS[job][1]
            updates = emulation.record(job, shape, is_ragged, arguments.steps, "kernels")
            figures = {
                "launches": statistics.median_low(map(launches, updates)),
                "matmuls": statistics.median_low(count(each, "bf16", "tf32", "fp32") for each in updates),
                "waits": statistics.median_low(count(each, "wait") for each in updates),
                "replayed": round(sum(map(replayed, updates)) / sum(map(launches, updates)), 2),
            }
            if not arguments.counts and not is_ragged:
                shallow = (emulation.record(job, shape._replace(layers=n), is_ragged, 3, "products") for n in (2, 3))
                two, three = (1e3 * sum(seconds(*entry) for entry in each[-1]) for each in shallow)
                figures["ms"] = round(two + (shape.layers - 2) * (three - two), 2)
            print(
                job,
                "ragged" if is_ragged else "fixed",
                *(f"{name} {each}" for name, each in figures.items()),
                flush=True,
            )


if __name__ == "__main__":
    main()
