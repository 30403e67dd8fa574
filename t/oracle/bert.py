"""Makes BERT's reference cases with Transformers.

usage: python t/oracle/bert.py                          the tiny cases that are committed
       python t/oracle/bert.py MODEL PAIRS.tsv FOLDER   a case of a real checkpoint, on MRPC's first rows
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import pipeline
import torch
import transformers
from cases import FOLDER, Case, clipped_step

VOCABULARY = "[PAD] [UNK] [CLS] [SEP] [MASK] . , the a cat dog bird sat ran flew on under mat tree ##s ##ly quick"
WORDS = VOCABULARY.split()
ROWS = [
    ("The cat sat on the mat.", "A cat sat.", 1, 3.5),
    ("Dogs ran quickly, " * 9 + "birds flew.", "The bird flew under a tree.", 0, 1.25),
    ("A zebra.", "The dogs sat under the trees, " * 4, 2, 0.5),
    ("Birds", "flew", 1, 4.0),
    ("The quick dog ran.", "The dog ran quickly.", 0, 2.0),
]
TINY: dict[str, dict[str, Any]] = {
    "bert": {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 10},
    "distilbert": {"dim": 8, "n_layers": 2, "n_heads": 2, "hidden_dim": 12},
}
TINY["roberta"] = TINY["bert"] | {"hidden_size": 6, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
TINY["xlm-roberta"] = TINY["roberta"] | {"type_vocab_size": 2}
MOST_TOKENS = 40


def recipe(data: str, rate: float, batch: str) -> str:
    return (
        f"data = {{ {data} valid_share = 0; }}; model = {{ dropout = 0; }};"
        f"optimizer = {{ lr = {rate}; clip_norm = 1; }}; train = {{ {batch} }};"
    )


def trained(case: Case, model: Any, inputs: dict[str, torch.Tensor], rate: float, weight_decay: float = 0.01) -> Case:
    weights = dict(model.named_parameters())
    groups = [
        {"params": [w for w in weights.values() if w.dim() == rank], "weight_decay": decay}
        for rank, decay in ((2, weight_decay), (1, 0))
    ]

    def forward() -> tuple[torch.Tensor, torch.Tensor]:
        result = model(**inputs)
        return result.loss, result.logits

    case.follow(weights, forward, 10, clipped_step(torch.optim.AdamW(groups, rate), 1))
    return case


def tiny_files(kind: str) -> dict[str, str]:
    files = {"vocab.txt": "\n".join(WORDS) + "\n"}
    words, positions = len(WORDS), MOST_TOKENS
    if "roberta" in kind:
        model = pipeline.small_models(60)["bytes" if kind == "roberta" else "scores"]
        tokenizer = {"version": "1.0", "added_tokens": [], "model": model}
        files = {"tokenizer.json": json.dumps(tokenizer)}
        words, positions = len(model["vocab"]) + 1, MOST_TOKENS + 2  # <mask> is added
    config = {"model_type": kind, "vocab_size": words, "max_position_embeddings": positions}
    return files | {"config.json": json.dumps(config | TINY[kind])}


def tiny(kind: str, maker: Any, **settings: Any) -> tuple[Any, Any, dict[str, str]]:
    files = tiny_files(kind)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model = maker.from_config(transformers.AutoConfig.from_pretrained(folder, **settings))
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.3 * torch.randn_like(weight)
    return model.double().eval(), tokenizer, files


def fine_tuning(kind: str, pairs: bool, classes: bool) -> Case:
    model, tokenizer, files = tiny(
        kind, transformers.AutoModelForSequenceClassification, num_labels=3 if classes else 1
    )
    files["rows.tsv"] = "a\tb\tclass\tscore\n" + "".join("\t".join(map(str, row)) + "\n" for row in ROWS)
    texts = [[row[0] for row in ROWS], [row[1] for row in ROWS]][: 1 + pairs]
    inputs = dict(tokenizer(*texts, truncation=True, max_length=MOST_TOKENS, padding=True, return_tensors="pt"))
    scores = torch.tensor([row[3] for row in ROWS], dtype=torch.float64)
    standardised = (scores - scores.mean()) / scores.std(correction=0)
    inputs["labels"] = torch.tensor([row[2] for row in ROWS]) if classes else standardised
    data = f'kind = "text"; train = "rows.tsv"; text = {json.dumps(["a", "b"][: 1 + pairs])};'
    data += 'target = "class"; task = "classification";' if classes else 'target = "score";'
    case = Case(recipe(data, 0.01, "batch_size = 2; accumulate = 3;"), files)
    case.keep("start.", dict(model.named_parameters()))
    return trained(case, model, inputs, 0.01)


def pre_training() -> Case:
    """The batch is given, since Stoker draws its own."""
    model, _, files = tiny("bert", transformers.AutoModelForPreTraining)
    files["text.txt"] = "the cat sat. a dog ran.\n" * 3
    lengths = torch.tensor([[5, 3, 2], [20, 17, 4], [3, 2, 1]])
    tokens, answers = torch.randint(1, len(WORDS), (2, 3, MOST_TOKENS))
    places = torch.tensor([[6, 1, 0, 0], [35, 3, 21, 9], [3, 0, 0, 0]])
    follows, labels, at = torch.tensor([0, 1, 1]), torch.full_like(tokens, -100), torch.arange(MOST_TOKENS)
    for row, count in enumerate(lengths[:, 2]):
        labels[row, places[row, :count]] = answers[row, :count]
    case = Case(recipe('kind = "corpus"; train = "text.txt";', 0.01, "batch_size = 2; accumulate = 2;"), files)
    case.keep(
        "batch.", {"lengths": lengths, "tokens": tokens, "places": places, "answers": answers, "targets": follows}
    )
    case.keep("start.", dict(model.named_parameters()))

    def forward() -> tuple[torch.Tensor, torch.Tensor]:
        real, second = at < lengths[:, :2].sum(1, keepdim=True), at >= lengths[:, :1]
        result = model(tokens, real, second.long(), labels=labels, next_sentence_label=follows)
        return result.loss, result.seq_relationship_logits

    case.follow(dict(model.named_parameters()), forward, 0, print)
    return case


def real(name: str, table: Path) -> Case:
    lines = table.read_text("utf-8-sig").split("\n")[:9]
    rows = [line.split("\t") for line in lines[1:]]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).double().eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = dict(tokenizer([row[3] for row in rows], [row[4] for row in rows], padding=True, return_tensors="pt"))
    inputs["labels"] = torch.tensor([int(row[0]) for row in rows])
    data = 'kind = "text"; train = "rows.tsv"; text = ["#1 String", "#2 String"]; target = "Quality";'
    text = recipe(data, 2e-5, "batch_size = 4; accumulate = 2;").replace("dropout", f'pretrained = "{name}"; dropout')
    # A decay of 2e-7 a step is mostly rounding in 32 bits, and is all that moves the rows of unused words.
    case = Case(text.replace("clip_norm", "weight_decay = 0; clip_norm"), {"rows.tsv": "\n".join(lines)})
    case.keep("start.", {key: w for key, w in model.named_parameters() if "classifier" in key})
    return trained(case, model, inputs, 2e-5, weight_decay=0)


def main() -> None:
    torch.manual_seed(1)
    if len(sys.argv) > 1:
        real(sys.argv[1], Path(sys.argv[2])).save(Path(sys.argv[3], f"{Path(sys.argv[1]).name}.safetensors"))
        return
    cases = {
        "bert-pairs": fine_tuning("bert", pairs=True, classes=True),
        "bert-regression": fine_tuning("bert", pairs=False, classes=False),
        "distilbert": fine_tuning("distilbert", pairs=True, classes=True),
        "bert-pre-training": pre_training(),
        "roberta-pairs": fine_tuning("roberta", pairs=True, classes=True),
        "xlm-roberta": fine_tuning("xlm-roberta", pairs=True, classes=False),
    }
    for name, case in cases.items():
        case.recipe = case.recipe.replace("dropout", 'pretrained = "."; dropout')
        case.save(FOLDER / f"{name}.safetensors")


if __name__ == "__main__":
    main()
