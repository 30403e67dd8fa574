#!/usr/bin/env python3
"""LoRA on an encoder against PEFT: 20 updates on all of a table's rows, from the same adapters.

usage: adapted_encoder.py RUN TABLE

The run has rank 4, a constant rate of 0.002, no dropout and no weight decay.
"""

import csv
import sys
from pathlib import Path

import peft
import transformers as hf
from decoder import follow, run
from safetensors.torch import load_file


def main() -> None:
    folder, rows = Path(sys.argv[1]), list(csv.DictReader(Path(sys.argv[2]).read_text().splitlines()))
    run("stoker", "export", folder, "start", "--from=0")
    base = hf.AutoModelForSequenceClassification.from_pretrained("start")
    config = peft.LoraConfig(r=4, lora_alpha=8, target_modules=r".*encoder.*\.(query|key|value|dense)")
    model = peft.get_peft_model(base, config).eval()
    saved = load_file(min((folder / "checkpoints").iterdir()))
    for name, parameter in base.named_parameters():
        if (own := name.replace(".default", "")) in saved:
            parameter.requires_grad_().data.copy_(saved[own])
    batch = hf.AutoTokenizer.from_pretrained("start")(
        [row["review"] for row in rows], padding=True, return_tensors="pt"
    )
    labels = batch.input_ids.new_tensor([base.config.label2id[row["mood"]] for row in rows])
    theirs = follow(model, {**batch, "labels": labels}, 2e-3)
    lines = run("stoker", "metrics", folder, "--tag=train/loss").decode().splitlines()[1:]
    worst = max(abs(float(line.split(",")[3]) - loss) for line, loss in zip(lines, theirs, strict=True))
    print(f"losses {worst:.1e} ({theirs[0]:.3f} to {theirs[-1]:.3f})")
    assert worst < 1e-4 and theirs[-1] < 0.9 * theirs[0]


if __name__ == "__main__":
    main()
