"""Small cuts of public data sets, each with settings under which it trains well in seconds."""

import csv
import gzip
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

FASHION = Path("/usr/share/datasets/fashion-mnist")
Rows = list[list[str]]
Settings = dict[str, object]


@dataclass
class Sample:
    """The first row is the header, and the last column the target."""

    name: str
    read: Callable[[Path], Rows]
    settings: Settings = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return str(self.settings.get("data.kind", "table"))

    @property
    def regresses(self) -> bool:
        return self.settings.get("data.task") == "regression"


def read_table(path: Path, separator: str = ",") -> Rows:
    with path.open(newline="") as file:
        rows = csv.reader(file, delimiter=separator, quoting=csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL)
        return [[cell.strip() for cell in row] for row in rows if row]


def write_table(path: Path, rows: Rows) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def arrange(rows: Rows, target: int, most: int, named: bool = True) -> Rows:
    """Up to `most` distinct rows in a random order, with the target last and called y."""
    moved = [row[:target] + row[target + 1 :] + [row[target]] for row in rows]
    header = moved.pop(0)[:-1] if named else [f"c{i}" for i in range(len(rows[0]) - 1)]
    body = list({tuple(row[:-1]): row for row in moved}.values())
    random.Random(0).shuffle(body)
    return [[*header, "y"], *body[:most]]


def fashion(_: Path) -> Rows:
    pixels = np.frombuffer(gzip.decompress((FASHION / "t10k-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = gzip.decompress((FASHION / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    pooled = pixels.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4))[:, 1:-1, 2:-2].reshape(len(labels), -1)
    rows = [[*map(str, image), f"class{label}"] for image, label in zip(pooled, labels, strict=True)]
    return arrange(rows, pooled.shape[1], 10000, named=False)


def short_pairs(data: Path) -> Rows:
    sides = [(data / "multi30k" / f"train.{side}").read_text().splitlines() for side in ("en", "de")]
    pairs = [list(pair) for pair in zip(*sides, strict=True) if max(len(side.split()) for side in pair) <= 9]
    return arrange([["english", "german"], *pairs], 1, 4000)


def sources_of_text(data: Path) -> Rows:
    """Which of four collections a sentence is from: labels that are right by construction."""
    texts = {
        "review": [row[0] for row in read_table(data / "sst2" / "dev.tsv", "\t")[1:]],
        "news": [row[3] for row in read_table(data / "mrpc" / "train.tsv", "\t")[1:]],
        "caption": (data / "multi30k" / "train.en").read_text().splitlines(),
        "play": [line for line in (data / "shakespeare" / "input.txt").read_text().splitlines() if len(line) > 45],
    }
    rows = [[line.lower(), name] for name, lines in texts.items() for line in lines[:2000]]
    return arrange([["text", "y"], *rows], 1, 8000)


def subjects(data: Path) -> Rows:
    """An English caption, and the first person or animal that its German translation names."""
    sides = [(data / "multi30k" / f"train.{side}").read_text().splitlines() for side in ("en", "de")]
    nouns = ("mann", "frau", "hund", "junge", "mädchen")
    named = [[text, *(word for word in german.split() if word in nouns)] for text, german in zip(*sides, strict=True)]
    return arrange([["text", "y"], *(row[:2] for row in named if len(row) > 1)], 1, 8000)


def bundled(features: np.ndarray, labels: np.ndarray) -> Rows:
    """One of scikit-learn's own classification sets."""
    rows = [[*map(str, row), f"class{label}"] for row, label in zip(features, labels, strict=True)]
    return arrange(rows, features.shape[1], len(rows), named=False)


def mlp(epochs: int, batch: int, lr: float, more: Settings | None = None) -> Settings:
    own = {"model.hidden": "128,64", "model.dropout": 0.1, "optimizer.lr": lr, "optimizer.clip_norm": 5}
    return own | {"train.epochs": epochs, "train.batch_size": batch} | (more or {})


def clicks(kind: str, more: Settings) -> Settings:
    own = {"data.kind": "fields", "data.min_count": 20, "model.kind": kind, "model.embedding": 8}
    return mlp(3, 32, 1e-3, own | {"model.hidden": "64,32"} | more)


def transformer(kind: str, epochs: int, lr: float, more: Settings) -> Settings:
    size = {"model.layers": 1, "model.width": 32, "model.heads": 2, "model.feed_forward": 64, "model.dropout": 0.1}
    steps = {"train.epochs": epochs, "train.batch_size": 32, "optimizer.lr": lr, "optimizer.clip_norm": 1}
    return {"data.kind": kind} | size | steps | more


SGD: Settings = {"optimizer.kind": "sgd", "optimizer.momentum": 0.9}
NUMBERS: Settings = {"data.task": "regression"}
WORDS: Settings = {"data.text": "text", "data.vocab": "{data}/bert/vocab.txt", "data.max_tokens": 48}
COUNTS = ",".join(f"c{i}" for i in range(13))

SAMPLES = {
    sample.name: sample
    for sample in (
        Sample("adult", lambda d: arrange(read_table(d / "adult/adult.data"), 14, 20000, False), mlp(6, 128, 2e-3)),
        Sample(
            "housing",
            lambda d: arrange(read_table(d / "housing/housing.csv"), 8, 20000),
            mlp(15, 128, 2e-2, NUMBERS | SGD),
        ),
        Sample(
            "avazu",
            lambda d: arrange(read_table(d / "avazu/train.csv"), 1, 9000),
            clicks("deepfm", {"data.ignore": "id"}),
        ),
        Sample(
            "sst2",
            lambda d: arrange([["text", "y"], *read_table(d / "sst2/train.tsv", "\t")[1:]], 1, 16000),
            transformer("text", 2, 1e-3, WORDS),
        ),
        Sample(
            "wine",
            lambda d: arrange(read_table(d / "wine/winequality-red.csv", ";"), 11, 2000),
            mlp(12, 32, 2e-3, NUMBERS),
        ),
        Sample("digits", lambda _: bundled(*load_digits(return_X_y=True)), mlp(20, 32, 1e-3)),
        Sample(
            "ages",
            lambda d: arrange(read_table(d / "adult/adult.test")[1:], 0, 16000, False),
            mlp(8, 64, 1e-3, NUMBERS),
        ),
        Sample("subjects", subjects, transformer("text", 4, 1e-3, WORDS)),
        Sample("fashion", fashion, mlp(12, 64, 3e-2, SGD)),
        Sample(
            "criteo",
            lambda d: arrange(read_table(d / "criteo/train.csv", "\t"), 0, 9000, False),
            clicks("dcn", {"data.bucket": COUNTS}),
        ),
        Sample("sources", sources_of_text, transformer("text", 4, 2e-3, WORDS)),
        Sample(
            "multi30k",
            short_pairs,
            transformer("parallel", 16, 5e-3, {"data.min_count": 4, "eval.metrics": "token_accuracy"}),
        ),
    )
}


def flags(sample: Sample, data: Path, settings: Settings) -> list[str]:
    """For `stoker train` with a recipe that sets none of these."""
    target: Settings = {"data.text": "english,y"} if sample.kind == "parallel" else {"data.target": "y"}
    usual: Settings = {"schedule.kind": "cosine", "schedule.warmup": 0.03}
    whole = usual | target | sample.settings | settings
    return ["--threads=1", *(f"--set={key}={str(value).format(data=data)}" for key, value in whole.items())]
