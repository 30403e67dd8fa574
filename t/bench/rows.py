"""Flips 5% of a data set's labels, and counts them among as many top rows of `stoker rows`.

usage: rows.py --build DIR --data DIR

Beside it is logistic regression, which ranks each row by the out-of-fold probability of its label.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
from samples import SAMPLES, Rows, bundled, write_table
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

SEEDS = (1, 2, 3)
ENCODER = ["--text=text", "--pretrained=sentence-transformers/all-MiniLM-L6-v2"]


def flip(rows: Rows, seed: int) -> tuple[Rows, set[int]]:
    """The rows, and the indices in their body of those that were changed."""
    draw, body = random.Random(seed), [list(row) for row in rows[1:]]
    labels = sorted({row[-1] for row in body})
    flipped = set(draw.sample(range(len(body)), len(body) // 20))
    for index in sorted(flipped):
        body[index][-1] = draw.choice([label for label in labels if label != body[index][-1]])
    return [rows[0], *body], flipped


def by_stoker(stoker: Path, rows: Rows, flags: list[str], top: int) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "noisy.csv"), rows)
        train = [str(stoker), "train", "noisy.csv", "--target=y", "--set=data.valid_share=0", "--run-dir=run", *flags]
        train += [] if rows[0][0] == "text" else ["--set=model.kind=mlp"]
        subprocess.run(train, cwd=folder, check=True, capture_output=True)
        listed = subprocess.check_output([stoker, "rows", "run", f"--top={top}", "--json"], cwd=folder)
    return [row["line"] - 2 for row in json.loads(listed)]


def by_regression(rows: Rows, top: int) -> list[int]:
    if rows[0][0] == "text":
        features = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform([row[0] for row in rows[1:]])
    else:
        features = scale(np.array([row[:-1] for row in rows[1:]], dtype=float))
    _, labels = np.unique([row[-1] for row in rows[1:]], return_inverse=True)
    chances = cross_val_predict(LogisticRegression(max_iter=2000), features, labels, cv=5, method="predict_proba")
    return list(np.argsort(chances[np.arange(len(labels)), labels])[:top])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("build", "data"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), required=True)
    options = parser.parse_args()
    sets = {
        "digits": (bundled(*load_digits(return_X_y=True)), []),
        "breast cancer": (bundled(*load_breast_cancer(return_X_y=True)), []),
        "fashion": (SAMPLES["fashion"].read(options.data), []),
        "sources": (SAMPLES["sources"].read(options.data)[:2001], ENCODER),
        "sst2": (SAMPLES["sst2"].read(options.data)[:2001], ENCODER),
    }
    print(f"{'data':15} stoker  logistic regression")
    for name, (clean, flags) in sets.items():
        ours, theirs = [], []
        for seed in SEEDS:
            rows, flipped = flip(clean, seed)
            top = len(flipped)
            ours.append(len(flipped.intersection(by_stoker(options.build / "stoker", rows, flags, top))) / top)
            theirs.append(len(flipped.intersection(by_regression(rows, top))) / top)
        print(f"{name:15} {mean(ours):6.0%}  {mean(theirs):.0%}", flush=True)


if __name__ == "__main__":
    main()
