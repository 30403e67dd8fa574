"""Made-up data and models for the GPU's checks and estimates. It needs only Python's standard library."""

import json
import random
import struct
from pathlib import Path
from typing import NamedTuple

from generate import sentence, write_images


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    key_heads: int
    feed_forward: int
    words: int
    batch: int
    tokens: int


BERT_BASE = Shape(12, 768, 12, 12, 3072, 30522, 32, 128)
QWEN = Shape(24, 896, 14, 2, 4864, 151936, 8, 512)  # Qwen2.5-0.5B
TINY = Shape(2, 32, 2, 1, 48, 301, 4, 24)
RANK = 16
ROWS = 1000


def lengths(shape: Shape, is_ragged: bool) -> list[int]:
    """Ragged texts have from a quarter of the most tokens to all of them."""
    draw = random.Random(1)
    return [draw.randint(shape.tokens // 4, shape.tokens) if is_ragged else shape.tokens for _ in range(ROWS)]


def _sizes(shape: Shape) -> str:
    sizes = {"layers": shape.layers, "width": shape.width, "heads": shape.heads, "feed_forward": shape.feed_forward}
    return " ".join(f"{name} = {size};" for name, size in sizes.items())


def _recipe(path: Path, data: str, model: str, batch: int) -> Path:
    path.write_text(
        f"data = {{ {data} valid_share = 0.004; }};\nmodel = {{ {model} }};\n"
        f"train = {{ batch_size = {batch}; max_steps = 20; }};\noptimizer = {{ clip_norm = 1; }};\n"
    )
    return path


def write_bert(folder: Path, shape: Shape, is_ragged: bool) -> Path:
    """Returns a recipe that classifies texts."""
    name, draw = f"bert-{'ragged' if is_ragged else 'fixed'}", random.Random(2)
    words = [f"w{i}" for i in range(shape.words - 5)]
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
    rows = [f"{' '.join(draw.choices(words, k=size - 2))},{draw.choice('ab')}" for size in lengths(shape, is_ragged)]
    (folder / f"{name}.csv").write_text("\n".join(["text,label", *rows]))
    data = f'kind = "text"; train = "{name}.csv"; text = "text"; target = "label"; vocab = "vocab.txt";'
    return _recipe(folder / f"{name}.cfg", f"{data} max_tokens = {shape.tokens};", _sizes(shape), shape.batch)


def _qwen_tensors(shape: Shape) -> dict[str, list[int]]:
    width, keys, wide = shape.width, shape.width // shape.heads * shape.key_heads, shape.feed_forward
    block = {"input_layernorm.weight": [width], "post_attention_layernorm.weight": [width]}
    for name, outputs in (("q", width), ("k", keys), ("v", keys)):
        block |= {f"self_attn.{name}_proj.weight": [outputs, width], f"self_attn.{name}_proj.bias": [outputs]}
    block |= {"self_attn.o_proj.weight": [width, width], "mlp.down_proj.weight": [width, wide]}
    block |= {"mlp.gate_proj.weight": [wide, width], "mlp.up_proj.weight": [wide, width]}
    layers = {f"model.layers.{layer}.{name}": sides for layer in range(shape.layers) for name, sides in block.items()}
    return {"model.embed_tokens.weight": [shape.words, width], "model.norm.weight": [width], **layers}


def _bf16(value: float) -> bytes:
    return struct.pack("<f", value)[2:]


def write_qwen(folder: Path, shape: Shape) -> None:
    """A model with random weights, whose tokens are the ASCII characters."""
    folder.mkdir()
    draw, header, end = random.Random(3), {}, 0
    noise = b"".join(_bf16(draw.gauss(0, 0.02)) for _ in range(100_003))
    for name, sides in _qwen_tensors(shape).items():
        start, end = end, end + 2 * sides[0] * (sides[1:] or [1])[0]
        header[name] = {"dtype": "BF16", "shape": sides, "data_offsets": (start, end)}
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name, sides in _qwen_tensors(shape).items():
            size, turn = 2 * sides[0] * (sides[1:] or [1])[0], 2 * draw.randrange(len(noise) // 2)
            pattern = _bf16(1) if "norm" in name else noise[turn:] + noise[:turn]
            file.write((pattern * (size // len(pattern) + 1))[:size])
    config = {
        "model_type": "qwen2",
        "dtype": "bfloat16",
        "num_hidden_layers": shape.layers,
        "hidden_size": shape.width,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.key_heads,
        "intermediate_size": shape.feed_forward,
        "vocab_size": shape.words,
        "tie_word_embeddings": True,
        "eos_token_id": 0,
    }
    vocabulary = {"<end>": 0, **{chr(code): code - 31 for code in range(32, 127)}}
    end_token = {"id": 0, "content": "<end>", "special": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = {"added_tokens": [end_token | flags], "model": {"type": "BPE", "vocab": vocabulary, "merges": []}}
    template = "{% for m in messages %}{{ m.content }}<end>{% endfor %}"
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<end>", "chat_template": template}
    for name, content in (("config", config), ("tokenizer", tokenizer), ("tokenizer_config", settings)):
        (folder / f"{name}.json").write_text(json.dumps(content))


def write_lora(folder: Path, shape: Shape, is_ragged: bool) -> Path:
    """Returns a recipe that adapts that model. All but two tokens of a conversation are learnt."""
    name, draw = f"lora-{'ragged' if is_ragged else 'fixed'}", random.Random(4)
    if not (folder / "qwen").exists():
        write_qwen(folder / "qwen", shape)
    replies = ("".join(draw.choices("abcdefghij", k=size - 2)) for size in lengths(shape, is_ragged))
    rows = (json.dumps({"prompt": draw.choice("ABCDEFGH"), "completion": reply}) for reply in replies)
    (folder / f"{name}.jsonl").write_text("\n".join(rows))
    data = f'kind = "chat"; train = "{name}.jsonl"; max_tokens = {shape.tokens + 1};'
    recipe = _recipe(folder / f"{name}.cfg", data, 'kind = "decoder"; pretrained = "./qwen";', shape.batch)
    recipe.write_text(f"{recipe.read_text()}lora = {{ rank = {RANK}; }};\neval = {{ reply_tokens = 1; }};\n")
    return recipe


def write_families(folder: Path) -> list[Path]:
    """Returns a small recipe for each model family."""
    random.seed(5)
    write_images(folder / "images", 500)
    rows = [f"{random.gauss(0, 1):.3f},v{random.randrange(70)},{random.randrange(2)}" for _ in range(ROWS)]
    (folder / "table.csv").write_text("\n".join(["x,place,label", *rows]))
    for name in ("source", "target", "prose"):
        lines = (sentence(200, random.uniform(3, 12)) + "\n" * (name == "prose" and i % 8 == 7) for i in range(ROWS))
        (folder / f"{name}.txt").write_text("\n".join(lines))
    images = 'train = "images/train-images-idx3-ubyte.gz"; train_labels = "images/train-labels-idx1-ubyte.gz";'
    table, sizes = 'train = "table.csv"; target = "label";', _sizes(TINY)
    families = {
        "mlp": (f'kind = "idx"; {images}', 'hidden = [16, 16]; norm = "batch";'),
        "tabular": (table, 'kind = "tabular"; hidden = [16];'),
        "clicks": (f'kind = "fields"; {table}', 'kind = "deepfm"; embedding = 8; hidden = [16];'),
        "pretraining": ('kind = "corpus"; train = "prose.txt"; vocab = "vocab.txt"; max_tokens = 24;', sizes),
        "translation": ('kind = "parallel"; train = ["source.txt", "target.txt"];', sizes),
        "language": ('kind = "prose"; train = "prose.txt"; max_tokens = 24;', f'kind = "decoder"; {sizes}'),
    }
    recipes = [_recipe(folder / f"{name}.cfg", data, model, 4) for name, (data, model) in families.items()]
    return [*recipes, write_bert(folder, TINY, is_ragged=True), write_lora(folder, TINY, is_ragged=True)]
