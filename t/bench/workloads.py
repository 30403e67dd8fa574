"""The models and data of peer.py. Data is in memory, Adam is fused, and text is padded to its batch's longest."""

import argparse
import csv
import gzip
import itertools
import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence


class Workload:
    model: Any
    optimizer: torch.optim.Optimizer
    rows: int
    batch, accumulate, epochs, clip, warmup, ragged = 32, 1, 1, 1.0, 0.1, False

    def __init__(self, arguments: argparse.Namespace) -> None:
        raise NotImplementedError

    def factor(self, step: int, total: int) -> float:
        rise = max(1, int(self.warmup * total))
        return max(0, min((step + 1) / rise, (total - step) / (total - rise)))

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def score(self) -> float:
        raise NotImplementedError


def perceptron(widths: list[int], dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), *([nn.Dropout(dropout)] if dropout else [])]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


class Fashion(Workload):
    batch, epochs, warmup = 128, 10, 0.05

    def __init__(self, arguments: argparse.Namespace) -> None:
        def read(name: str, header: int) -> torch.Tensor:
            content = bytearray(gzip.decompress((arguments.data / f"{name}-ubyte.gz").read_bytes()))
            return torch.frombuffer(content, dtype=torch.uint8)[header:].to(arguments.device)

        self.train, self.valid = (
            (read(f"{part}-images-idx3", 16).reshape(-1, 784) / 255, read(f"{part}-labels-idx1", 8).long())
            for part in ("train", "t10k")
        )
        self.rows = len(self.train[1])
        self.model = perceptron([784, *map(int, arguments.hidden.split(",")), 10], 0).to(arguments.device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=True)

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(self.model(self.train[0][rows]), self.train[1][rows])

    def score(self) -> float:
        return self.model(self.valid[0]).argmax(1).eq(self.valid[1]).float().mean().item()


class Sst2(Workload):
    ragged, rate = True, 2e-4
    folder, texts, target = "sst2", ["sentence"], "label"

    def __init__(self, arguments: argparse.Namespace) -> None:
        tokenizer = self.build(arguments)
        self.train, self.valid = (
            self.read(arguments.data / self.folder / name, tokenizer) for name in ("train.tsv", "dev.tsv")
        )
        self.rows = len(self.train["labels"])
        groups = [
            {"params": [w for w in self.model.parameters() if w.dim() == rank], "weight_decay": decay}
            for rank, decay in ((2, 0.01), (1, 0))
        ]
        self.optimizer = torch.optim.AdamW(groups, self.rate, fused=True)

    def build(self, arguments: argparse.Namespace) -> Any:
        import transformers

        words = (arguments.data / "bert/vocab.txt").read_text().removesuffix("\n").split("\n")
        size = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 1024}
        self.model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=len(words), **size))
        return transformers.BertTokenizer(vocab=dict(zip(words, itertools.count())))

    def read(self, path: Path, tokenizer: Any) -> dict[str, Any]:
        with path.open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        found = tokenizer(*([row[name] for row in rows] for name in self.texts), truncation=True, max_length=128)
        names = ("input_ids", "token_type_ids")[: len(self.texts)]
        labels = torch.tensor([int(row[self.target]) for row in rows])
        return {"labels": labels, **{name: list(map(torch.tensor, found[name])) for name in names}}

    def logits(self, split: dict[str, Any], rows: torch.Tensor) -> torch.Tensor:
        inputs = {
            name: pad_sequence([values[i] for i in rows.tolist()], batch_first=True)
            for name, values in split.items()
            if name != "labels"
        }
        return self.model(**inputs, attention_mask=inputs["input_ids"] > 0).logits

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(self.logits(self.train, rows), self.train["labels"][rows])

    def score(self) -> float:
        labels = self.valid["labels"]
        said = torch.cat([self.logits(self.valid, rows) for rows in torch.split(torch.arange(len(labels)), 32)])
        return said.argmax(1).eq(labels).float().mean().item()


class Mrpc(Sst2):
    batch, accumulate, epochs, rate = 16, 2, 3, 5e-5
    folder, texts, target = "mrpc", ["#1 String", "#2 String"], "Quality"

    def build(self, arguments: argparse.Namespace) -> Any:
        import transformers

        name = arguments.model or "sentence-transformers/all-MiniLM-L6-v2"
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        return transformers.AutoTokenizer.from_pretrained(name)


class DeepFm(nn.Module):
    def __init__(self, ids: int, fields: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(ids, width) for width in (16, 1))
        for weight in self.tables.parameters():
            nn.init.normal_(weight, std=1e-4)
        self.net = perceptron([16 * fields, 300, 300, 300, 1], 0.2)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        vectors, scalars = (table(ids) for table in self.tables)
        twice_pairs = vectors.sum(1).square().sum(1) - vectors.square().sum((1, 2))
        return self.net(vectors.flatten(1)).squeeze(1) + scalars.sum((1, 2)) + twice_pairs / 2


class Clicks(Workload):
    batch, clip = 4096, 10.0

    def __init__(self, arguments: argparse.Namespace) -> None:
        import pandas

        log = pandas.read_csv(arguments.data / "clicks.csv", dtype="category")
        self.labels = torch.tensor(log.pop("label").to_numpy("float32"))
        self.rows, self.ids, first = len(log) * 9 // 10, torch.empty(log.shape, dtype=torch.int64), 0
        for field, name in enumerate(log):
            values = torch.tensor(log[name].cat.codes.to_numpy("int64"))
            common = torch.bincount(values[: self.rows], minlength=len(log[name].cat.categories)) > 1
            self.ids[:, field] = first + torch.where(common, common.cumsum(0), 0)[values]
            first += 1 + int(common.sum())
        self.model = DeepFm(first, log.shape[1])
        self.optimizer = torch.optim.Adam(self.model.parameters(), fused=True)

    def factor(self, step: int, total: int) -> float:
        return 1

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(self.model(self.ids[rows]), self.labels[rows])

    def score(self) -> float:
        from sklearn.metrics import roc_auc_score

        return float(roc_auc_score(self.labels[self.rows :], self.model(self.ids[self.rows :])))


class Translator(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.table = nn.Embedding(words, 128)
        nn.init.normal_(self.table.weight, std=128**-0.5)
        self.layers = nn.Transformer(128, 4, 4, 4, 256, batch_first=True)
        self.layers.encoder.norm = self.layers.decoder.norm = None
        angles = torch.outer(torch.arange(256.0), 1e4 ** -(torch.arange(0, 128, 2) / 128))
        self.sinusoids = torch.view_as_real(1j * torch.exp(-1j * angles)).flatten(1)

    def forward(self, source: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
        inputs = (
            functional.dropout(self.table(ids) * 128**0.5 + self.sinusoids[: ids.shape[1]], 0.1)
            for ids in (source, given)
        )
        return self.layers(
            *inputs,
            tgt_mask=self.layers.generate_square_subsequent_mask(given.shape[1]),
            tgt_is_causal=True,
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
        )


class Translate(Workload):
    """For speed alone: it does not decode."""

    batch, epochs, ragged = 64, 10, True

    def __init__(self, arguments: argparse.Namespace) -> None:
        sides = [(arguments.data / f"multi30k/train.{name}").read_text().splitlines() for name in ("en", "de")]
        counts = Counter(" ".join(sides[0] + sides[1]).split())
        ids = dict(zip((word for word in counts if counts[word] >= 3), itertools.count(4)))
        self.sides = [[torch.tensor([2, *(ids.get(w, 1) for w in line.split()), 3]) for line in side] for side in sides]
        self.rows, self.model = len(sides[0]), Translator(len(ids) + 4)
        self.optimizer = torch.optim.Adam(self.model.parameters(), 2e-3, (0.9, 0.98), 1e-9, fused=True)

    def factor(self, step: int, total: int) -> float:
        return min((step + 1) / 1000, math.sqrt(1000 / (step + 1)))

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        source, target = (pad_sequence([side[i] for i in rows.tolist()], batch_first=True) for side in self.sides)
        answers = target[:, 1:]
        states = self.model(source, target[:, :-1])[answers > 0]
        return functional.cross_entropy(states @ self.model.table.weight.T, answers[answers > 0], label_smoothing=0.1)


class Instructions(Workload):
    """For speed alone. Only replies are learnt."""

    batch, ragged = 8, True

    def __init__(self, arguments: argparse.Namespace) -> None:
        import peft
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
        self.examples = []
        for row in json.loads((arguments.data / "chat/instructions.json").read_text()):
            said = [{"role": "user", "content": f"{row['instruction']}\n\n{row['input']}".strip()}]
            prompt = tokenizer(tokenizer.apply_chat_template(said, tokenize=False, add_generation_prompt=True))
            reply = tokenizer(row["output"] + tokenizer.eos_token).input_ids
            self.examples.append(torch.tensor([prompt.input_ids + reply, [-100] * len(prompt.input_ids) + reply]))
        self.rows = len(self.examples) * 9 // 10
        base = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
        self.model = peft.get_peft_model(base, peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear"))
        trained = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(trained, 3e-4, weight_decay=0, fused=True)

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        ids, labels = pad_sequence([self.examples[i].T for i in rows.tolist()], True, -100).unbind(2)
        loss: torch.Tensor = self.model(input_ids=ids.clamp(min=0), labels=labels, use_cache=False).loss
        return loss


WORKLOADS: dict[str, type[Workload]] = {
    "fashion": Fashion,
    "sst2": Sst2,
    "mrpc": Mrpc,
    "clicks": Clicks,
    "translate": Translate,
    "instructions": Instructions,
}
