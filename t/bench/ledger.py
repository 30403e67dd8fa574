"""Estimates an update of BERT-base at 32 x 128 in bf16 on an H100, from the emulation's ledger. No GPU runs.

It needs the emulation, which `make check` builds.
"""

import argparse
import os
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

# NVIDIA's figures for the H100 SXM, without sparsity. A kernel's only counted arithmetic is on tensor cores.
FLOPS = {"bf16": 989e12, "kernel": 989e12, "tf32": 494e12, "fp32": 67e12}
MEMORY, LINK = 3.35e12, 64e9  # bytes a second: of the device's memory, and of PCIe 5 one way
GAP = 5e-6  # assumed: seconds between one launch's end and the next one's full speed
BERT_BASE = """
precision = "bf16";
data = { kind = "text"; train = "texts.csv"; text = "text"; target = "label"; vocab = "vocab.txt"; max_tokens = 128; };
model = { layers = 12; width = 768; heads = 12; feed_forward = 3072; };
optimizer = { clip_norm = 1; };
train = { max_steps = 4; batch_size = 32; };
"""
Entry = tuple[str, float, float]  # what, arithmetic, bytes


def write_job(folder: Path) -> None:
    words = [f"w{i}" for i in range(30517)]
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
    rows = [f"{' '.join(random.Random(i).choices(words, k=126))},{'ab'[i % 2]}" for i in range(200)]
    (folder / "texts.csv").write_text("\n".join(["text,label", *rows]))
    (folder / "bert.cfg").write_text(BERT_BASE)


def record(build: Path, skips: str) -> list[Entry]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_job(folder)
        usual = os.environ | {"STOKER_CUDA_MODULE": f"{build}/t/emulation.so", "XDG_STATE_HOME": name}
        train = [f"{build}/stoker", "train", "bert.cfg", "--device=cuda", "--set=data.valid_share=0.01"]
        # The check on first use needs real arithmetic, so a small model goes first.
        small = [f"--set={setting}" for setting in ("model.layers=1", "model.width=12", "model.feed_forward=8")]
        subprocess.run(
            [*train, *small, "--set=train.batch_size=1"], cwd=folder, env=usual, check=True, capture_output=True
        )
        counting = {"EMULATION_LEDGER": "ledger", "EMULATION_SKIPS": skips, "EMULATION_MEGABYTES": "16000"}
        subprocess.run(train, cwd=folder, env=usual | counting, check=True, capture_output=True)
        lines = map(str.split, (folder / "ledger").read_text().splitlines())
        return [(what, float(flops), float(moved)) for what, flops, moved in lines]


def last_update(ledger: list[Entry]) -> list[Entry]:
    """From the wait for one gradient to the wait for the next: an optimizer's step and both passes."""
    ends, multiplied = [], False
    for index, (what, _, _) in enumerate(ledger):
        multiplied |= what == "bf16"
        if what == "wait" and multiplied:
            ends.append(index + 1)
            multiplied = False
    return ledger[ends[-2] : ends[-1]]


def seconds(what: str, flops: float, moved: float) -> float:
    return max(flops / FLOPS[what] if flops else 0, moved / (LINK if what == "transfer" else MEMORY))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--counts", action="store_true", help="only count, which runs no kernel and is quick")
    arguments = parser.parse_args()
    update = last_update(record(arguments.build.resolve(), "kernels" if arguments.counts else "products"))
    kinds: dict[str, list[Entry]] = defaultdict(list)
    for entry in update:
        kinds[entry[0]].append(entry)
    waits, _ = len(kinds.pop("wait")), kinds.pop("graph", None)
    launches = sum(map(len, kinds.values()))
    print(f"launches {launches}\nwaits {waits}")
    if arguments.counts:
        return
    for what, entries in kinds.items():
        flops, moved = sum(entry[1] for entry in entries), sum(entry[2] for entry in entries)
        spent = sum(seconds(*entry) for entry in entries)
        print(f"  {what:9}{len(entries):4} {flops / 1e9:8.0f} GFLOP {moved / 1e9:6.2f} GB {spent * 1e3:6.2f} ms")
    bound = sum(seconds(*entry) for entries in kinds.values() for entry in entries)
    print(f"estimate {bound * 1e3:.1f} ms at the published rates, and {(bound + launches * GAP) * 1e3:.1f} with gaps")


if __name__ == "__main__":
    main()
