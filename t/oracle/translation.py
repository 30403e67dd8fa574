"""Makes the references for translation: cases from PyTorch's nn.Transformer, and BLEU from sacreBLEU.

usage: python t/oracle/translation.py
"""

import json
import random
from collections import Counter

import sacrebleu
import torch
from cases import FOLDER, Case, Weights, clipped_step
from torch import nn
from torch.nn.utils.rnn import pad_sequence

WIDTH, PAD = 8, -1

random.seed(1)
SIDES = [
    [" ".join(random.choices(letters, k=random.randint(1, 7))) for _ in range(7)]
    for letters in ("abcdefgh", "ghijklmnop")
]
COUNTS = Counter(word for pair in zip(*SIDES, strict=True) for sentence in pair for word in sentence.split())
WORDS = ["<unk>", "<s>", "</s>", *(word for word, count in COUNTS.most_common() if count >= 2)]


def encode(sentences: list[str]) -> torch.Tensor:
    rows = [[1, *(WORDS.index(word) if word in WORDS else 0 for word in line.split()), 2] for line in sentences]
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=PAD)


def renamed(tensors: Weights) -> Weights:
    """Queries, keys and values each get a matrix and a bias of their own."""
    apart = {}
    for name, tensor in tensors.items():
        for letter, part in zip("qkv", tensor.chunk(3), strict=True) if "in_proj_" in name else [("", tensor)]:
            apart[name.replace("in_proj_", f"{letter}_proj.")] = part.clone()
    return apart


def make(norm_first: bool) -> Case:
    torch.manual_seed(1)
    model = nn.Transformer(WIDTH, 2, 2, 2, 12, dropout=0, batch_first=True, norm_first=norm_first)
    if not norm_first:
        model.encoder.norm = model.decoder.norm = None
    embedding = model.embedding = nn.Embedding(len(WORDS), WIDTH)
    weights = dict(model.double().named_parameters())
    with torch.no_grad():
        for weight in weights.values():
            weight.add_(torch.randn_like(weight) / 10)
        embedding.weight /= WIDTH**0.5
    source, target = map(encode, SIDES)

    def embed(ids: torch.Tensor) -> torch.Tensor:
        angles = torch.outer(torch.arange(ids.shape[1]).double(), 1e4 ** -(torch.arange(0, WIDTH, 2).double() / WIDTH))
        return embedding(ids.clamp(min=0)) * WIDTH**0.5 + torch.view_as_real(1j * torch.exp(-1j * angles)).flatten(1)

    def forward() -> tuple[torch.Tensor, torch.Tensor]:
        given = target[:, :-1]
        states = model(
            embed(source),
            embed(given),
            tgt_mask=torch.ones(given.shape[1], given.shape[1], dtype=torch.bool).triu(1),
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        logits = (states @ embedding.weight.T).transpose(1, 2)
        return nn.functional.cross_entropy(logits, target[:, 1:], ignore_index=PAD, label_smoothing=0.1), torch.empty(0)

    case = Case(
        'data = { kind = "parallel"; train = ["a", "b"]; valid_share = 0; };'
        f"model = {{ layers = 2; width = {WIDTH}; heads = 2; feed_forward = 12; "
        f"dropout = 0; norm_first = {norm_first}; }};"
        'loss = { label_smoothing = 0.1; }; optimizer = { kind = "adam"; lr = 0.003; eps = 1e-6; clip_norm = 1; };'
        "train = { batch_size = 3; accumulate = 3; };",
        {name: "\n".join(lines) for name, lines in zip("ab", SIDES, strict=True)},
    )
    case.keep("start.", weights)
    case.follow(weights, forward, 10, clipped_step(torch.optim.Adam(weights.values(), 0.003, eps=1e-6), 1))
    case.tensors = renamed(case.tensors)
    return case


def bleu_cases() -> list[dict[str, object]]:
    marks = [
        "the",
        "Öl",
        "3",
        "4.5",
        "7-",
        "a,b",
        "...",
        "it's",
        "&amp;lt;",
        "(x)",
        "1,000.",
        "\u00a0",
        "<skipped>",
        ".5",
    ]
    cases: list[dict[str, object]] = []
    for rows, longest in ((1, 3), (1, 5), (2, 6), (2, 6), (3, 8), (12, 14), (12, 14)):
        references = [random.choices(marks, k=random.randint(1, longest)) for _ in range(rows)]
        said = [[w if random.random() < 0.7 else random.choice(["", *marks]) for w in words] for words in references]
        ours, theirs = (
            ["".join(w + random.choice(["", " ", " ", " "]) for w in line) for line in s] for s in (said, references)
        )
        scores = [sacrebleu.corpus_bleu(ours, [theirs], tokenize=kind).score for kind in ("none", "13a")]
        cases.append({"said": ours, "references": theirs, "scores": scores})
    return cases


def main() -> None:
    for name in ("post", "pre"):
        make(name == "pre").save(FOLDER / f"seq2seq-{name}-norm.safetensors")
    FOLDER.with_name("bleu.json").write_text(json.dumps({"cases": bleu_cases()}) + "\n")


if __name__ == "__main__":
    main()
