"""Made-up data for benchmarks, in the shape of the public sets."""

import gzip
import json
import random
import struct
from collections.abc import Callable, Collection
from pathlib import Path

FASHION = Path("/usr/share/datasets/fashion-mnist")
FIELD_SIZES = [60] * 13 + [4, 10, 25, 300, 600, 1500, 3000, 5000, 12000] * 2 + [200_000] * 8


def write_images(folder: Path, rows: int = 60_000) -> None:
    folder.mkdir(exist_ok=True)
    for part, count in (("train", rows), ("t10k", 100)):
        files = {
            "images-idx3": struct.pack(">4I", 0x803, count, 28, 28) + random.randbytes(count * 784),
            "labels-idx1": struct.pack(">2I", 0x801, count) + bytes(i % 10 for i in range(count)),
        }
        for name, content in files.items():
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(content, 0))


def write_clicks(path: Path) -> None:
    """Criteo's shape: 39 fields whose values are log-uniform."""
    with path.open("w") as file:
        print("label", *(f"f{field}" for field in range(len(FIELD_SIZES))), sep=",", file=file)
        for _ in range(500_000):
            print(
                random.randrange(2), *(f"v{int(size ** random.random()):x}" for size in FIELD_SIZES), sep=",", file=file
            )


def sentence(words: int, length: float) -> str:
    return " ".join(f"w{int(words ** random.random())}" for _ in range(1 + min(int(length), 60)))


def write_files(folder: Path, files: dict[str, list[str]]) -> None:
    folder.mkdir()
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))


def write_vocabulary(folder: Path) -> None:
    write_files(
        folder, {"vocab.txt": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{i}" for i in range(30_517))]}
    )


def write_sentiment(folder: Path) -> None:
    rows = [f"{sentence(30_000, random.expovariate(1 / 11))}\t{i % 2}" for i in range(67_349)]
    write_files(folder, {"train.tsv": ["sentence\tlabel", *rows], "dev.tsv": ["sentence\tlabel", *rows[:872]]})


def write_pairs(folder: Path) -> None:
    sides = {
        f"train.{name}": [sentence(9_500, random.gammavariate(9, 1.36)) for _ in range(29_000)] for name in ("en", "de")
    }
    write_files(folder, sides)


def write_instructions(folder: Path) -> None:
    rows = [
        {"instruction": sentence(9, 6), "input": sentence(9, 2), "output": sentence(9, random.expovariate(1 / 6))}
        for _ in range(1100)
    ]
    write_files(folder, {"instructions.json": [json.dumps(rows)]})


WRITERS: dict[str, Callable[[Path], None]] = {
    "fashion": write_images,
    "clicks.csv": write_clicks,
    "bert": write_vocabulary,
    "sst2": write_sentiment,
    "multi30k": write_pairs,
    "chat": write_instructions,
}


def complete(folder: Path, given: Path | None, wanted: Collection[str] = WRITERS) -> None:
    """Fills the folder with links to what is given, and makes up the rest."""
    random.seed(1)
    for path in given.resolve().iterdir() if given else []:
        (folder / path.name).symlink_to(path)
    if FASHION.is_dir() and not (folder / "fashion").exists():
        (folder / "fashion").symlink_to(FASHION)
    for name, write in WRITERS.items():
        if name in wanted and not (folder / name).exists():
            print(f"making up {name}", flush=True)
            write(folder / name)
